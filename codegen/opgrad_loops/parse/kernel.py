"""A kernel and the types of its arguments, as a program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import (
    INT,
    ONE,
    TRUE,
    Allocate,
    Atom,
    Block,
    Line,
    Program,
    Region,
    Scalar,
    Statement,
    Value,
    constant,
    region_of,
    written,
)
from opgrad_loops.parse import arrays
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.errors import KernelError
from opgrad_loops.parse.sources import Function, Sources
from opgrad_loops.parse.statements import Call
from opgrad_loops.parse.values import NONE, Lazy, describe
from opgrad_loops.passes.pipeline import tidied
from opgrad_loops.passes.privatise import privatise


@dataclass(frozen=True)
class ArrayType:
    """Each length is a number, or a name that stands for one length wherever it occurs."""

    element: Scalar
    shape: tuple[int | str, ...]


@dataclass(frozen=True)
class Signature:
    """An argument is an `ArrayType`, a `Scalar`, a tuple of those, or itself if it is constant."""

    arguments: tuple[Any, ...]
    results: tuple[Scalar | None, ...]  # None leaves it to the kernel
    ranks: tuple[int, ...] = ()  # of the results, if they are declared


@dataclass(frozen=True)
class Parsed:
    """The inputs are the arguments' arrays and numbers, `tables`, `lengths`, and last the lengths
    of the results. `shapes` is a program without those last, which puts them into its one output.
    """

    program: Program
    shapes: Program
    arguments: int  # how many inputs they make
    tables: tuple[Any, ...]  # the module's arrays
    lengths: tuple[str, ...]
    ranks: tuple[int, ...]  # of the results


def parse(function: Function, signature: Signature, sources: Sources, formulas: Formulas) -> Parsed:
    line = Line(function.file, function.tree.lineno)
    try:
        reading = _Reading(_Scoped(formulas, line), function, signature, sources)
        return reading.parsed()
    except RecursionError:
        raise KernelError(line, "the kernel is nested too deeply; split its expressions") from None


class _Scoped(Context):
    """Iterators, slices and closures hide their atoms, so no branch or loop hands those on."""

    def emit(self, statement: Statement) -> list[Atom]:
        if any(self.blank(each) is not each for each in statement.args):
            self.refuse(
                "this uses an iterator, a slice or a function that was made inside a branch or "
                "a loop; make it outside"
            )
        return super().emit(statement)


class _Reading:
    def __init__(
        self, c: Context, function: Function, signature: Signature, sources: Sources
    ) -> None:
        self._c = c
        self._shapes: dict[Atom, Sequence[Atom]] = {}
        self._inputs: list[Value] = []
        self._lengths: dict[str, Value] = {}
        args = [self._argument(each) for each in signature.arguments]
        found = c.present(Call(c, sources, function).run(args, {}), "the result")
        count = len(signature.results)
        if count > 1 and not (isinstance(found, tuple) and len(found) == count):
            c.mistyped(f"the kernel must return {count} results, and returns {describe(found)}")
        results = found if count > 1 else [found]
        ranks = signature.ranks or (None,) * count
        self._results = [*map(self._result, results, signature.results, ranks)]

    def _argument(self, kind: Any) -> Any:
        c = self._c
        if isinstance(kind, tuple):
            return tuple(map(self._argument, kind))
        if not isinstance(kind, ArrayType | Scalar):
            return c.lifted(kind)
        self._inputs.append(
            param := Value(Region(kind.element) if isinstance(kind, ArrayType) else kind)
        )
        if isinstance(kind, Scalar):
            return param
        c.originals.add(param)
        array = c.dense(param, [self._length(each) for each in kind.shape])
        self._shapes[param] = array.shape
        return array if kind.shape else c.load(param, array.offset)

    def _length(self, length: int | str) -> Atom:
        if isinstance(length, int):
            return constant(length)
        found = self._lengths.setdefault(length, Value(INT, length))
        self._c.lengths.add(found)
        self._c.bounded.add(found)
        return found

    def _result(self, value: Any, element: Scalar | None, rank: int | None) -> Lazy:
        c = self._c
        if value is NONE:
            c.mistyped("the kernel returns None; it must return its results, even those it wrote")
        found = arrays.lazy(c, value)
        if rank not in (None, len(found.shape)):
            c.mistyped(f"the kernel returns {describe(value)}, and `shape` gives {rank} dimensions")
        if element is not None and c.common(element, found.element) is not element:
            c.mistyped(f"the kernel returns {describe(value)} for a result of {element.value}")
        return arrays.lazy(
            c, arrays.elementwise(c, lambda x: c.cast(x, element or found.element), found)
        )

    def _private(self, buffer: Value, first: Builder) -> Value:
        """The program's input for a buffer. One that is written, or that takes turns with others
        under one name, is a copy, which `first` makes.
        """
        c = self._c
        if not (c.is_merged(buffer.type) or buffer.type in written(c.block.statements)):
            return buffer
        given = Value(Region(region_of(buffer).element), buffer.name)
        shape = (
            self._shapes[buffer] if buffer in self._shapes else [constant(c.constants[buffer].size)]
        )
        first.emit(Allocate(list(shape), [buffer]))
        size = first.total("multiply", ONE, shape)
        first.loop(size, [], lambda n: first.store(buffer, n, first.load(given, n)))
        return given

    def parsed(self) -> Parsed:
        c = self._c
        tables = [each for each in c.constants if isinstance(each, Value)]
        first = Builder()
        inputs = [self._private(each, first) for each in (*self._inputs, *tables)]
        inputs += self._lengths.values()
        c.block.statements[:0] = first.block.statements
        computed, lengths = c.block.statements[:], [n for x in self._results for n in x.shape]
        with c.inside(Block()) as listing:
            listed = Value(Region(INT), "shapes")
            for position, length in enumerate(lengths):
                c.store(listed, constant(position), length)
        expected = [[Value(INT, "length") for _ in each.shape] for each in self._results]
        outputs = [self._output(*pair) for pair in zip(self._results, expected, strict=True)]
        c.settle_regions()
        program = Program(inputs + [n for each in expected for n in each], outputs, c.block)
        shapes = Program(inputs, [listed], Block([], computed + listing.statements))
        return Parsed(
            privatise(tidied(program)),
            shapes,
            len(self._inputs),
            tuple(c.constants.values()),
            tuple(self._lengths),
            tuple(len(each.shape) for each in self._results),
        )

    def _output(self, result: Any, expected: Sequence[Atom]) -> Value:
        c, buffer = self._c, Value(Region(result.element), "result")
        pairs = zip(result.shape, expected, strict=True)
        fits = c.total("logical_and", TRUE, [c.apply("equal", *pair) for pair in pairs])
        c.require(fits, RuntimeError, "the shape of a result differs from one run to the next")
        view = c.dense(buffer, result.shape)
        arrays.for_each(
            c, result.shape, lambda at: c.store(buffer, arrays.position(c, view, at), result.at(at))
        )
        return buffer
