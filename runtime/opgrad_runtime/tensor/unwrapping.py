"""Unwrapping a tensor's levels, and bringing a view up to date with its base."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.base.backends import PAYLOADS, STALE, Backend, DispatchTag
from opgrad_runtime.base.graph import Node
from opgrad_runtime.base.memory import footprint, writes
from opgrad_runtime.base.state import GradMode, state, tick
from opgrad_runtime.tensor import overrides

if TYPE_CHECKING:
    from opgrad_runtime.tensor.tensor import Tensor
    from opgrad_runtime.tensor.views import Step, View


def adopt(tensor: Tensor, source: Tensor) -> None:
    """Make `tensor` stand for the value, history and level of `source`."""
    tensor._data, tensor._tag, tensor._tangent = source._data, source._tag, source._tangent
    if source._tag.level is not None:
        tensor._inner = source._inner
    set_history(tensor, source._node)


def redefine(tensor: Tensor, source: Tensor) -> None:
    """`adopt`, noting the time, so that a level's node that saved `tensor` sees it has changed."""
    adopt(tensor, source)
    tensor._redefined = writes.latest = tick()


def set_history(tensor: Tensor, node: Node | None) -> None:
    tensor._node = node
    if tensor._retainer is not None:
        tensor._retainer.remove()
        tensor._retainer = None
        if node is not None:
            tensor.retain_grad()


def current(tensor: Tensor) -> Tensor:
    """`tensor`, brought up to date if it is a stale view or has outlived its level."""
    tag = tensor._tag
    if tag.key & STALE or (tag.level is not None and tag.level.finished):
        if tensor._view is None:
            assert tag.level is not None
            inner = current(tag.level.release(tensor))
            adopt(tensor, inner)
            tensor._view = inner._view
            outdate_views(tensor)
        else:
            base = current(base_of(tensor))
            with GradMode(tensor._view[2]), overrides.disabled_for(base):
                if base._redefined and _is_left_behind(tensor, base):
                    return tensor
                fresh = replay(tensor._view, base)
            tensor._view, view = None, tensor._view  # reading it meanwhile must not replay again
            adopt(tensor, fresh)
            tensor._view, tensor._tag = view, siblings(base)
    return tensor


def _is_left_behind(view: Tensor, base: Tensor) -> bool:
    """If `base` has had its `data` replaced, make its stale `view` a tensor of its own."""
    assert view._view is not None
    if not hasattr(view._data, "strides"):
        return False
    try:
        fresh = replay(view._view, base)
    except (RuntimeError, IndexError, ValueError):  # the steps do not fit the new shape
        fresh = None
    if fresh is not None and footprint(fresh._data) == footprint(view._data):
        return False
    node = None if view._tag.level else view._node
    if fresh is not None and not fresh._tag.level and _spec(fresh) == _spec(view):
        is_later = base._node is not None and base._node.order < base._redefined
        node = node if is_later else fresh._node  # the base's history at the replacement
    view._tag, view._tangent = PAYLOADS[type(view._data)].tag, None
    set_history(view, node)
    view._view, view._aliased = None, True
    return True


def _spec(tensor: Tensor) -> tuple[Any, ...]:
    return type(tensor._data), tensor._data.shape, tensor._data.dtype


def replay(view: View, tensor: Tensor) -> Tensor:
    """Apply the steps that made a view to `tensor`."""
    steps = []
    step: Step | None = view[1]
    while step is not None:
        step, operator, args = step
        if operator is not None:
            steps.append((operator, args))
        elif (reached := args[0].take_from(tensor)) is not None:  # a `CollapsedSteps`
            tensor = reached
            break
    for operator, args in reversed(steps):
        tensor = operator.call(tensor, *args)
    return tensor


def base_of(tensor: Tensor) -> Tensor:
    # A base is itself a view only after an in-place change of shape, such as `t_()`.
    while tensor._view is not None:
        tensor = tensor._view[0]
    return tensor


def siblings(base: Tensor) -> DispatchTag:
    tag = base._siblings
    if tag is None:
        own = base._tag
        tag = base._siblings = DispatchTag(own.key, own.level, own.born)
    return tag


def outdate_views(base: Tensor) -> None:
    if base._siblings is not None:
        base._siblings.key |= STALE
        base._siblings = None


def leave_base(tensor: Tensor) -> None:
    if tensor._view is not None:
        tensor._aliased = base_of(tensor)._aliased = True
        tensor._view, tensor._tag = None, DispatchTag(tensor._tag.key, tensor._tag.level)


def layers(tensor: Tensor) -> Iterator[Tensor]:
    """`tensor` and the tensors below it, one for each level."""
    yield current(tensor)
    while tensor._tag.level is not None:
        tensor = current(tensor._inner)
        yield tensor


def bottom(tensor: Tensor) -> Tensor:
    """The tensor under all levels, which holds the memory."""
    while tensor._tag.key and current(tensor)._tag.level is not None:
        tensor = tensor._inner
    return tensor


def taped(tensor: Tensor) -> Tensor:
    """The topmost layer that has a node, or else the bottom one."""
    while tensor._tag.key and current(tensor)._node is None and tensor._tag.level is not None:
        tensor = tensor._inner
    return tensor


def backend(tensor: Tensor) -> Backend:
    return PAYLOADS[type(bottom(tensor)._data)]


def elements(tensor: Tensor) -> np.ndarray[Any, Any]:
    """The values on the host, without their derivatives."""
    while tensor._tag.key and (level := current(tensor)._tag.level) is not None:
        tensor = level.read(tensor)
    if state.tracer is not None:
        state.tracer.read(tensor)
    return PAYLOADS[type(tensor._data)].to_host(tensor._data)
