"""A call as a function of some of its inputs, and its derivatives in both modes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

import opgrad
from opgrad.autograd import grad
from opgrad.func import jvp
from opgrad.testing._arrays import Array, arrays, is_inexact, is_sparse
from opgrad.testing._calls import Call
from opgrad.testing._differences import Line, joined
from opgrad_codegen.parse.diagnostics import Origin
from opgrad_codegen.parse.model import NON_DIFFERENTIABLE
from opgrad_runtime.autograd.derivative import Derivative
from opgrad_runtime.tensor.tensor import Tensor

Function: TypeAlias = Callable[..., tuple[Tensor, ...]]
_DECLINED = re.compile(r"has no derivative|there is no formula with respect to")


def is_declined(error: Exception) -> bool:
    """Whether this is the error of a derivative declared `not_implemented`."""
    return isinstance(error, NotImplementedError) and bool(_DECLINED.search(str(error)))


def unless_declined(compute: Callable[..., list[Array]], *args: Any) -> list[Array]:
    try:
        return compute(*args)
    except NotImplementedError as error:
        if not is_declined(error):
            raise
        return []


def differentiable(call: Call) -> list[int]:
    """The inputs that should have a derivative, or say that they have none."""
    entry = call.record.entry
    if (entry and entry.whole == NON_DIFFERENTIABLE) or not smooth_outputs(call):
        return []
    return [
        position
        for position, each in enumerate(call.inputs)
        if is_inexact(each.array)
        and not each.constant
        and call.record.formula(each.argument) != NON_DIFFERENTIABLE
    ]


def smooth_outputs(call: Call) -> list[int]:
    record = call.record
    constant = record.entry.constant_results if record.entry and not record.process else ()
    skipped = [i for i, r in enumerate(record.declaration.schema.results) if r.name in constant]
    return [
        i
        for i, output in enumerate(call.outputs)
        if isinstance(output, Tensor) and is_inexact(output) and i not in skipped
    ]


def noise(call: Call, like: Array) -> Array:
    """Random elements that keep away from 0, so that no error is hidden by a small weight."""

    def part() -> Any:
        drawn = call.rng.uniform(-1, 1, like.shape)
        return drawn + np.copysign(0.5, drawn)

    return np.asarray(part() + 1j * part() if like.dtype.kind == "c" else part(), like.dtype)


def pull_back(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    weights: Sequence[Tensor],
    graph: bool = False,
) -> tuple[Tensor, ...]:
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    found: Sequence[Tensor | None] = [None] * len(inputs)
    if live:
        chosen = [outputs[i] for i in live]
        seeds = [weights[i].to(outputs[i].device) for i in live]
        found = grad(chosen, inputs, seeds, True, graph, allow_unused=True)
    return tuple(
        opgrad.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)
    )


def output_weights(call: Call) -> list[Array]:
    return [noise(call, call.values[i]) for i in smooth_outputs(call)]


def gradients_of(
    call: Call, weights: Sequence[Array], variant: Callable[..., Any] | None = None
) -> list[Array]:
    """The gradients of all inputs at once, or none if one is declared `not_implemented`."""
    leaves = {i: call.tensor(call.inputs[i].array).requires_grad_() for i in differentiable(call)}
    if not leaves:
        return []
    try:
        outputs = call.run(leaves, variant)
        smooth = [outputs[i] for i in smooth_outputs(call)]
        return arrays(pull_back(smooth, list(leaves.values()), list(map(call.tensor, weights))))
    except NotImplementedError as error:
        if not is_declined(error):
            raise
        return []


class Slice:
    """The operator as a function of some of its inputs, or of one element of one input."""

    def __init__(self, call: Call, free: Sequence[int], element: int | None = None) -> None:
        self.call, self.free, self.element = call, free, element
        self.point = [call.inputs[i].array for i in free]
        self.smooth = smooth_outputs(call)
        self.here = [call.values[i] for i in self.smooth]
        self.units = [call.unit(i) for i in self.smooth]
        self.weights = [noise(call, each) * np.isfinite(each) for each in self.here]
        if element is not None:  # a large output must not drown the others
            self.weights = [
                np.asarray(w / np.fmax(np.abs(value), unit), w.dtype)
                for w, value, unit in zip(self.weights, self.here, self.units, strict=True)
            ]
        # Whether each element of the input has one element of the output to itself.
        self.is_elementwise = (
            call.record.declaration.family == "pointwise"
            and not call.record.process
            and [each.shape for each in self.here] == [each.shape for each in self.point]
            and len(free) == 1
            and not np.iscomplexobj(joined([*self.here, *self.point]))
        )
        relative = element is not None or (self.is_elementwise and bool(call.change.magnitudes))
        self.sizes = [call.size(i, relative) for i in free]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.call.run(dict(zip(self.free, inputs, strict=True)))
        return tuple(outputs[i] for i in self.smooth)

    def tensors(self, values: Sequence[Array]) -> tuple[Tensor, ...]:
        return tuple(map(self.call.tensor, values))

    def leaves(self, values: Sequence[Array]) -> list[Tensor]:
        return [each.requires_grad_() for each in self.tensors(values)]

    def direction(self, element: int | None = None) -> list[Array]:
        """A direction that keeps each input's structure: Hermitian, or sparse."""
        found = []
        for position, x, size in zip(self.free, self.point, self.sizes, strict=True):
            v = (noise(self.call, x) * size).astype(x.dtype)
            if element is not None:
                v = v * (np.arange(x.size) == element).reshape(x.shape)
            if x.ndim > 1 and x.shape[-1] == x.shape[-2] and np.array_equal(x, x.conj().mT):
                v = (v + v.conj().mT) / 2
            found.append(v * (x != 0) if is_sparse(self.call.inputs[position].tensor) else v)
        return [np.asarray(each) for each in found]

    def line(
        self,
        function: Function,
        here: Sequence[Array] | None = None,
        units: Sequence[Array | float] | None = None,
    ) -> Line:
        def on_arrays(point: Sequence[Array]) -> list[Array]:
            return arrays(function(*self.tensors(point)))

        here = on_arrays(self.point) if here is None else here
        pairs = zip(units or self.units, here, strict=True)
        each_unit = joined([np.broadcast_to(unit, value.shape) for unit, value in pairs])
        tolerance = self.call.record.tolerance
        direction = self.direction(self.element)
        return Line(on_arrays, self.point, here, direction, self.direction, each_unit, tolerance)

    def gradient(self, *inputs: Tensor, graph: bool = False) -> tuple[Tensor, ...]:
        leaves = [each.requires_grad_() for each in inputs]
        return pull_back(self(*leaves), leaves, self.tensors(self.weights), graph)

    def first_gradients(self) -> list[Array]:
        """The gradients at the point, or none if reverse mode is not implemented."""
        return unless_declined(lambda: arrays(self.gradient(*self.tensors(self.point))))

    def blame(self, mode: str) -> tuple[Origin, str]:
        """The line of the first input's derivative in a mode, and what to call that."""
        record, argument = self.call.record, self.call.inputs[self.free[0]].argument
        if mode == "reverse":
            return record.backward_origin(argument), f"the gradient of `{argument}`"
        return record.forward_origin(argument, None), f"forward mode in `{argument}`"

    def push(self, function: Function, direction: Sequence[Array]) -> list[Array]:
        return arrays(jvp(function, self.tensors(self.point), self.tensors(direction))[1])

    @cached_property
    def private_formulas(self) -> str:
        """The private operators that a composite's gradient passes through."""
        pending = [output._node for output in self(*self.leaves(self.point))]
        seen, lines = set(), set()
        while pending:
            node = pending.pop()
            if node is not None and id(node) not in seen:
                seen.add(id(node))
                pending += node.edges or ()
                rule, own = node.rule, self.call.record.operator
                if isinstance(rule, Derivative) and rule.op.private and rule.op is not own:
                    lines |= {rule.origin} if rule.op.builtin == own.builtin else set()
        return f"; it passes through {', '.join(sorted(lines))}" if lines else ""


def slices(call: Call) -> list[Slice]:
    """A slice for each differentiable input that has elements, if the call is dense."""
    free = [] if call.has_sparse else differentiable(call)
    return [Slice(call, [i]) for i in free if call.inputs[i].array.size]
