"""The quick tier of `vmap` and `jvp`: small pointwise calls, run directly on the arrays.

Each checks all that it relies on, and returns None where it does not apply. The general rules then
serve the call. That includes any error, which they report with its line.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.arrays.policy import FLOATS, limits
from opgrad_runtime.base.backends import CPU, WRAPPED, Shape
from opgrad_runtime.base.state import quiet
from opgrad_runtime.tensor.tensor import Tensor, new

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator
    from opgrad_runtime.transforms.batch import BatchLevel
    from opgrad_runtime.transforms.level import Level

_ndarray, _array, _prod = np.ndarray, np.array, math.prod
_PADDING = [(slice(None), *(None,) * missing) for missing in range(65)]


def apply_batched(
    level: BatchLevel, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any
) -> Any:
    """`vmap` over plain tensors."""
    if level.size * _prod(shape) >= limits.large:
        return None
    arrays = []
    for arg in args:
        if isinstance(arg, Tensor):
            missing = 0
            if arg._tag.level is level and arg._tag.key == WRAPPED:
                arg, missing = arg._inner, len(shape) - arg._data.ndim
            if arg._tag.key or arg._node is not None:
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
    inner._data, inner._tag, inner._node = result, CPU.tag, None
    return level.wrap(inner)


def apply_dual(level: Level, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any) -> Any:
    """Forward mode over plain primals, whose tangents are plain or, as in `jacfwd`, batched."""
    own, pairs = level.tag, []
    batch: Any = None
    for arg in args:
        change: Any = None
        if isinstance(arg, Tensor):
            tag: Any = arg._tag
            if tag is own or (tag.key == WRAPPED and tag.level is level):
                change = arg._tangent
                arg = arg._inner
                if change is not None:
                    tag, missing = change._tag, 0
                    if tag.key:
                        # Only a `vmap` level has a size.
                        if tag.key != WRAPPED or not tag.level.size:
                            return None
                        if not (batch is None or batch is tag.level):
                            return None
                        batch, missing = tag.level, len(shape) - change._data.ndim
                        change = change._inner
                    if change._tag.key or change._node is not None:
                        return None
                    change = change._data[_PADDING[missing]] if missing else change._data
            if arg._tag.key or arg._node is not None:
                return None
            arg = arg._data
        pairs.append(arg)
        pairs.append(change)
    if batch is not None:
        if batch.finished:
            return None
        shape = (batch.size, *shape)
    if op.bare_dual is None or dtype not in FLOATS or _prod(shape) >= limits.large:
        return None
    try:
        result, change = quiet().run(op.bare_dual, *pairs)
    except Exception:
        return None
    if type(change) is not _ndarray or change.dtype is not dtype or change.shape != shape:
        if change is None:
            return None
        change = np.full(shape, change, dtype)
    if type(result) is not _ndarray or result.dtype is not dtype or result is pairs[0]:
        result = _array(result, dtype)
    dual, primal, tangent = new(Tensor), new(Tensor), new(Tensor)
    dual._data = primal._data = result
    dual._node = primal._node = tangent._node = None
    primal._tag = tangent._tag = CPU.tag
    tangent._data, dual._tag, dual._inner = change, own, primal
    dual._tangent = tangent if batch is None else batch.wrap(tangent)
    return dual
