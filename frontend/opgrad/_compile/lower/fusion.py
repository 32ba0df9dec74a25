"""Runs of pointwise calls on large values, each as one loop over memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgrad._compile.graph.ir import Call, Value
from opgrad_loops.backends.llvm import rows
from opgrad_loops.form import program
from opgrad_loops.form.elements import ElementBuilder
from opgrad_runtime.arrays import elements, pointwise
from opgrad_runtime.base.backends import Shape

LARGE = 1 << 14  # elements; below this, starting a loop costs more than it saves
# Beyond these, a loop compiles slowly and runs out of registers.
_MOST_STEPS, _MOST_INPUTS = 96, 16


def fusible(call: Call) -> program.Scalar | None:
    """The type of the call's floats, if it can join a run."""
    op, [result, *others] = call.op, call.results
    if op.loop is None or others or op.detour or op.random or result.size < LARGE:
        return None
    found = elements.written(
        op.loop, dict(zip(op.loop.arguments, call.args, strict=True)), op.loop.results
    )
    if found is None or rows.cost(found.element) is None:
        return None
    fits = elements.DTYPES[found.element.results[0].type] == result.dtype
    return found.element.real if fits else None


class Run:
    """Calls of one shape and dtype, none of whose results anything else has needed yet."""

    def __init__(self, shape: Shape, real: program.Scalar) -> None:
        self.shape, self.real = shape, real
        self.calls: list[Call] = []
        self._inputs: dict[program.Value, Value] = {}
        self._atoms: dict[Value, program.Atom] = {}
        self._builder = ElementBuilder(real)

    @property
    def is_full(self) -> bool:
        steps = self._builder.builder.block.statements
        return len(steps) >= _MOST_STEPS or len(self._inputs) >= _MOST_INPUTS

    def add(self, call: Call) -> None:
        assert call.op.loop is not None
        args = [self._atom(each) if type(each) is Value else each for each in call.args]
        self._atoms[call.results[0]] = self._builder.atom(call.op.loop(self._builder.apply, *args))
        self.calls.append(call)

    def _atom(self, value: Value) -> program.Atom:
        if value not in self._atoms:
            self._atoms[value] = new = program.Value(
                program.BOOL if value.dtype == bool else self.real
            )
            self._inputs[new] = value
        return self._atoms[value]

    def build(self, outputs: Sequence[Value]) -> tuple[Callable[..., Any], list[Value], str]:
        """The loop as a function of arrays, the values that it takes, and its steps to read."""
        element = self._builder.element([*self._inputs], [self._atoms[each] for each in outputs])
        numbers, shape = [self._builder.numbers[each] for each in element.numbers], self.shape

        def loop(*inputs: Any) -> Any:
            return pointwise.execute("compiled run", element, inputs, numbers, shape)

        return loop, [self._inputs[each] for each in element.operands], element.listing
