"""One call of an `autograd.Function`, in the flat form that the levels take.

A saved tensor that is neither an input nor an output becomes a *hidden* result. So it is batched
like any other, and a derivative that would have to pass through it is noticed and refused.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad._trees import extract_tensors, flatten
from opgrad.autograd import _function_batching
from opgrad.autograd._context import FunctionCtx, Stash, avoid_cycles, hand_over
from opgrad.autograd._tensor_tree import TensorTree
from opgrad.autograd._transposition import transposed
from opgrad_ops import zeros
from opgrad_runtime.autograd.custom import CustomCall, kept_values
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.graph import Edges, Node
from opgrad_runtime.base.memory import note_write, written_since
from opgrad_runtime.base.patterns import broadcasts_to
from opgrad_runtime.base.state import GradMode, state, tick
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import bottom, layers
from opgrad_runtime.tensor.views import shares_memory
from opgrad_runtime.transforms.batch import BatchLevel
from opgrad_runtime.transforms.gradient import GradLevel
from opgrad_runtime.transforms.level import Level

if TYPE_CHECKING:
    from opgrad.autograd.function import Function


class FunctionCall(CustomCall):
    def __init__(self, function: type[Function], args: tuple[Any, ...]) -> None:
        self.function, self.name = function, function.__name__
        self.given, self.fill_inputs = extract_tensors(args)
        self._args: tuple[Any, ...] | None = args
        self.inputs = TensorTree(args)
        self.needs = self.inputs.flags(map(_is_differentiated, self.given))
        self.user_backward = getattr(function, "backward", None) or getattr(function, "vjp", None)
        self.once = not getattr(self.user_backward, "_differentiable", True)
        self.blind: list[Level] = []  # forward levels that lack the hidden results' tangents
        self.unusable: str | None = None  # why no derivative can read the context

    def apply(self) -> Any:
        given = self.given
        try:
            results = self.run(given)
        finally:
            self.given, self._args = [], None  # the graph keeps this object
        for result, position in self.dirty.items():
            results[result] = assign(given[position], results[result])
        return self.fill_output(results)

    # The call

    def is_outermost(self, args: Sequence[Tensor]) -> bool:
        return self._args is not None and all(
            a is b for a, b in zip(args, self.given, strict=False)
        )

    def forward(self, args: Sequence[Tensor]) -> list[Tensor]:
        inputs = self._args if self.is_outermost(args) else self.fill_inputs(args)
        ctx, start = FunctionCtx(self.needs), tick()
        if hasattr(self.function, "setup_context"):
            output = self.function.forward(*inputs or ())
            self.function.setup_context(ctx, inputs, output)
        else:
            output = self.function.forward(ctx, *inputs or ())
        for arg in args:
            if any(arg is each for each in ctx._dirty):
                note_write(bottom(arg)._data)  # it may have been written through NumPy
            elif not (arg.is_leaf or ctx._dirty) and written_since(
                bottom(arg)._data, start, through_data=False
            ):
                raise RuntimeError(f"{self.name}.forward overwrote an input without mark_dirty")
        return self.absorb(ctx, args, output, start)

    def absorb(
        self, ctx: FunctionCtx, args: Sequence[Tensor], output: Any, start: int
    ) -> list[Tensor]:
        """Take in what a forward call begun at `start` left behind, and give the flat results."""
        results, self.fill_output = extract_tensors(output)
        self.outputs = TensorTree(output if isinstance(output, tuple) else (output,))
        self.visible = len(results)
        self.dirty: dict[int, int] = {}
        for each in ctx._dirty:
            result, position = _index(results, each), _index(args, each)
            if result is None or position is None:
                raise RuntimeError(f"{self.name}: a dirty tensor must be an input, and be returned")
            self.dirty[result] = position
        untraceable = False
        aliases = {id(each): wrap(each._data) for each in ctx._dirty if each._tag.level is None}
        if aliases:
            avoid_cycles(ctx, aliases)
        dirty = {id(aliases[id(x)]): x for x in ctx._dirty if id(x) in aliases}

        def locate(tensor: Tensor) -> int | Tensor:
            nonlocal untraceable
            tensor = dirty.get(id(tensor), tensor)
            position, result = _index(args, tensor), _index(results, tensor)
            if position is not None and position not in self.dirty.values():
                return position
            if result is None:
                if tensor._node is not None:  # from a closure, or in a graph that forward made
                    untraceable |= tensor._node.order < start
                    return tensor
                result = len(results)
                results.append(tensor)
            return len(args) + result

        self.context, self.for_backward = ctx, Stash(ctx, ctx.saved_tensors, locate)
        self.for_forward = self.for_backward
        if ctx._for_forward is not None:
            self.for_forward = Stash(ctx, ctx._for_forward, locate)
        contents = self.for_backward.contents()
        arrays = [each for each in contents if isinstance(each, np.ndarray | np.generic)]
        if arrays:
            passed = flatten(self.fill_inputs(args))[0]
            untraceable |= any(x.dtype.kind in "fc" and _index(passed, x) is None for x in arrays)
        # An empty hidden result represents saved state other than tensors, such as a NumPy array.
        self.untraceable, self.token = untraceable, None
        kept = set(self.for_backward.positions)
        if untraceable or self.once:
            self.token = len(args) + len(results)
            kept.add(self.token)
            results.append(zeros(0))
        self.kept = sorted(kept)
        self.constant = {
            position
            for position, each in enumerate(results)
            if each._data.dtype.kind not in "fc" or _index(ctx._constant, each) is not None
        }
        self.hidden = set(range(self.visible, len(results))) - self.constant
        for position, each in enumerate(results[: self.visible]):
            if any(shares_memory(each, other) for other in (*args, *results[:position])):
                # A write to a view could not be replayed through this call.
                results[position] = each.clone()
        hand_over(ctx)
        return results

    def record(self, edges: Edges, saved: Sequence[Any], results: Sequence[Tensor]) -> Node:
        node = super().record(edges, saved, results)
        self.context._fetch = functools.partial(_saved_in, weakref.ref(node))
        return node

    def batch(self, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
        return _function_batching.batch(self, level, args)

    # Its derivatives

    def backward(
        self, values: Mapping[int, Tensor], grads: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        if any(grads[position] is not None for position in self.hidden):
            raise self._not_twice()
        if self.user_backward is None:
            raise NotImplementedError(f"{self.name} has no backward")
        self._check_context(self.kept)
        given = self.outputs.own_copies(grads, self.context._materialize)
        found = self._run_backward(self.user_backward, given, values, wanted)
        fitted = [
            self._fitted("gradient", each, spec) if each is not None and want else None
            for each, spec, want in zip(found, self.inputs.specs, wanted, strict=True)
        ]
        if self.token is None:
            return fitted
        sources = [*values.values(), *grads] if self.once else [values[self.token]]
        return _Refusal(self).after(fitted, sources)

    def _run_backward(
        self,
        method: Callable[..., Any],
        given: Sequence[Any],
        values: Mapping[int, Tensor],
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        def run(values: Mapping[int, Tensor]) -> list[Tensor | None]:
            returned = self.for_backward.call(method, given, values, self.inputs.flags(wanted))
            return self.inputs.gather(f"{self.name}.backward", returned)

        varies = [*wanted, *(each not in self.constant for each in range(self.visible))]
        bare = [
            position
            for position in self.for_backward.positions
            if position < len(varies) and varies[position] and not values[position].requires_grad
        ]
        if not bare:
            return run(values)
        # A transform gives the tensors below it, but `backward` may ask which require grad.
        with GradLevel() as level, GradMode(level.outer_recording):
            found = run({**values, **{each: level.watch(values[each]) for each in bare}})
            return [level.lower(each) for each in found]

    def tangent(
        self, level: Level, values: Sequence[Tensor], tangents: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        found: Sequence[Tensor | None]
        token = [self.token] if self.untraceable and self.token is not None else []
        if hasattr(self.function, "jvp"):
            self._check_context([*self.for_forward.positions, *token])
            given = self.inputs.own_copies(tangents, self.context._materialize)
            returned = self.for_forward.call(self.function.jvp, given, values, self.needs)
            found = self.outputs.gather(f"{self.name}.jvp", returned)
            found = [
                None if each is None or i in self.constant else self._fitted("tangent", each, spec)
                for i, (each, spec) in enumerate(zip(found, self.outputs.specs, strict=True))
            ]
        elif self.user_backward is None or self.once:
            raise NotImplementedError(f"{self.name} has no jvp, nor a backward to derive it from")
        else:
            found = transposed(self, values, tangents, self.visible)
        found = _Refusal(self).after(found, [values[each] for each in token])
        self.blind.append(level)
        # A copy, because a tangent must never change and the method may have returned any tensor.
        copies = [None if each is None else each.clone() for each in found]
        return copies + [None] * (len(values) - len(tangents) - self.visible)

    def _check_context(self, positions: Sequence[int]) -> None:
        if self.unusable is not None:
            raise RuntimeError(f"{self.name}: {self.unusable}")
        reads_hidden = any(each - len(self.inputs.specs) in self.hidden for each in positions)
        if reads_hidden and not all(level.finished for level in self.blind):
            raise self._not_twice()

    def _fitted(self, what: str, found: Tensor, spec: tuple[Any, ...]) -> Tensor:
        shape, dtype, device = spec
        was_broadcast = what == "gradient" and any(found.shape == s[0] for s in self.outputs.specs)
        if was_broadcast and found.shape != shape and broadcasts_to(shape, found.shape):
            found = found.sum_to_size(shape)
        if found.shape != shape or found.device != device:
            raise RuntimeError(
                f"{self.name} gave a {what} of shape {tuple(found.shape)} on {found.device} "
                f"for a tensor of shape {tuple(shape)} on {device}"
            )
        return found.to(dtype)

    def _not_twice(self) -> RuntimeError:
        if self.once:
            return RuntimeError(f"cannot differentiate twice: {self.name} is once_differentiable")
        return RuntimeError(
            f"cannot differentiate twice: {self.name} keeps an intermediate value or an array in "
            "its context, whose own derivative is unknown. Save only inputs and outputs, or pass "
            "a tensor that is constant to ctx.mark_non_differentiable"
        )


class _Refusal(CustomCall):
    """A zero that depends on its arguments by a step that cannot be differentiated."""

    def __init__(self, call: FunctionCall) -> None:
        self.name, self._error = call.name, call._not_twice

    def after(self, found: Sequence[Tensor | None], sources: Sequence[Tensor | None]) -> list[Any]:
        """`found`, made to depend on `sources` through a step that refuses to be differentiated."""
        live = [each for each in sources if each is not None and _is_followed(each)]
        if not live:
            return list(found)
        (zero,) = self.run(live)
        return [None if each is None else each + zero.to(each.dtype) for each in found]

    def forward(self, args: Sequence[Tensor]) -> list[Tensor]:
        return [zeros(())]

    def backward(self, *_: Any) -> Any:
        raise self._error()

    def tangent(self, *_: Any) -> Any:
        raise self._error()

    def batch(self, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
        return self.run(level.below(args))


def _is_differentiated(tensor: Tensor) -> bool:
    return any(each._node is not None or each._tangent is not None for each in layers(tensor))


def _is_followed(tensor: Tensor) -> bool:
    """Whether what is computed from `tensor` now gets a derivative."""
    if state.recording:
        return _is_differentiated(tensor)
    return any(each._tangent is not None for each in layers(tensor))


def _saved_in(reference: weakref.ref[Any]) -> tuple[Any, ...] | None:
    if (node := reference()) is None:
        return None
    call: FunctionCall = node.rule.call
    call._check_context(())
    return call.for_backward.saved_tensors(kept_values(node))


def _index(items: Sequence[Any], item: Any) -> int | None:
    return next((position for position, each in enumerate(items) if each is item), None)
