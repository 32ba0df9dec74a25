"""A built-in loop and the arguments of one call, as a program that works on them in place.

The language is that of derived kernels, but nothing is checked, no index counts from the end unless
it is constant, float32 stays float32 beside float32, and short constant loops are written out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.builder import Operand
from opgrad_loops.form.catalogue import Catalogue
from opgrad_loops.form.program import (
    INT,
    SINGLE,
    TRUE,
    ZERO,
    Allocate,
    Atom,
    Foreign,
    Line,
    Loop,
    Program,
    Region,
    Store,
    Value,
    walk,
    written,
)
from opgrad_loops.parse import lane_calls  # noqa: F401  # registers them
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.sources import Imported
from opgrad_loops.parse.statements import Call
from opgrad_loops.parse.values import NONE, Array, record_type
from opgrad_loops.passes.prune import prune

_NARROW = {"int32": INT, "uint32": INT, "float16": SINGLE}


class _Trusting(Context):
    """With `checks`, for tests, whatever a derived kernel would check is an assertion."""

    single, guards_integers, clears_empty, most_unrolled = SINGLE, False, False, 16

    def __init__(self, line: Line, checks: bool) -> None:
        super().__init__(Catalogue({}, {}, {}), line)
        self._checks = checks

    def require(self, condition: Atom, error: type[Exception], text: str, *details: Atom) -> None:
        if self._checks:
            super().require(condition, AssertionError, text, *details)

    def apply(self, function: str | Foreign, *operands: Operand) -> Atom:
        if function in ("wrap", "in_range") and isinstance(index := operands[0], Value):
            if function == "wrap":
                return index
            if not self._checks:
                return TRUE
            sides = self.apply("less_equal", ZERO, index), self.apply("less", index, operands[1])
            return self.apply("logical_and", *sides)
        return super().apply(function, *operands)


def read(
    function: Callable[..., None], args: Sequence[Any], *, reassociate: bool, checks: bool
) -> Program:
    """The inputs are in the order of the arguments: a number; or a buffer, its lengths, and
    unless it is dense, its strides.
    """
    sources = Imported()
    found = sources.function(function)
    assert found is not None
    c = _Trusting(Line(found.file, found.tree.lineno), checks)
    arguments = _Arguments(c)
    if Call(c, sources, found).run([*map(arguments.value, args)], {}) is not NONE:
        c.refuse("a built-in loop returns nothing; let it write to an argument")
    buffers = [each for each in arguments.inputs if isinstance(each.type, Region)]
    for buffer in buffers:
        buffer.type = c.region(buffer.type)
    c.settle_regions()
    prune(Program([], buffers, c.block))
    changed = written(c.block.statements)
    if any(each.type in changed for each in arguments.read_only):
        raise ValueError("the array is read-only")
    _allocate_first(c, {each.type for each in buffers})
    for statement in walk(c.block.statements):
        if isinstance(statement, Loop):
            statement.is_parallel = reassociate
    return Program(arguments.inputs, [], c.block)


def _allocate_first(c: Context, given: set[Any]) -> None:
    """A call whose workspace proves too small starts again, so it must have changed nothing."""
    has_begun, own = False, set[Atom]()
    for statement in c.block.statements:
        made = {each.results[0] for each in walk([statement]) if isinstance(each, Allocate)}
        own |= made
        buffers = {each.args[0] for each in walk([statement]) if isinstance(each, Store)} - own
        has_begun = has_begun or any(each.type in given for each in buffers)
        if has_begun and made:
            c.refuse("a built-in loop must make its arrays before it writes to an argument")


class _Arguments:
    def __init__(self, c: Context) -> None:
        self._c = c
        self.inputs: list[Value] = []
        self.read_only: list[Value] = []

    def value(self, arg: Any) -> Any:
        if isinstance(arg, np.ndarray):
            return self._array(arg)
        if isinstance(arg, tuple):
            kind = record_type(arg._fields) if hasattr(arg, "_fields") else tuple
            return kind(map(self.value, arg))
        if isinstance(arg, int | float | np.number) and not isinstance(arg, bool):
            return self._input(self._c.element_type(type(arg)))
        return self._c.lifted(arg)

    def _input(self, kind: Any) -> Value:
        self.inputs.append(Value(kind))
        return self.inputs[-1]

    def _array(self, array: np.ndarray[Any, Any]) -> Array:
        c, name = self._c, str(array.dtype)
        is_narrow = name in _NARROW
        if not (is_narrow or name in ("bool", "int64", "float32", "float64")):
            c.refuse(f"a built-in loop takes no array of {name}")
        region = Region(_NARROW[name], name) if is_narrow else Region(c.element_type(name))
        buffer = self._input(region)
        c.originals.add(buffer)
        self.read_only += [buffer] * (not array.flags.writeable)
        shape = tuple(self._input(INT) for _ in array.shape)
        c.lengths.update(shape)
        if array.flags.c_contiguous:
            return c.dense(buffer, shape)
        return Array(buffer, ZERO, shape, tuple(self._input(INT) for _ in shape))
