"""Writes that nothing records or watches, which go straight into the target's memory.

Each function declines, having changed nothing, whatever it is not sure of. `writes` then serves it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.arrays import pointwise
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.base.dtypes import FLOAT32, FLOAT64, INT64
from opgrad_runtime.base.memory import footprint, note_write
from opgrad_runtime.base.patterns import broadcasts_to
from opgrad_runtime.base.state import quiet, state
from opgrad_runtime.tensor.overrides import plain_types
from opgrad_runtime.tensor.promotion import constant
from opgrad_runtime.tensor.tensor import Tensor

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator


def _is_free(target: Tensor) -> bool:
    """Whether a write to it concerns nothing but its elements and their version."""
    if target._tag.key or state.checkpointed or state.tracer or state.staging:
        return False
    base = target if target._view is None else target._view[0]
    if base._view is not None or base._is_data:
        return False
    flags = target._data.flags  # elements that share memory have a stride of 0
    is_writable = flags.carray or (flags.writeable and 0 not in target._data.strides)
    return is_writable and not ((target._node or base._node) and state.recording)


def direct_operands(op: Operator, target: Any, *others: Any) -> list[Any] | None:
    """The operands of a pointwise operator after the first, as tensors of its dtype, or None."""
    if type(target) not in plain_types or op.detour or not _is_free(target):
        return None
    dtype, shape, found = target._data.dtype, target._data.shape, []
    is_float = dtype is FLOAT32 or dtype is FLOAT64
    if not (is_float or (dtype is INT64 and op.derivative and op.wraps)) or dtype not in op.dtypes:
        return None
    for each in others:
        if type(each) in plain_types:
            own = each._data
            if each._tag.key or own.dtype is not dtype or (each._node and state.recording):
                return None
            if own.ndim and own.shape != shape and not broadcasts_to(own.shape, shape):
                return None
        elif (type(each) is int and abs(each) < 2**63) or (type(each) is float and is_float):
            each = constant(each, dtype)
        elif each is not None:
            return None
        found.append(each)
    return found


def update_directly(op: Operator, kernel: Callable[..., Any], *payloads: Any) -> bool:
    """Compute a pointwise operator into its first payload. `kernel` may be a ufunc."""
    data, is_ufunc = payloads[0], type(kernel) is np.ufunc
    if data.size < limits.large or not _update_in_loop(op, payloads):
        if is_ufunc and (data.size < limits.large or len(payloads) > 1):
            quiet().run(kernel, *payloads, out=data)  # NumPy copies an operand that overlaps
        elif data.size < limits.large:
            data[...] = quiet().run(kernel, np, *payloads)
        else:
            return False  # a slow function gains more from its fused loop than the copy costs
    note_write(data)
    return True


def _update_in_loop(op: Operator, payloads: Sequence[Any]) -> bool:
    data, loop = payloads[0], op.loop
    if loop is None or not data.flags.carray:
        return False
    for each in payloads[1:]:
        overlaps = type(each) is np.ndarray and np.may_share_memory(data, each)
        if overlaps and footprint(each) != footprint(data):
            return False
    values = dict(zip(loop.arguments, payloads, strict=True))
    return bool(pointwise.run(op.name, loop, values, loop.results, data.shape, into=data))


def store_directly(target: Tensor, key: tuple[Any, ...], value: Tensor) -> bool:
    """`target[key] = value`, for a basic index and a value of the same dtype."""
    if value._tag.key or (value._node and state.recording) or not _is_free(target):
        return False
    try:
        part = target._data[key]
        if part.size >= limits.large:  # which is copied on several threads
            return False
        part[...] = value._data
    except (IndexError, ValueError):
        return False
    note_write(part)
    return True
