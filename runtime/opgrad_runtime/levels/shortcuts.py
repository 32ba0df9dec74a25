"""Small pointwise calls on bare arrays, for the commonest stacks of levels over plain tensors.

Each returns None where it does not apply, and the level's general rule then serves the call. That
includes any error, which the general rule reports with its line.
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

_ndarray = np.ndarray
_PADDING = [(slice(None), *(None,) * missing) for missing in range(65)]


def _plain(result: Any, dtype: Any, source: Any) -> Tensor:
    if type(result) is not _ndarray or result.dtype is not dtype or result is source:
        result = np.array(result, dtype)
    tensor = new(Tensor)
    tensor._data, tensor._gate, tensor._node = result, CPU.gate, None
    return tensor


def batched(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any) -> Any:
    """`vmap` over plain tensors."""
    if level.size * math.prod(shape) >= limits.large:
        return None
    arrays = [np]
    for arg in args:
        if isinstance(arg, Tensor):
            missing = 0
            if arg._gate.level is level:
                arg, missing = arg._inner, len(shape) - arg._data.ndim
            if arg._gate.key or arg._node is not None:
                return None
            arg = arg._data[_PADDING[missing]] if missing else arg._data
        arrays.append(arg)
    try:
        result = quiet().run(op.bare_kernel, *arrays)
    except Exception:
        return None
    return level.wrap(_plain(result, dtype, arrays[1]))


def pushed(level: Level, op: Operator, args: Sequence[Any], shape: Shape, dtype: Any) -> Any:
    """Forward mode over plain primals, whose tangents are plain or, as in `jacfwd`, batched."""
    arrays = []
    for arg in args:
        if isinstance(arg, Tensor):
            if arg._gate.level is level:
                arg = arg._inner
            if arg._gate.key or arg._node is not None:
                return None
            arg = arg._data
        arrays.append(arg)
    derivative: Any = op.derivative
    tangents, batch, wanted = [], None, None
    for position in derivative.positions:
        arg = args[position]
        tangent = arg._tangent if arg is not None and arg._gate.level is level else None
        if tangent is not None:
            missing, gate, wanted = 0, tangent._gate, wanted or shape
            if gate.key:
                if gate.key != WRAPPED or not gate.level.size or batch not in (None, gate.level):
                    return None
                batch, missing = gate.level, len(shape) - tangent._data.ndim
                tangent, wanted = tangent._inner, (batch.size, *shape)
            if tangent._gate.key or tangent._node is not None:
                return None
            tangent = tangent._data[_PADDING[missing]] if missing else tangent._data
        tangents.append(tangent)
    if wanted is None or math.prod(wanted) >= limits.large or (batch and batch.finished):
        return None
    run: Any = quiet().run
    try:
        primal = _plain(run(op.bare_kernel, np, *arrays), dtype, arrays[0])
        change: Any = run(derivative.array_tangent, *arrays, primal._data, *tangents)
    except Exception:
        return None
    if type(change) is not _ndarray or change.shape != wanted or change.dtype is not dtype:
        change = np.full(wanted, change, dtype)
    dual, tangent = new(Tensor), new(Tensor)
    tangent._data, tangent._gate, tangent._node = change, CPU.gate, None
    dual._data, dual._gate, dual._node, dual._inner = primal._data, level.gate, None, primal
    dual._tangent = tangent if batch is None else batch.wrap(tangent)
    return dual
