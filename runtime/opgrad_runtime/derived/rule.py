"""The entry `derived`: an operator's rules for every mode, as loop calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.autograd.derivative import Derivative, ForwardMode, ReverseMode, SavedValues
from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.base.graph import Edges, make_node
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.derived import modes
from opgrad_runtime.derived.calls import LoopCall
from opgrad_runtime.derived.kernels import DerivedKernel
from opgrad_runtime.dispatcher import dispatch
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap
from opgrad_runtime.transforms import batching

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator
    from opgrad_runtime.transforms.batch import BatchLevel

_ONE = np.ones(())


class Derived(Derivative):
    """A node saves the arguments and the results' shapes. Its backward runs the kernel again."""

    def __init__(
        self, origin: str, inputs: Sequence[str], results: tuple[int, ...], kernel: DerivedKernel
    ) -> None:
        super().__init__(
            origin,
            dict.fromkeys(inputs, origin),
            results=results,
            saved=SavedValues((*kernel.names, "_result_shapes"), self._save, holds_values=True),
            reverse=ReverseMode(self._backward),
            forward=ForwardMode(self._tangent),
        )
        self.kernel = kernel
        self._with_gradients = self.variant(on_arrays=_scaled_gradients, is_routine=True)

    def attach(self, op: Operator) -> None:
        super().attach(op)
        op.lowering = "derived.kernel"
        self.kernel.op, op.over_samples = op, self._over_samples
        self._with_gradients.op, self._with_gradients.name = op, self.name

    def call(self, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        """The operator on checked arguments.

        One number has one gradient, whatever its cotangent will be. So on the plain tape it is
        found in the same run as the value, which spares the backward pass a forward sweep.
        """
        op, tensors = self.op, tensors_in(args)
        if shape == () and state.recording and not op.detour and dtype.kind == "f":
            edges = [None if each is None else each._node for each in self.differentiable(args)]
            if any(edges) and not any(each._tag.key for each in tensors):
                try:
                    return self._value_and_gradients(args, tensors, edges, dtype)
                except Exception as error:
                    raise op.blame(error) from error.__cause__
        return dispatch(op, args, shape, dtype)

    def _value_and_gradients(
        self, args: Sequence[Any], tensors: Sequence[Tensor], edges: Edges, dtype: Any
    ) -> Tensor:
        payloads = _payloads(args)
        call = self.kernel.bind(payloads, ((),))
        wanted = [n for n, edge in zip(call.differentiable, edges, strict=True) if edge]
        arrays = [each._data for each in tensors] + [_ONE]
        *grads, value = call.then("reverse with value", wanted).run(arrays)
        saved = (*payloads, ((),), tuple([grads.pop(0) if edge else None for edge in edges]))
        value = value if value.dtype is dtype else _narrowed(value, dtype)
        return wrap(value, make_node(self._with_gradients, edges, saved, (), dtype))

    def _bind(self, args: Sequence[Any], shapes: Any) -> LoopCall:
        return self.kernel.bind(_payloads(args), shapes)

    def _save(self, edges: Edges, *values: Any) -> tuple[Any, ...]:
        count = len(self.kernel.names)
        return *values[:count], tuple([each._data.shape for each in values[count:]])

    def _backward(self, grad: Any, edges: Edges, saved: Sequence[Any]) -> list[Tensor | None]:
        *args, shapes = saved[: len(self.saved)]
        call = self._bind(args, shapes)
        wanted = [n for n, edge in zip(call.differentiable, edges, strict=True) if edge]
        cotangents = grad if len(self.results) > 1 else [grad]
        found = modes.pull_back(call.only(self.results), tensors_in(args), cotangents, wanted)
        return [found.get(position) for position in call.differentiable]

    def _tangent(self, *values: Any) -> Any:
        given = values[-len(self.inputs) :]
        *args, shapes = self._save((), *values[: -len(self.inputs)])
        call, flat = self._bind(args, shapes), list[Any]()
        for position, tangent in zip(self.positions, given, strict=True):
            is_list = type(args[position]) is list
            flat += (tangent or [None] * len(args[position])) if is_list else [tangent]
        pairs = zip(call.differentiable, flat, strict=True)
        tangents = {position: each for position, each in pairs if each is not None}
        pushed = modes.push_forward(call.only(self.results), tensors_in(args), tangents)
        return pushed if len(self.results) > 1 else pushed[0]

    def _over_samples(
        self, level: BatchLevel, op: Operator, args: Sequence[Any], shape: Any, dtype: Any
    ) -> Any:
        """For `vmap`: the loop over the batch is in the machine code."""
        if shape is None:
            return batching.loop(level, op, args, shape, dtype)
        several = len(op.schema.results) > 1
        shapes, dtypes = (shape, dtype) if several else ((shape,), (dtype,))
        call = self._bind(args, shapes)
        pairs = zip(tensors_in(args), call.operands, strict=True)
        operands = [level.stacked(_expanded(x, call.leading + core)) for x, core in pairs]
        call = call.batched(level.size)
        live = [position for position in self.results if dtypes[position].kind == "f"]
        found = dict(zip(live, modes.apply(call.only(live), operands), strict=True)) if live else {}
        for position in set(range(len(shapes))) - set(live):
            [found[position]] = modes.apply(call.only([position]), [x.detach() for x in operands])
        results = [roles.cast(found[n], DTYPES[each]) for n, each in enumerate(dtypes)]
        return results if several else results[0]


def _payloads(args: Sequence[Any]) -> list[Any]:
    return [
        arg._data if isinstance(arg, Tensor) else _payloads(arg) if type(arg) is list else arg
        for arg in args
    ]


def _expanded(tensor: Tensor, shape: Any) -> Tensor:
    return tensor if tensor._data.shape == shape else roles.expand(tensor, shape)


@np.errstate(over="ignore")
def _narrowed(value: Any, dtype: Any) -> Any:
    return value.astype(dtype)


def _scaled_gradients(grad: Any, edges: Edges, saved: Sequence[Any]) -> list[Any]:
    """A cotangent of zero adds nothing, as in the kernel's own reverse sweep."""
    scale = float(grad)
    return [
        None if edge is None else each * scale if scale else np.zeros_like(each)
        for each, edge in zip(saved[-1], edges, strict=True)
    ]
