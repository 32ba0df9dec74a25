"""Sums over dimensions. NumPy's own are slow over short rows, and drift over outer dimensions."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.backends import Shape
from opgrad_runtime.compiled import blocks, sum_loops
from opgrad_runtime.compiled.policy import FLOATS, limits
from opgrad_runtime.dtypes import FLOAT16, FLOAT32
from opgrad_runtime.patterns import reduced_shape

Array: TypeAlias = np.ndarray[Any, Any]
_DRIFTS = 1024  # terms, from which adding float32s one after another loses digits
_MANY_ROWS, _SHORT_ROW = 32, 32


def total(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool = False) -> Any:
    """The sum over dimensions counted from the front. That of float16 is float32."""
    size, dtype = array.size, array.dtype
    if size >= limits.large and (found := sum_loops.total(array, dims, keepdim)) is not None:
        return found
    if xp is not np or dtype not in FLOATS:
        return array.sum(dims, FLOAT32 if dtype is FLOAT16 else dtype, None, keepdim)
    if size > _DRIFTS and dtype is FLOAT32 and _drifts(array, dims):
        return array.sum(dims, np.float64, None, keepdim).astype(dtype)
    if size >= limits.large and not array.flags.c_contiguous:
        return blocks.reduce(np.add, array, dims, keepdim)
    plan = _as_product(array.shape, dims, keepdim, dtype) if size >= _MANY_ROWS else None
    if plan is None or not array.flags.c_contiguous:
        return np.add.reduce(array, dims, None, None, keepdim)  # type: ignore[call-overload]
    ones, is_leading, matrix, shape = plan
    rows = array.reshape(matrix)
    return (ones.dot(rows) if is_leading else rows.dot(ones)).reshape(shape)


@functools.lru_cache(maxsize=256)
def _as_product(shape: Shape, dims: tuple[int, ...], keepdim: bool, dtype: Any) -> Any:
    """NumPy starts a loop for each row, so many short rows are quicker as a product with ones."""
    rank, count = len(shape), len(dims)
    is_leading = sorted(dims) == list(range(count))
    if not 0 < count < rank or not (is_leading or sorted(dims) == list(range(rank - count, rank))):
        return None
    cut = count if is_leading else rank - count
    matrix = math.prod(shape[:cut]), math.prod(shape[cut:])
    if matrix[0] < _MANY_ROWS or matrix[1] > _SHORT_ROW or matrix[not is_leading] > _DRIFTS:
        return None
    return (
        np.ones(matrix[not is_leading], dtype),
        is_leading,
        matrix,
        reduced_shape(shape, dims, keepdim),
    )


def along(array: Any, dim: Any, keepdim: Any, dtype: Any) -> Any:
    """`total` for a formula on arrays, whose `dim` is as it was written."""
    if (
        dtype is None
        and type(array) is np.ndarray
        and type(dim) is tuple
        and min(dim, default=-1) >= 0
        and array.ndim
        and array.dtype in FLOATS
    ):
        return total(np, array, dim, keepdim)
    axes = dim if isinstance(dim, int | None) else tuple(dim) or None
    return np.add.reduce(array, axes, dtype, keepdims=keepdim)


def _drifts(array: Array, dims: tuple[int, ...]) -> bool:
    """NumPy adds pairwise only along the run of memory that its innermost loop covers."""
    terms, step = math.prod([array.shape[axis] for axis in dims]), array.itemsize
    if terms <= _DRIFTS:
        return False
    for axis in sorted(dims, key=array.strides.__getitem__):
        if array.strides[axis] == step:
            terms, step = terms // array.shape[axis], step * array.shape[axis]
    return terms > _DRIFTS
