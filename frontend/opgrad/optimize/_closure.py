"""Closure conversion: `f(x)` becomes a list of steps over `x` and the tensors that `f` captures.

Backward runs long after the call, when the variables of `f` may name other tensors. The steps do
not change, and take what was captured as arguments, so every transform can differentiate them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opgrad._trees import extract_tensors
from opgrad.autograd._function_call import FunctionCall
from opgrad_runtime.autograd.custom import CustomCall
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.operators.operator import Operator
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.transforms.level import Level


class _Step(NamedTuple):
    run: Callable[[list[Tensor]], Sequence[Tensor]]
    reads: list[int]  # slots
    writes: list[int]
    under_no_grad: bool


class Converted:
    """Call it with `x` and the captured tensors. It takes the branches that `f` took."""

    def __init__(self, steps: list[_Step], inputs: list[int], output: int) -> None:
        self._steps, self._inputs, self._output = steps, inputs, output

    def __call__(self, x: Tensor, *captured: Tensor) -> Tensor:
        values = dict(zip(self._inputs, (x, *captured), strict=True))
        for step in self._steps:
            with GradMode(state.recording and not step.under_no_grad):
                results = step.run([values[slot] for slot in step.reads])
            values.update(zip(step.writes, results, strict=True))
        return values[self._output]


def convert(
    f: Callable[[Tensor], Tensor], x: Tensor, may_read: bool
) -> tuple[Converted, list[Tensor]]:
    """Run `f(x)` once. Unless `may_read`, the steps must hold for any `x`, so `f` cannot branch."""
    with _Recorder(may_read) as level:
        argument = level.computed(x.clone())
        level.inputs.append(level.slot_of(argument))
        with GradMode(True):  # so that a `no_grad` inside `f` shows
            output = level.slot_of(f(argument))
    return Converted(level.steps, level.inputs, output), level.captured


class _Recorder(Level):
    """Wraps what depends on `x`. Any other tensor that meets one of those is captured."""

    name = "optimize.root"

    def __init__(self, may_read: bool) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self.inputs: list[int] = []
        self.captured: list[Tensor] = []
        self._may_read, self._was_recording = may_read, state.recording
        self._slots: dict[Any, int] = {}
        self._alive: list[Tensor] = []  # by slot, so that no id is used twice

    def _new_slot(self, key: Any, tensor: Tensor) -> int:
        self._slots[key] = len(self._alive)
        self._alive.append(tensor)
        return self._slots[key]

    def computed(self, inner: Tensor) -> Tensor:
        self._new_slot(id(inner), inner)
        return self.wrap(inner)

    def slot_of(self, tensor: Tensor) -> int:
        inner = self.lower(tensor)
        if self.owns(tensor) and id(inner) in self._slots:
            return self._slots[id(inner)]
        key = id(inner), inner._version
        if key not in self._slots:
            self.inputs.append(self._new_slot(key, inner))
            with GradMode(self._was_recording):
                self.captured.append(inner.clone())  # the program may write to it later
        return self._slots[key]

    def _record(
        self, run: Callable[..., Any], reads: list[int], results: Sequence[Tensor]
    ) -> list[Tensor]:
        wrapped = [*map(self.computed, results)]
        self.steps.append(_Step(run, reads, [*map(self.slot_of, wrapped)], not state.recording))
        return wrapped

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        tensors, fill = extract_tensors(tuple(args))

        def run(tensors: list[Tensor]) -> Sequence[Tensor]:
            result = op.call(*fill(tensors))
            return [result] if isinstance(result, Tensor) else result

        reads = [*map(self.slot_of, tensors)]
        result = op.call(*self.below(args))
        if isinstance(result, Tensor):
            return self._record(run, reads, [result])[0]
        return op.pack(self._record(run, reads, result))

    def apply_custom(self, call: CustomCall, args: Sequence[Tensor]) -> list[Tensor]:
        reads = [*map(self.slot_of, args)]
        run = functools.partial(_call_afresh, call) if isinstance(call, FunctionCall) else call.run
        return self._record(run, reads, call.run(self.below(args)))

    def write(self, base: Tensor, value: Tensor) -> None:
        slot = self.slot_of(value)
        assign(base._inner, self.lower(value))
        self._record(list, [slot], [base._inner])

    def detach(self, tensor: Tensor) -> Tensor:
        reads = [self.slot_of(tensor)]
        return self._record(lambda args: [args[0].detach()], reads, [tensor._inner.detach()])[0]

    def read(self, tensor: Tensor) -> Tensor:
        if not self._may_read:
            raise RuntimeError(
                "root: under vmap each sample has its own x, so the function cannot read or "
                "branch on it; use `where`"
            )
        return tensor._inner


def _call_afresh(call: FunctionCall, args: list[Tensor]) -> list[Tensor]:
    """Each call of an `autograd.Function` needs its own context, and may write to its arguments."""
    args = [each.clone() for each in args] if call.dirty else args
    return FunctionCall(call.function, call.fill_inputs(args)).run(args)
