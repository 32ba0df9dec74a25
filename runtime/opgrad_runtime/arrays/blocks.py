"""Array code over large arrays, shared out among the threads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies
from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.policy import LARGE_SCATTER, limits
from opgrad_runtime.arrays.threads import split

_BLOCK = 1 << 15
# These gain from threads only on megabytes.
_BOUND_BY_MEMORY = frozenset({
    np.add, np.subtract, np.multiply, np.negative, np.positive, np.square, np.conjugate,
    np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal,
    np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.minimum, np.maximum,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift,
    np.isnan, np.isinf, np.isfinite, np.signbit, np.floor, np.ceil, np.trunc, np.rint,
})  # fmt: skip
_BYTES_PER_WORK = 16
_LAZY_BYTES = 1 << 25  # above this, zeros come from the system, and take no memory until written
_SHORTEST_CUT = 8  # a shorter dimension would be shared out unevenly


def zeros(xp: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros to add into. Recycled memory spares the page faults of scattered writes."""
    if xp is not np or math.prod(shape) < LARGE_SCATTER:
        return xp.zeros(shape, dtype)
    copies.assign(out := empty(shape, dtype), np.zeros((), dtype))
    return out


def full(xp: Any, shape: tuple[int, ...], element: Any) -> Any:
    """An array filled with a 0-d one of the host."""
    if xp is not np:
        return xp.full(shape, element[()])
    if (size := math.prod(shape)) < limits.large:
        (out := np.empty(shape, element.dtype))[...] = element
    elif size * element.itemsize > _LAZY_BYTES and not any(element.tobytes()):
        out = np.zeros(shape, element.dtype)
    else:
        copies.assign(out := empty(shape, element.dtype), element)
    return out


def apply(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function(first, *others)`, which is slow and pointwise, for arrays of any size."""
    if type(first) is np.ndarray and are_dense(first.shape, (first, *others)):
        return pointwise(function, first.shape, (first, *others))
    return function(first, *others)


def are_dense(shape: tuple[int, ...], values: Sequence[Any]) -> bool:
    """Whether the shape is large, and each array among the values is 0-d or fills it by rows."""
    arrays = [each for each in values if type(each) is np.ndarray and each.ndim]
    is_large = bool(arrays) and math.prod(shape) >= limits.large
    return is_large and all(each.shape == shape and each.flags.c_contiguous for each in arrays)


def pointwise(function: Callable[..., Any], shape: tuple[int, ...], values: Sequence[Any]) -> Any:
    """`function(*values)` for those that `are_dense`, in blocks that stay in the cache."""
    moving = [type(each) is np.ndarray and each.ndim > 0 for each in values]
    work = 4 * math.prod(shape)
    if function in _BOUND_BY_MEMORY:
        work = values[moving.index(True)].nbytes // _BYTES_PER_WORK
        if work < limits.large:
            return function(*values)
    flat = [x.reshape(-1) if moves else x for x, moves in zip(values, moving, strict=True)]

    def operands(at: slice) -> list[Any]:
        return [x[at] if moves else x for x, moves in zip(flat, moving, strict=True)]

    def part(start: int, stop: int) -> None:
        if type(function) is np.ufunc:  # which makes no temporaries
            function(*operands(slice(start, stop)), out=written[start:stop])
            return
        for first in range(start, stop, _BLOCK):
            at = slice(first, min(first + _BLOCK, stop))
            written[at] = function(*operands(at))

    written = (out := empty(shape, function(*operands(slice(1))).dtype)).reshape(-1)
    split(part, out.size, work=work)
    return out


def by_rows(function: Callable[[Any], Any], array: Any, dim: int) -> Any:
    """`function(array)`, which is slow, works along `dim` alone, and keeps the rank."""
    others = [axis for axis in range(array.ndim) if axis != dim % array.ndim]
    if type(array) is not np.ndarray or array.size < limits.large or not others:
        return function(array)
    axis = max(others, key=array.shape.__getitem__)
    length = array.shape[axis]
    step = max(2 * _BLOCK * length // array.size, 1)

    def part(start: int, stop: int) -> list[Any]:
        keys = [slice(at, min(at + step, stop)) for at in range(start, stop, step)]
        return [function(array[(slice(None),) * axis + (key,)]) for key in keys]

    pieces = itertools.chain(*split(part, length, work=4 * array.size))
    return copies.joined(np, [*pieces], axis)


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
