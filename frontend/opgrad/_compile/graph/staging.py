"""Writing a function down as a body, without running its kernels.

The recorder lies under the transforms, and sees what they make of a call. A stager lies above them
all, as the newest level, so it sees the call itself. Its tensors are hollow: only constants have
elements. What the function captures from outside, on whatever level, becomes more inputs.
"""

from __future__ import annotations

import contextlib
import functools
import math
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from opgrad._compile.graph.ir import Body, Graph, Value, map_args, values_in
from opgrad_ops import _detached
from opgrad_runtime.base.backends import CPU, Device, Spec, start_epoch
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, observed_by, state
from opgrad_runtime.base.tracing import StandIn, Tracing, settled
from opgrad_runtime.operators.operator import OPERATORS, Operator, divert_all
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import adopt, backend, base_of, current
from opgrad_runtime.transforms.level import Level

MOST_FOLDED = 1 << 16  # elements; a larger constant is cheaper to make again than to keep
Staging = functools.partial(Setting, state, "staging")


class Unstageable(BaseException):
    """The function needs real tensors. No `except Exception` in it may take this for its own."""


@functools.cache
def operator_of(function: Callable[..., Any]) -> Operator:
    return next(op for op in list(OPERATORS.values()) if function in (op.function, op.call))


def detach_operator() -> Operator:
    return operator_of(_detached)


class Stager(Level):
    """It is the tracer too, and `meet` is told of each operator."""

    name = "a staged function"
    keeps_checks = False  # whether an unused call that can raise stays in the body

    def __init__(
        self, *, may_draw: bool = False, meet: Callable[[Any], None] | None = None
    ) -> None:
        super().__init__()
        self.graph, self.captured = Graph(), list[Tensor]()
        self._may_draw, self._meet = may_draw, meet
        self._tracer, self._was_recording = state.tracer, state.recording
        self._stand_ins: dict[int, tuple[Tensor, Tensor]] = {}
        self._given: list[Tensor] = []
        self._checks: list[Value] = []

    def stage(self, function: Callable[..., Iterable[Tensor]], specs: Sequence[Any]) -> Body:
        """`specs` have the shapes and dtypes of the arguments. `captured` are the last inputs."""
        start_epoch()
        divert_all(1)
        try:
            with self, Staging(self), Tracing(self), observed_by(()):
                results = function(*map(self._input, specs))
                outputs = [self.value_of(each) for each in self.adopted([*results])]
        finally:
            divert_all(-1)
        return Body(self.graph.inputs, outputs, self._checks)

    def _input(self, spec: Any) -> Tensor:
        self._given.append(self._tensor(self.graph.add_input(spec, False)))
        return self._given[-1]

    def _tensor(self, value: Value, inner: Tensor | None = None) -> Tensor:
        if inner is None:
            data = np.zeros(value.shape, value.dtype) if value.constant is None else value.constant
            inner = wrap(data if value.constant is None else data.copy())
        vars(inner)["staged_as"] = value
        return self.wrap(inner)

    def value_of(self, tensor: Tensor) -> Value:
        value: Value = vars(current(tensor)._inner)["staged_as"]
        return value

    def has_made(self, tensor: Tensor) -> bool:
        """Whether its memory is not that of a tensor from outside."""
        return self.owns(tensor) and not any(base_of(tensor) is each for each in self._given)

    def adopted(self, args: Sequence[Any]) -> list[Any]:
        """The arguments, with a stand-in for each tensor from outside."""
        return map_args(self._stand_in, Tensor, args)

    def _stand_in(self, tensor: Tensor) -> Tensor:
        if self.owns(tensor):
            return tensor
        if id(tensor) not in self._stand_ins:
            if backend(tensor) is not CPU:
                self.give_up("it uses a tensor that is not dense and on the CPU")
            if not tensor._tag.level and (is_constant(tensor)):
                self._given.append(self._tensor(self.graph.add_constant(tensor._data)))
            else:
                self.captured.append(tensor)
                self._input(tensor._data)
            self._stand_ins[id(tensor)] = tensor, self._given[-1]
        return self._stand_ins[id(tensor)][1]

    # As a level

    def apply(self, op: Any, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        if self._meet is not None:
            self._meet(op)
        if op.effects or (op.random and not self._may_draw):
            self.give_up(f"{op.name} {'has effects' if op.effects else 'draws random numbers'}")
        if (filled := filled_with_input(op, args, shape, dtype)) is not None:
            return filled
        args = settled(args)
        given, several = map_args(self.value_of, Tensor, args), isinstance(dtype, tuple)
        shapes, dtypes = (shape, dtype) if several else ([shape], [dtype])
        folds = op.builtin and not op.random and all(map(_is_known, values_in(given)))
        if shape is not None and not op.is_view:
            folds = folds and all(math.prod(each) <= MOST_FOLDED for each in shapes)
        elif not (folds or op.is_view):
            self.give_up(f"the shape that {op.name} gives depends on values, or is not declared")
        if any(type(each) is Device and each != CPU.device for each in args):
            self.give_up(f"{op.name} gives a tensor that is not on the CPU")
        inners: Sequence[Any] = self._run(op, args) if folds or op.is_view else []
        specs = [each._data for each in inners] or [*map(Spec, map(tuple, shapes), dtypes)]
        if folds:
            values = [self.graph.add_constant(each) for each in specs]
        else:
            recording = state.recording or not self._was_recording
            values = self.graph.add_call(op, given, recording, [(each, False) for each in specs])
            if self.keeps_checks and op.raises:
                self._checks.append(values[0])
        results = [*map(self._tensor, values, inners or [None] * len(values))]
        return op.pack(results) if several else results[0]

    def _run(self, op: Operator, args: Sequence[Any]) -> Sequence[Tensor]:
        with Staging(None), Tracing(None):
            found = op.call(*self.below(args))
        results = [found] if isinstance(found, Tensor) else found
        if any(backend(each) is not CPU for each in results):
            self.give_up(f"{op.name} gives a tensor that is not dense and on the CPU")
        return results

    def apply_custom(self, call: Any, args: Sequence[Tensor]) -> list[Tensor]:
        if not hasattr(call, "bodies"):
            self.give_up(f"it applies {call.name}, an autograd.Function")
        return self.apply(call, self.adopted(args), *call.layout)  # type: ignore[no-any-return]

    def lift(self, base: Tensor) -> NoReturn:
        self.give_up("it writes to a tensor that it did not make")

    def write(self, base: Tensor, value: Tensor) -> None:
        if not self.has_made(base):
            self.lift(base)
        if any(other() is not None for other in vars(base).get("shares_with", ())):
            self.give_up("it writes to a tensor that shares its memory through detach()")
        if self._was_recording and not state.recording:
            self.give_up("it writes under no_grad")
        base._inner = self._tensor(self.value_of(self._stand_in(value)))._inner

    def detach(self, tensor: Tensor) -> Tensor:
        value, base = self.value_of(tensor), base_of(tensor)
        if value.constant is None:
            [value] = self.graph.add_call(detach_operator(), [value], False, [(value, False)])
        alias = self._tensor(value)
        for one, other in ((alias, base), (base, alias)):
            sharing = vars(one).setdefault("shares_with", [])
            sharing += [weakref.ref(other), *vars(other).get("shares_with", ())]
        return alias

    def read(self, tensor: Tensor) -> Tensor:
        """As a level, and then as the tracer, for the tensor below or one from outside."""
        inner = tensor._inner if tensor._tag.level is self else tensor
        value = vars(inner).get("staged_as")
        if value is None and self._tracer is not None:
            self._tracer.read(inner)
        elif value is not None and value.constant is None:
            self.give_up("it reads a tensor's value in Python, as with item() or in a branch")
        return inner

    def release(self, tensor: Tensor) -> Tensor:
        if vars(tensor._inner)["staged_as"].constant is None:
            raise RuntimeError("this tensor has escaped from scan, cond or while_loop; return it")
        return tensor._inner

    def tape(self, create_graph: bool) -> NoReturn:
        self.give_up("it runs a backward pass")

    # As the tracer

    def call(self, *_: Any) -> NoReturn:
        self.give_up("it calls an operator that a graph cannot hold")

    def give_up(self, reason: str) -> NoReturn:
        raise Unstageable(reason)

    def made(self, tensor: Tensor, *, shares_memory: bool) -> None:
        if shares_memory:
            self.give_up("it makes a tensor on a NumPy array; do that outside it")
        if backend(tensor) is CPU:
            adopt(tensor, self._tensor(self.graph.add_constant(tensor._data)))

    def detached(self, alias: Tensor, source: Tensor) -> None:
        if self._tracer is not None:
            self._tracer.detached(alias, source)


def is_constant(tensor: Tensor) -> bool:
    """Whether a graph may take its elements as fixed."""
    number = tensor._number
    return tensor._is_constant or not (number is None or isinstance(number, StandIn))


def filled_with_input(op: Any, args: Sequence[Any], shape: Any, dtype: Any) -> Tensor | None:
    """What `full` gives for a number that is an input of the trace; None for any other call."""
    numbers = [each for each in args if isinstance(each, StandIn)]
    if not numbers or op.function is not roles.full:
        return None
    return numbers[0]._as_tensor(dtype).expand(shape).clone().contiguous()


def _is_known(value: Value) -> bool:
    return value.constant is not None


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Hides a block's lines from the watchers of a traced call."""
    hook = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(hook)


def staged(function: Callable[..., Iterable[Tensor]], specs: Sequence[Any], **options: Any) -> Body:
    """For opgrad's own functions of graphs, which capture nothing and need no watching."""
    with unwatched(), GradMode(True), Tracing(None):
        stager = Stager(**options)
        body = stager.stage(function, specs)
    if stager.captured:
        raise Unstageable("a formula uses a tensor that no operator made")
    return body
