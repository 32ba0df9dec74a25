"""What all parts of the front end share while one program is written."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.functions import LARGEST_INT
from opgrad_loops.form.program import (
    BOOL,
    FALSE,
    FLOAT,
    INT,
    ONE,
    SINGLE,
    ZERO,
    Allocate,
    Atom,
    Block,
    Constant,
    Failure,
    Foreign,
    If,
    Line,
    Region,
    Scalar,
    Statement,
    Type,
    Value,
    Vector,
    blocks_in,
    constant,
    defined_in,
    region_of,
    substitute,
)
from opgrad_loops.parse.errors import KernelError, Unreachable
from opgrad_loops.parse.values import (
    NONE,
    Array,
    Conflict,
    List,
    Maybe,
    Static,
    describe,
    mapped,
    merged,
)

_KINDS = {"b": BOOL, "i": INT, "f": FLOAT}
_MOST_STATEMENTS = 200_000


class Context(Builder):
    """A builder that also knows the line it is at, and which regions have turned out to be one."""

    single: Scalar = FLOAT  # the type that float32 has
    guards_integers = True  # against overflow
    clears_empty = True  # so that a result never depends on what memory held
    most_unrolled = -1  # iterations of a `for` with a constant count

    def __init__(self, formulas: Formulas, line: Line) -> None:
        super().__init__()
        self.formulas, self.line = formulas, line
        self.constants: dict[Atom, np.ndarray[Any, Any]] = {}  # the module's arrays
        self.bounded: set[Atom] = set()  # integers too small for a sum with them to overflow
        self.lengths: set[Atom] = set()  # integers that are not negative
        self.originals: set[Atom] = set()  # buffers that are not another name for one
        self._arrays: dict[int, tuple[Any, Array]] = {}
        self._merged_into: dict[Type, Region] = {}
        self.loops = 0  # around the present line
        self._open = [self.block]
        self._homes: dict[Atom, Block] = {}

    # Errors

    def refuse(self, cause: str) -> NoReturn:
        raise KernelError(self.line, cause)

    def mistyped(self, cause: str) -> NoReturn:
        raise KernelError(self.line, cause, depends_on_types=True)

    def require(self, condition: Atom, error: type[Exception], text: str, *details: Atom) -> None:
        """A check at run time. `text` has a `{}` for each detail."""
        self.check(condition, Failure(error, tuple(text.split("{}")), self.line), *details)

    def fail(self, failure: Failure, *details: Atom) -> NoReturn:
        self.check(FALSE, failure, *details)
        raise Unreachable(failure.exception(*["..."] * len(details)))

    def present(self, value: Any, what: str = "this value") -> Any:
        """The value of something that might be None."""
        if isinstance(value, Maybe):
            self.require(value.flag, TypeError, f"{what} is None")
            return value.value
        return value

    # Scopes

    def emit(self, statement: Statement) -> list[Atom]:
        self._homes.update(dict.fromkeys(statement.results, self.block))
        if len(self._homes) > _MOST_STATEMENTS:
            self.refuse("the kernel is too long, with every call written out; use loops")
        if isinstance(statement, Allocate):
            self.originals.update(statement.results)
        return super().emit(statement)

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        self._open.append(block)
        self._homes.update(dict.fromkeys(block.params, block))
        try:
            with super().inside(block):
                yield block
        finally:
            self._open.pop()

    def claim(self, param: Value, block: Block) -> Value:
        self._homes[param] = block
        return param

    def blank(self, atom: Atom, leaving: Block | None = None) -> Atom:
        """The atom if it is in scope outside `leaving`, and else something of its type."""
        home = self._homes.get(atom, self._open[0])
        return atom if home in self._open and home is not leaving else constant(0, atom.type)

    # Types

    def region(self, kind: Type) -> Type:
        while kind in self._merged_into:
            kind = self._merged_into[kind]
        return kind

    def is_merged(self, kind: Type) -> bool:
        return kind in self._merged_into or kind in self._merged_into.values()

    def common(self, *kinds: Type) -> Type:
        """The type that holds them all. Regions become one."""
        if isinstance(first := self.region(kinds[0]), Region):
            self._merged_into.update({k: first for k in map(self.region, kinds) if k is not first})
            return first
        for kind in kinds:
            if isinstance(kind, Vector):
                return kind
        if SINGLE in kinds:
            return FLOAT if FLOAT in kinds or INT in kinds else SINGLE
        return FLOAT if FLOAT in kinds else INT if INT in kinds else BOOL

    def real(self, *kinds: Type) -> Type:
        """The type in which a function of floats takes them all."""
        kind = self.common(*kinds)
        return FLOAT if kind is INT or kind is BOOL else kind

    def settle_regions(self) -> None:
        """Give each buffer the region that its own has become part of."""
        nulls = dict[Atom, Atom]()
        for block in blocks_in(self.block):
            for value in defined_in(block):
                value.type = self.region(value.type)
            for atom in (*block.yields, *(arg for each in block.statements for arg in each.args)):
                if isinstance(atom, Constant) and isinstance(atom.type, Region):
                    nulls[atom] = constant(0, self.region(atom.type))
        substitute(self.block, nulls)

    def may_overlap(self, first: Atom, second: Atom) -> bool:
        if first == second or region_of(first).element is not region_of(second).element:
            return first == second
        return not {first, second} <= self.originals

    def choose(self, condition: Atom, *sides: Callable[[], dict[str, Any]]) -> Any:
        """Write a branch. Each side gives named values.

        The result has the values of both, where one that is missing on a side does not matter.
        """
        if isinstance(condition, Constant):
            return sides[not condition.value]()
        blocks, found, ends = [Block(), Block()], list[dict[str, Any]](), []
        for block, side in zip(blocks, sides, strict=True):
            try:
                with self.inside(block):
                    found.append(side())
            except Unreachable as end:
                found.append({})
                ends.append(end)
        branch = If([condition], [], blocks)

        def join(*atoms: Atom) -> Atom:
            result = Value(self.common(*(each.type for each in atoms)))
            for block, atom in zip(blocks, atoms, strict=True):
                with self.inside(block):
                    block.yields.append(self.cast(atom, result.type))
            branch.results.append(result)
            return result

        first, second = found
        names = dict.fromkeys([*first, *second])
        values = {name: self._joined(name, first, second, join) for name in names}
        self.emit(branch)
        if ends[1:]:
            raise ends[1]
        return values

    def _joined(self, name: str, first: Any, second: Any, join: Callable[..., Atom]) -> Any:
        from_either = first.get(name, second.get(name))
        pair = [
            side[name] if name in side else mapped(from_either, self.blank)
            for side in (first, second)
        ]
        try:
            return merged(pair[0], pair[1], join, self.blank)
        except Conflict as conflict:
            return conflict

    def either(self, condition: Atom, *sides: Callable[[], Any]) -> Any:
        """`a if condition else b`"""
        found = self.choose(condition, *(lambda side=side: {"": side()} for side in sides))[""]
        if isinstance(found, Conflict):
            self.mistyped(f"this expression is {found}")
        return found

    # Python's objects

    def lifted(self, thing: Any) -> Any:
        if isinstance(thing, np.generic | np.ndarray) and not thing.shape:
            thing = thing.item() if thing.dtype.kind in "biuf" else thing
        if isinstance(thing, int) and abs(thing) > LARGEST_INT:
            self.refuse("this integer needs more than 64 bits; write it as a float")
        for kind in (bool, int, float):
            if isinstance(thing, kind):
                return constant(kind(thing))
        if type(thing) in (tuple, list):
            return (tuple if type(thing) is tuple else List)(map(self.lifted, thing))
        if type(thing) is np.ndarray:
            return self._constant_array(thing)
        return NONE if thing is None else Static(thing)

    def element_type(self, dtype: Any) -> Scalar:
        """Kernels compute in 64 bits. Smaller integers would wrap, so they are not stood in for."""
        try:
            found = np.dtype(dtype)
        except (TypeError, ValueError):
            self.refuse(f"{describe(Static(dtype))} is not a dtype")
        if found.kind not in _KINDS or (found.kind != "b" and found.itemsize not in (4, 8)):
            self.refuse(f"{found} is not in the language; use float64, int64 or bool")
        return self.single if found == np.float32 else _KINDS[found.kind]

    def _constant_array(self, array: np.ndarray[Any, Any]) -> Array:
        if id(array) not in self._arrays:
            is_small = array.dtype.kind in "iu" and array.dtype.itemsize < 8  # and is only read
            element = INT if is_small else self.element_type(array.dtype)
            buffer = Value(Region(element), "table")
            self.originals.add(buffer)
            self.constants[buffer] = np.array(array, element.value, order="C").reshape(-1)
            self._arrays[id(array)] = array, self.dense(buffer, [*map(constant, array.shape)])
        return self._arrays[id(array)][1]

    def dense(self, buffer: Atom, shape: Sequence[Atom]) -> Array:
        strides = [self.total("multiply", ONE, shape[axis + 1 :]) for axis in range(len(shape))]
        return Array(buffer, ZERO, tuple(shape), tuple(strides))

    def formula(self, function: str | Foreign, *operands: Any) -> Atom:
        """`apply`, for declared formulas, whose numbers are floats."""
        atoms = [x if isinstance(x, Value | Constant) else constant(x, FLOAT) for x in operands]
        return self.apply(function, *atoms)
