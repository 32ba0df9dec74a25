"""Runs of pointwise calls on large values, each as one loop over memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgrad._compile.graph.ir import Call, Value
from opgrad._compile.lower.lowering import Pointwise, as_pointwise
from opgrad_runtime.arrays import pointwise
from opgrad_runtime.arrays.jit import emitter
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.dtypes import ArrayDType
from opgrad_runtime.base.programs import Straight

LARGE = 1 << 14  # elements; below this, starting a loop costs more than it saves
# Beyond these, a loop compiles slowly and runs out of registers.
_MOST_STEPS, _MOST_INPUTS = 96, 16


def fusible(call: Call) -> Pointwise | None:
    lowered = as_pointwise(call) if call.results[0].size >= LARGE and not call.op.random else None
    vectorises = lowered and all(step[0] in emitter.FORMS for step in lowered.code.steps)
    return lowered if vectorises else None


class Run:
    """Calls of one shape and dtype, none of whose results anything else has needed yet."""

    def __init__(self, shape: Shape, dtype: ArrayDType) -> None:
        self.shape, self.dtype = shape, dtype
        self.calls: list[Call] = []
        self.inputs: list[Value] = []
        self.names: dict[Value, str] = {}
        self._kinds: list[str] = []
        self._constants: list[float] = []
        self._steps: list[tuple[str, ...]] = []

    @property
    def is_full(self) -> bool:
        return len(self._steps) >= _MOST_STEPS or len(self.inputs) >= _MOST_INPUTS

    def add(self, call: Call, lowered: Pointwise) -> None:
        code, names = lowered.code, {}
        for n, value in enumerate(lowered.operands):
            if value not in self.names:
                self.names[value] = f"x{len(self.inputs)}"
                self.inputs.append(value)
                self._kinds.append(code.inputs[n])
            names[f"x{n}"] = self.names[value]
        for n, constant in enumerate(lowered.constants):
            names[f"c{n}"] = f"c{len(self._constants)}"
            self._constants.append(constant)
        for n, (function, *args) in enumerate(code.steps):
            names[f"v{n}"] = f"v{len(self._steps)}"
            self._steps.append((function, *[names[arg] for arg in args]))
        self.names[call.results[0]] = names[code.outputs[0]]
        self.calls.append(call)

    def build(self, outputs: Sequence[Value]) -> tuple[Callable[..., Any], list[str]]:
        """The loop as a function of the inputs' arrays, and its steps for people to read."""
        results = tuple(self.names[value] for value in outputs)
        code = Straight(tuple(self._kinds), len(self._constants), tuple(self._steps), results)
        constants, shape, dtype = tuple(self._constants), self.shape, self.dtype
        lines = [f"c{n} = {constant}" for n, constant in enumerate(constants)]
        lines += [f"v{n} = {name}({', '.join(args)})" for n, (name, *args) in enumerate(code.steps)]

        def loop(*inputs: Any) -> Any:
            return pointwise.execute("compiled run", code, inputs, constants, shape, dtype)

        return loop, [*lines, f"return {', '.join(results)}"]
