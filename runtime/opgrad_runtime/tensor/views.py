"""Views remember their base and the steps from it, so that either can follow a write."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.tensor.tensor import Tensor, new, wrap
from opgrad_runtime.tensor.unwrapping import (
    adopt,
    base_of,
    bottom,
    current,
    layers,
    redefine,
    replay,
    siblings,
)

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator

# Tuples, because taking a view is on the fast path.
# A step is the previous one, an operator and its arguments, or else None and a `CollapsedSteps`.
Step: TypeAlias = "tuple[Step | None, Operator | None, tuple[Any, ...]]"
View: TypeAlias = tuple[Tensor, Step, bool]  # base, last step, whether it was recorded

_LONG_CHAIN = 8  # steps


def link_view(view: Tensor, source: Tensor, operator: Operator, args: tuple[Any, ...]) -> None:
    """Note that `view` is `operator(source, *args)`, on the same memory."""
    earlier = source._view
    if earlier is None:
        view._view = (source, (None, operator, args), state.recording)
        view._tag = source._siblings or siblings(source)
    else:
        view._view = (earlier[0], (earlier[1], operator, args), earlier[2] and state.recording)
        view._tag = source._tag


def shares_memory(first: Tensor, second: Tensor) -> bool:
    """Whether both lie in one block. Dense tensors without elements count as sharing."""
    one, other = bottom(first)._data, bottom(second)._data
    if type(one) is not type(other):
        return False
    return (
        type(one) is Spec or owner(one) is owner(other) or (not one.size and hasattr(one, "base"))
    )


def twin(tensor: Tensor) -> Tensor:
    """A second Python object with the same payload, node and level."""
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
    with Tracing(None), Setting(state, "staging", None):
        found = wrap(as_pairs(replay(view._view, base._positions))._data.astype(np.int64))
    found._is_constant = True
    last = step = view._view[1]
    for _ in range(_LONG_CHAIN):
        if step[0] is None or step[1] is None:
            return found
        step = step[0]
    if not (base.is_complex() or view.is_complex()):
        view._view = (
            view._view[0],
            (last, None, (CollapsedSteps(view, base, found),)),
            view._view[2],
        )
    return found


class CollapsedSteps:
    """Replaces a long chain of view steps by their positions, so that writes take linear time."""

    def __init__(self, view: Tensor, base: Tensor, positions: Tensor) -> None:
        self.positions, self.numbering = positions, base._positions
        self.source, self.payload = bottom(base)._data, bottom(view)._data

    def take_from(self, base: Tensor) -> Tensor | None:
        """The view of `base`, or None if only the steps themselves can give it."""
        if base is self.numbering:
            return wrap(self.positions._data.astype(np.float64))
        if bottom(base)._data is not self.source or state.tracer is not None:
            return None
        taken = roles.take(base, roles.transfer(self.positions, base.device))
        found = list(layers(taken))
        if [each._tag.level for each in found] != [each._tag.level for each in layers(base)]:
            return None
        copy = found[-1]._data
        for each in found:  # the derivatives are those of the copy, and the memory is the view's
            if each._data is copy:
                each._data = self.payload
        return taken
