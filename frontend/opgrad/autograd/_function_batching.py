"""An `autograd.Function` under `vmap`: by its own rule, by a generated one, or in a loop."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from opgrad._trees import flatten, flatten_like, unflatten
from opgrad.autograd._context import FunctionCtx
from opgrad_ops import stack
from opgrad_runtime.autograd.custom import CustomCall
from opgrad_runtime.base.state import tick
from opgrad_runtime.tensor.generators import default_generator
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.transforms.batch import BatchLevel
from opgrad_runtime.transforms.level import Level

if TYPE_CHECKING:
    from opgrad.autograd._function_call import FunctionCall


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


def batch(call: FunctionCall, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
    function = call.function
    # A level above needs a context, which without `setup_context` only `forward` can fill.
    has_context = hasattr(function, "setup_context") or call.is_outermost(args)
    if hasattr(function, "vmap") and has_context:
        return _by_own_rule(call, level, args)
    if function.generate_vmap_rule or not level.size:
        return _by_generated_rule(call, level, args)
    return _by_loop(call, level, args)


def _by_own_rule(call: FunctionCall, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
    who, start = f"{call.name}.vmap", tick()
    in_dims = tuple(call.inputs.spread(0 if level.owns(arg) else None for arg in args))
    info, inner = VmapInfo(level.size, level.randomness), level.below(args)
    with level.unobserved():
        returned = call.function.vmap(info, in_dims, *call.fill_inputs(inner))
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise RuntimeError(f"{who} must return (output, out_dims)")
    leaves, structure = flatten(returned[0])
    dims = flatten_like(structure, returned[1], prefix=True)
    if dims is None:
        raise RuntimeError(f"{who} gave out_dims={returned[1]}, which does not fit its output")
    originals = {id(below): arg for below, arg in zip(inner, args, strict=True)}
    for position, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None or not isinstance(leaf, Tensor):
            continue
        if leaf.size(dim) != level.size:
            raise RuntimeError(f"{who} gave {leaf.size(dim)} results for {level.size} samples")
        returns_input = dim == 0 and level.owns(originals.get(id(leaf)))
        leaves[position] = (
            originals[id(leaf)] if returns_input else level.wrap(leaf.movedim(dim, 0))
        )
    ctx, output = FunctionCtx(call.needs), unflatten(structure, leaves)
    if hasattr(call.function, "setup_context"):
        call.function.setup_context(ctx, call.fill_inputs(args), output)
    return call.absorb(ctx, args, output, start)


def _by_loop(call: FunctionCall, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
    samples = [copy.copy(call) for _ in range(level.size)]
    start_state = default_generator.get_state() if level.randomness == "same" else None
    rows = []
    with contextlib.nullcontext() if level.randomness == "error" else level.unobserved():
        for row, sample in enumerate(samples):
            if start_state is not None:
                default_generator.set_state(start_state)
            sample.blind, sample._args = [], None
            rows.append(sample.run([a._inner[row] if level.owns(a) else a for a in args]))
            if not all(level.owns(args[position]) for position in sample.dirty.values()):
                raise RuntimeError(f"vmap: {call.name} overwrites an input that is not batched")
    first = samples[0]
    if any(sample.outputs.specs != first.outputs.specs for sample in samples):
        raise RuntimeError(f"vmap: the outputs of {call.name} differ in shape between samples")
    vars(call).update(vars(first), _args=call._args, given=call.given)
    call.blind = [each for sample in samples for each in sample.blind]
    if not all(_alike(*pair, first, rows[0]) for pair in zip(samples, rows, strict=True)):
        call.unusable = "its context differs between the samples of vmap; save only tensors"
        call.kept, call.hidden = (), set()
        rows = [row[: call.visible] for row in rows]
    return [level.wrap(stack(column)) for column in zip(*rows, strict=True)]


def _alike(
    call: FunctionCall, results: list[Tensor], other: FunctionCall, others: list[Tensor]
) -> bool:
    return (
        call.unusable is None
        and [each.shape for each in results] == [each.shape for each in others]
        and call.for_backward.matches(other.for_backward)
        and call.for_forward.matches(other.for_forward)
    )


def _by_generated_rule(call: CustomCall, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
    with level.unobserved():
        results = _Batched(call, level, args).run(level.below(args))
    return [level.wrap(each) for each in results]


class _Batched(CustomCall):
    """A call on whole batches, whose every method is that of `call` under a new `vmap`."""

    def __init__(self, call: CustomCall, level: BatchLevel, args: Sequence[Tensor]) -> None:
        self.call, self.name = call, call.name
        self.size, self.randomness = level.size, level.randomness
        self.unbatched = {position for position, arg in enumerate(args) if not level.owns(arg)}

    def _samples(
        self, level: BatchLevel, values: Sequence[Tensor | None], start: int = 0
    ) -> Iterator[Any]:
        for position, each in enumerate(values, start):
            yield each if each is None or position in self.unbatched else level.wrap(each)

    def forward(self, args: Sequence[Tensor]) -> list[Tensor]:
        with BatchLevel(self.size, self.randomness) as level:
            results: list[Tensor] = level.stacked(self.call.forward([*self._samples(level, args)]))
        self.kept, self.constant = self.call.kept, self.call.constant
        self.hidden, self.context = self.call.hidden, self.call.context
        return [each.contiguous() for each in results]  # an unbatched one was only expanded

    def backward(
        self, values: Mapping[int, Tensor], grads: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        with BatchLevel(self.size, self.randomness) as level:
            kept = {i: x if i in self.unbatched else level.wrap(x) for i, x in values.items()}
            given = [*self._samples(level, grads, len(wanted))]
            found = level.stacked(list(self.call.backward(kept, given, wanted)))
        return [
            each.sum(0) if each is not None and position in self.unbatched else each
            for position, each in enumerate(found)
        ]

    def tangent(
        self, level: Level, values: Sequence[Tensor], tangents: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        with BatchLevel(self.size, self.randomness) as batch:
            given = [*self._samples(batch, values)], [*self._samples(batch, tangents)]
            found: list[Tensor | None] = batch.stacked(list(self.call.tangent(level, *given)))
        return found

    def batch(self, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
        return _by_generated_rule(self, level, args)
