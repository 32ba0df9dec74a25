"""Views remember their base and the steps from it, so that either can follow a write."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from opgrad_runtime.backends import Spec
from opgrad_runtime.layering import adopt, base_of, bottom, current, redefine, replay, siblings
from opgrad_runtime.memory import owner
from opgrad_runtime.roles import roles
from opgrad_runtime.state import state
from opgrad_runtime.tensor import Tensor, new, wrap
from opgrad_runtime.tracing import Tracing

if TYPE_CHECKING:
    from opgrad_runtime.operators import Operator

# Tuples, because taking a view is on the fast path.
Step: TypeAlias = "tuple[Step | None, Operator, tuple[Any, ...]]"  # previous, operator, arguments
View: TypeAlias = tuple[Tensor, Step, bool]  # base, last step, whether it was recorded


def link_view(view: Tensor, source: Tensor, operator: Operator, args: tuple[Any, ...]) -> None:
    """Note that `view` is `operator(source, *args)`, on the same memory."""
    earlier = source._view
    if earlier is None:
        view._view = (source, (None, operator, args), state.recording)
        view._gate = source._siblings or siblings(source)
    else:
        view._view = (earlier[0], (earlier[1], operator, args), earlier[2] and state.recording)
        view._gate = source._gate


def shares_memory(first: Tensor, second: Tensor) -> bool:
    """Whether both lie in one block. Dense tensors without elements count as sharing."""
    one, other = bottom(first)._data, bottom(second)._data
    if type(one) is not type(other):
        return False
    return (
        type(one) is Spec or owner(one) is owner(other) or (not one.size and hasattr(one, "base"))
    )


def twin(tensor: Tensor) -> Tensor:
    """Another object for the same value, history and level."""
    made = new(Tensor)
    adopt(made, tensor)
    made._view, made._aliased = tensor._view, tensor._aliased
    return made


def become_view(tensor: Tensor, take: Callable[[Tensor], Tensor]) -> Tensor:
    """Change the shape of `tensor` in place: it turns into a view of what it was."""
    if current(tensor).requires_grad and tensor.is_leaf:
        raise RuntimeError("a leaf that requires grad cannot change its shape in place")
    before = twin(tensor)
    before._siblings = tensor._siblings
    after = take(before)
    if after is not before:
        redefine(tensor, after)
        tensor._view, tensor._siblings, tensor._positions = after._view, None, None
    return tensor


def as_pairs(tensor: Tensor) -> Tensor:
    return roles.pairs_from_complex(tensor) if tensor.is_complex() else tensor


def positions_in_base(view: Tensor) -> Tensor:
    """The flat position in `as_pairs(base)` of each element of `as_pairs(view)`.

    The steps are replayed on the positions themselves. They are floats, paired up for a complex
    base, so that steps between real and complex apply to them too.
    """
    assert view._view is not None
    base = base_of(view)
    if base._positions is None:
        numbers = np.arange(base.numel() * (1 + base.is_complex()), dtype=np.float64)
        paired = numbers.view(np.complex128) if base.is_complex() else numbers
        base._positions = wrap(paired.reshape(base._data.shape))
    with Tracing(None):
        found = wrap(as_pairs(replay(view._view, base._positions))._data.astype(np.int64))
    found._is_constant = True
    return found
