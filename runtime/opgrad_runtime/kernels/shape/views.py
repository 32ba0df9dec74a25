"""Views that, unlike NumPy's own, can be written through."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies
from opgrad_runtime.arrays.policy import MATERIALISED_SIZE, SHORT_ROW, limits
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.patterns import reduced_shape
from opgrad_runtime.kernels.shape import shapes


def _writable_like(view: Any, source: Any) -> Any:
    if type(view) is np.ndarray and source.flags.writeable:
        view.flags.writeable = True
    return view


def keeps_order(key: tuple[Any, ...]) -> bool:
    """Whether no slice of a basic index runs backwards."""
    return not any(type(item) is slice and (item.step or 1) < 0 for item in key)


def reshape(xp: Any, array: Any, shape: Shape) -> Any:
    shape = shapes.resolved(shape, array.shape)
    if array.size >= limits.large and type(array) is np.ndarray:
        try:
            return array.reshape(shape, copy=False)
        except ValueError:
            array = copies.copy(array)
    return array.reshape(shape)


def expand(xp: Any, array: Any, size: Shape) -> Any:
    if size == array.shape:
        return array.view()
    target = shapes.expanded(array.shape, size)
    if xp is not np or not array.flags.c_contiguous or not array.size:
        return _writable_like(xp.broadcast_to(array, target), array)
    # Several times quicker than `broadcast_to`.
    strides = [0 if n == 1 else step for n, step in zip(array.shape, array.strides, strict=True)]
    return np.ndarray(target, array.dtype, array, 0, [0] * (len(target) - array.ndim) + strides)


def spread(array: Any, shape: Shape, dims: tuple[int, ...]) -> Any:
    """A reduction of an array of `shape`, repeated along `dims`. It is not for writing to."""
    is_large = math.prod(shape) > MATERIALISED_SIZE
    if not (is_large or array.ndim):
        filled = np.empty(shape, array.dtype)
        filled.fill(array)
        return filled
    kept = np.asarray(array).reshape(reduced_shape(shape, dims, True))
    if is_large:
        return expand(np, kept, shape)
    for dim in dims:  # NumPy is slow over the short rows of a view that repeats
        kept = kept.repeat(shape[dim], dim)
    return kept


def outer_ufunc(ufunc: Any, first: Any, second: Any, shape: Shape, dtype: Any) -> Any:
    """A ufunc of two small arrays that both broadcast, as in the differences between points."""
    if shape[-1] < SHORT_ROW and 4 * shape[-1] <= shape[0]:
        # NumPy is slow to start each row, so the long dimension goes innermost.
        return ufunc(first, second, out=np.empty(shape, dtype), order="F")
    return ufunc(first, second)


def diagonal(xp: Any, array: Any, offset: int, dim1: int, dim2: int) -> Any:
    return _writable_like(array.diagonal(offset, dim1, dim2), array)


def pairs_as_complex(xp: Any, pairs: Any) -> Any:
    """A view if each pair is adjacent in memory, and else a copy."""
    if pairs.strides[-1] != pairs.itemsize:
        pairs = pairs.copy("C")
    return pairs.view(f"complex{16 * pairs.itemsize}")[..., 0]


def reinterpreted(shape: Shape, old_bytes: int, new_bytes: int) -> Shape:
    """The shape that the same memory has with elements of another size."""
    if old_bytes == new_bytes:
        return shape
    if not shape or shape[-1] * old_bytes % new_bytes:
        raise RuntimeError(f"the rows of shape {shape} hold no whole elements of {new_bytes} bytes")
    return (*shape[:-1], shape[-1] * old_bytes // new_bytes)
