"""A function as a graph of primitive operators, without views' aliasing and without writes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgrad_runtime.base.backends import Device, Shape
from opgrad_runtime.base.dtypes import ArrayDType, DType
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor, wrap

_NOTHING = contextlib.nullcontext()
_PLAIN = (bool, int, float, complex, str, type(None), type(...), slice, DType, Device)


@dataclass(eq=False)
class Value:
    number: int
    shape: Shape
    dtype: ArrayDType
    requires_grad: bool = False
    constant: Any = None  # its array, if it depends on no input
    call: Call | None = None

    @property
    def name(self) -> str:
        return f"v{self.number}"

    @property
    def is_inexact(self) -> bool:
        return self.dtype.kind in "fc"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Call:
    op: Any  # an operator, or a region
    args: Sequence[Any]  # with values in place of tensors
    recording: bool
    results: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.operands = values_in(self.args)

    @property
    def differentiable_results(self) -> list[Value]:
        is_constant = self.op.derivative is None and not self.op.fused
        return [] if is_constant else [each for each in self.results if each.is_inexact]


def map_args(function: Callable[[Any], Any], kind: type, args: Iterable[Any]) -> list[Any]:
    """An operator's arguments, with `function` applied to those of `kind`, in lists too."""

    return [
        function(x)
        if isinstance(x, kind)
        else map_args(function, kind, x)
        if type(x) is list
        else x
        for x in args
    ]


def values_in(args: Iterable[Any]) -> list[Value]:
    return [x for arg in args for x in (arg if type(arg) is list else (arg,)) if type(x) is Value]


def key_of(arg: Any) -> Any:
    """Equal for arguments that an operator cannot tell apart."""
    if type(arg) is Value:
        return arg
    if type(arg) in (list, tuple):
        return tuple(map(key_of, arg))
    return repr(arg) if isinstance(arg, _PLAIN) else id(arg)


class Graph:
    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.calls: list[Call] = []
        # Whether it differentiates an operator with `prepare`, whose values later calls reuse.
        self.keeps_prepared = False
        self._count = 0
        self._known_calls: dict[Any, Call] = {}
        self._known_constants: dict[Any, Value] = {}

    def _value(self, like: Any, requires_grad: bool) -> Value:
        self._count += 1
        return Value(self._count - 1, like.shape, like.dtype, requires_grad)

    def add_input(self, like: Any, requires_grad: bool) -> Value:
        self.inputs.append(self._value(like, requires_grad))
        return self.inputs[-1]

    def add_constant(self, array: Any) -> Value:
        key = array.shape, array.dtype, array.tobytes()
        if key not in self._known_constants:
            value = self._known_constants[key] = self._value(array, False)
            value.constant = array.copy()
            value.constant.flags.writeable = False
        return self._known_constants[key]

    def add_call(
        self,
        op: Any,
        args: Sequence[Any],
        recording: bool,
        results: Sequence[tuple[Any, bool]],
    ) -> list[Value]:
        """The values of a call whose results look like these, each with its `requires_grad`.

        A repeated call gives the earlier one's values.
        """
        key = op, key_of(args), recording
        call = None if op.random else self._known_calls.get(key)
        if call is None:
            call = self._known_calls[key] = Call(op, args, recording)
            call.results = [self._value(*result) for result in results]
            for value in call.results:
                value.call = call
            self.calls.append(call)
        return call.results

    @property
    def checks(self) -> list[Value]:
        """A result of each call that can raise."""
        return [call.results[0] for call in self.calls if call.op.raises]

    @property
    def draws(self) -> list[Value]:
        """The random results. They count as outputs, so that a generator advances as it would."""
        return [value for call in self.calls if call.op.random for value in call.results]


class Body:
    """A function: the calls of a graph that lead from some of its values to others.

    `checks` are results of calls that can raise. It keeps those to which no output leads.
    """

    def __init__(
        self, inputs: Sequence[Value], outputs: Sequence[Value], checks: Sequence[Value] = ()
    ) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        found, seen = set[Call](), set(inputs)

        def keep(waiting: list[Value]) -> None:
            while waiting:
                value = waiting.pop()
                if value not in seen and value.call is not None and value.call not in found:
                    found.add(value.call)
                    waiting += value.call.operands

        keep([*outputs])
        self.checks = [each for each in dict.fromkeys(checks) if each.call not in found]
        needed = set(found) if self.checks else found
        keep([*self.checks])
        self._checking = found - needed
        self.calls = sorted(found, key=lambda call: call.results[0].number)

    def reached_from(self, values: Iterable[Value], *, by_derivatives: bool = False) -> set[Value]:
        """These values and all that depend on them."""
        reached = set(values)
        for call in self.calls:
            if reached.isdisjoint(call.operands):
                continue
            if not by_derivatives:
                reached.update(call.results)
            elif hasattr(call.op, "bodies"):
                positions = [n for n, each in enumerate(call.operands) if each in reached]
                reached.update(call.results[n] for n in call.op.reached(positions))
            else:
                reached.update(call.differentiable_results)
        return reached

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Run on tensors of any kind."""
        found, may_record = dict(zip(self.inputs, tensors, strict=True)), state.recording

        def tensor(value: Value) -> Tensor:
            if value not in found:
                found[value] = wrap(value.constant)
                found[value]._is_constant = True
            return found[value]

        checks = () if state.staging is None else self._checking
        for call in self.calls:
            keeping = Setting(state.staging, "keeps_checks", True) if call in checks else _NOTHING
            with GradMode(may_record and call.recording), keeping:
                result = call.op.call(*map_args(tensor, Value, call.args))
            results = [result] if isinstance(result, Tensor) else result
            for value, each in zip(call.results, results, strict=True):
                found.setdefault(value, each)
        return [tensor(value) for value in self.outputs]
