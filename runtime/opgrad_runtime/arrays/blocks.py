"""Array code over large arrays, shared out among the threads."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.policy import FLOATS, LARGE_SCATTER, limits
from opgrad_runtime.arrays.threads import split

_BLOCK = 1 << 14
_SHORTEST_CUT = 8  # a shorter dimension would be shared out unevenly


def zeros(xp: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros to add into. Recycled memory spares the page faults of scattered writes."""
    if xp is not np or math.prod(shape) < LARGE_SCATTER:
        return xp.zeros(shape, dtype)
    out = empty(shape, dtype)
    flat = out.reshape(-1)
    split(lambda start, stop: flat[start:stop].fill(0), out.size, work=out.size // 2)
    return out


def apply(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function(first, *others)`, which is slow, pointwise, and keeps the dtype of `first`.

    It runs on blocks that stay in the cache.
    """
    if (
        first.size < limits.large
        or type(first) is not np.ndarray
        or first.dtype not in FLOATS
        or any(each.ndim and each.shape != first.shape for each in others)
    ):
        return function(first, *others)
    out = empty(first.shape, first.dtype)
    rest = [np.ravel(each) if each.ndim else each for each in others]
    split(_part, out.size, function, out.reshape(-1), np.ravel(first), *rest, work=4 * out.size)
    return out


def _part(start: int, stop: int, function: Callable[..., Any], out: Any, *arrays: Any) -> None:
    for first in range(start, stop, _BLOCK):
        block = slice(first, min(first + _BLOCK, stop))
        out[block] = function(*[each[block] if each.ndim else each for each in arrays])


def reduce(ufunc: Any, array: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    """As `ufunc.reduce`, for one that may take the elements in any grouping."""
    long = [axis for axis, length in enumerate(array.shape) if length >= _SHORTEST_CUT]
    if array.size < limits.large or not long:
        return ufunc.reduce(array, dims, keepdims=keepdim)
    axis = max(long, key=lambda axis: abs(array.strides[axis]))

    def part(start: int, stop: int) -> Any:
        return ufunc.reduce(
            array[(slice(None),) * axis + (slice(start, stop),)], dims, keepdims=True
        )

    joined = np.concatenate(split(part, array.shape[axis], work=array.size // 2), axis)
    found = ufunc.reduce(joined, axis, keepdims=True) if axis in dims else joined
    return found if keepdim else found.squeeze(dims)
