"""Conversions that would lose a tensor's derivatives without the program's asking for that."""

from __future__ import annotations

import cmath
import math
import threading
import warnings
from types import FrameType
from typing import TYPE_CHECKING

from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.unwrapping import layers

if TYPE_CHECKING:
    from opgrad_runtime.base import call_sites
    from opgrad_runtime.tensor.tensor import Tensor
else:
    call_sites = LazyModule(globals(), "call_sites", "opgrad_runtime.base.call_sites")

_REMEDY = "use opgrad's operators on it, or give the derivatives up with item() or detach()"
# These ask for a number outright, or give a result that has no derivative.
_HARMLESS = (
    *(float, complex, math.floor, math.ceil),
    *(math.isnan, math.isinf, math.isfinite, math.isclose),
    *(cmath.isnan, cmath.isinf, cmath.isfinite, cmath.isclose),
)


class _Scope(threading.local):
    transform: str | None = None


_scope = _Scope()


def as_transform(name: str) -> Setting:
    """Hold the plain tape to a transform's rules, for `name`, which differentiates the block."""
    return Setting(_scope, "transform", name)


def has_derivatives(tensor: Tensor) -> bool:
    """Whether computing with the bare elements would lose a gradient or a tangent."""
    if not tensor._tag.key:
        return tensor._node is not None and state.recording
    if state.recording and tensor.requires_grad:
        return True
    return any(layer._tangent is not None for layer in layers(tensor))


def _transform_of(tensor: Tensor) -> str | None:
    """The transform that is differentiating `tensor`, if any is."""
    for layer in layers(tensor):
        level = layer._tag.level
        if level and (layer._tangent is not None or (layer._node and state.recording)):
            return level.name
    return _scope.transform


def check_number(tensor: Tensor, caller: FrameType) -> None:
    """Refuse to turn a tensor with derivatives into a number, unless `caller` means to."""
    site, transform = call_sites.site_of(caller), _transform_of(tensor)
    function = site.function(caller)
    is_explicit = function is float or function is complex
    is_harmless = site.action == "format" or any(function is each for each in _HARMLESS)
    if is_harmless and not (is_explicit and transform):
        return
    lost = "this tensor into a Python number"
    if transform is not None:
        raise RuntimeError(f"turning {lost} would lose its derivatives in {transform}; {_REMEDY}")
    if site.action == "store":
        raise RuntimeError(f"storing this tensor in an array would lose its derivatives; {_REMEDY}")
    # A builtin such as `sum` or `list` may only be running a `map(float, ...)` made elsewhere.
    if function is not None and getattr(function, "__module__", None) != "builtins":
        name = getattr(function, "__name__", site.path[-1])
        raise RuntimeError(f"{name} turns {lost}, which would lose its derivatives; {_REMEDY}")
    if not site.has_warned:
        warnings.warn(f"turning {lost} loses its derivatives; {_REMEDY}", stacklevel=4)
        site.has_warned = True


def check_copy(tensor: Tensor) -> None:
    """For `tensor(x)`, whose result is a new leaf."""
    remedy = "write x.clone() to keep them, or x.detach().clone() to give them up"
    if (transform := _transform_of(tensor)) is not None:
        raise RuntimeError(f"tensor(x) would lose the derivatives of x in {transform}; {remedy}")
    warnings.warn(f"tensor(x) loses the derivatives of x; {remedy}", stacklevel=3)
