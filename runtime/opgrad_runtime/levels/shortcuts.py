"""Small pointwise calls on bare arrays, for the commonest stacks of levels over plain tensors.

Each checks all that it relies on, and returns None where it does not apply. The general rules then
serve the call. That includes any error, which they report with its line.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.backends import CPU, WRAPPED, Shape
from opgrad_runtime.compiled.policy import limits
from opgrad_runtime.state import quiet
from opgrad_runtime.tensor import Tensor, new

if TYPE_CHECKING:
    from opgrad_runtime.levels.batch import BatchLevel
    from opgrad_runtime.levels.level import Level
    from opgrad_runtime.operators import Operator

_ndarray, _array = np.ndarray, np.array
_PADDING = [(slice(None), *(None,) * missing) for missing in range(65)]


def batched(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any) -> Any:
    """`vmap` over plain tensors."""
    if level.size * math.prod(shape) >= limits.large:
        return None
    arrays = []
    for arg in args:
        if isinstance(arg, Tensor):
            missing = 0
            if arg._gate.level is level and arg._gate.key == WRAPPED:
                arg, missing = arg._inner, len(shape) - arg._data.ndim
            if arg._gate.key or arg._node is not None:
                return None
            arg = arg._data[_PADDING[missing]] if missing else arg._data
        arrays.append(arg)
    try:
        result = quiet().run(op.bare_kernel, np, *arrays)
    except Exception:
        return None
    if result.dtype is not dtype or result is arrays[0]:
        result = _array(result, dtype)
    inner = new(Tensor)
    inner._data, inner._gate, inner._node = result, CPU.gate, None
    return level.wrap(inner)


def pushed(level: Level, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any) -> Any:
    """Forward mode over plain primals, whose tangents are plain or, as in `jacfwd`, batched."""
    if op.bare_dual is None or dtype.kind != "f":
        return None
    pairs: list[Any] = []
    batch: Any = None
    for arg in args:
        tangent = None
        if isinstance(arg, Tensor):
            if arg._gate.level is level and arg._gate.key == WRAPPED:
                arg, tangent = arg._inner, arg._tangent
            if arg._gate.key or arg._node is not None:
                return None
            arg = arg._data
        if tangent is not None:
            missing = 0
            gate: Any = tangent._gate
            if gate.key:
                if (
                    gate.key != WRAPPED
                    or not gate.level.size
                    or (batch and batch is not gate.level)
                ):
                    return None
                batch, tangent, missing = gate.level, tangent._inner, len(shape) - arg.ndim
            if tangent._gate.key or tangent._node is not None:
                return None
            tangent = tangent._data[_PADDING[missing]] if missing else tangent._data
        pairs += arg, tangent
    wanted = shape if batch is None else (batch.size, *shape)
    if math.prod(wanted) >= limits.large or (batch and batch.finished):
        return None
    try:
        result, change = quiet().run(op.bare_dual, *pairs)
    except Exception:
        return None
    if change is None:
        return None
    if type(result) is not _ndarray or result.dtype is not dtype or result is pairs[0]:
        result = _array(result, dtype)
    if type(change) is not _ndarray or change.shape != wanted or change.dtype is not dtype:
        change = np.full(wanted, change, dtype)
    dual, primal, tangent = new(Tensor), new(Tensor), new(Tensor)
    primal._data, primal._gate, primal._node = result, CPU.gate, None
    tangent._data, tangent._gate, tangent._node = change, CPU.gate, None
    dual._data, dual._gate, dual._node = result, level.gate, None
    dual._inner, dual._tangent = primal, tangent if batch is None else batch.wrap(tangent)
    return dual
