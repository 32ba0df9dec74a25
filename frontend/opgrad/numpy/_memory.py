"""The border between arrays and the plain tensors that operators see.

NumPy code overwrites arrays that backward still needs, as in `y = exp(x); y /= y.sum()`. So an
array whose memory an operator may have saved moves to a copy before it is written.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.methods.copying import of_class
from opgrad_runtime.methods.subclasses import Overriding
from opgrad_runtime.tensor import overrides
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import adopt, base_of, current, outdate_views

_SMALL_PART = 4  # a view of at most this fraction of its base is cheaper to copy than the base


class Array(Overriding):
    """The base of `ndarray`. It has no methods, so that this module need not know them."""

    __slots__ = ("_may_be_saved",)
    _may_be_saved: bool


class Scalar:
    """Marks the arrays that stand for NumPy's scalars."""

    __slots__ = ()


def mapped(function: Callable[[Tensor], Any], value: Any) -> Any:
    """`value` with `function` applied to its tensors, through tuples and lists."""
    if isinstance(value, Tensor):
        return function(value)
    if type(value) is tuple or type(value) is list:
        return type(value)([mapped(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([mapped(function, item) for item in value])
    return value


def plain_view(tensor: Tensor) -> Tensor:
    """A plain tensor through which `tensor` can be viewed and written."""
    if not isinstance(tensor, Array):
        return tensor
    with overrides.disabled():
        view: Tensor = roles.alias(tensor)
    return view


def plain_value(tensor: Tensor) -> Tensor:
    """A plain tensor with the present value and history, which is only to be read."""
    if not isinstance(tensor, Array):
        return tensor
    if state.tracer is not None:  # which must meet the program's own object
        return plain_view(tensor)
    made = of_class(Tensor, current(tensor))
    made._view, made._tag = None, base_of(tensor)._tag
    return made


def saved_value(tensor: Tensor) -> Tensor:
    """`plain_value`, which later writes to an array will leave as it is."""
    base = base_of(current(tensor))
    if base is not tensor and _SMALL_PART * tensor._data.size <= base._data.size:
        return plain_value(tensor).clone()
    mark_saved(base)
    return plain_value(tensor)


def mark_saved(tensor: Tensor) -> None:
    if isinstance(base := base_of(tensor), Array):
        base._may_be_saved = True


def writable(tensor: Tensor) -> Tensor:
    """A plain tensor for writing to `tensor`."""
    base = base_of(current(tensor))
    if getattr(base, "_may_be_saved", False) and state.recording and not base._aliased:
        assert isinstance(base, Array)
        base._may_be_saved = False
        if not (base.is_leaf and base.requires_grad):
            adopt(base, plain_value(base).clone())
            outdate_views(base)
    return plain_view(tensor)
