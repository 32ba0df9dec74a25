"""Sums over dimensions. NumPy's own are slow over short rows, and drift over outer dimensions."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.backends import Shape
from opgrad_runtime.compiled.buffers import empty
from opgrad_runtime.compiled.loops import loop
from opgrad_runtime.compiled.policy import FLOATS, limits, worthwhile
from opgrad_runtime.compiled.threads import split
from opgrad_runtime.dtypes import FLOAT16, FLOAT32
from opgrad_runtime.patterns import reduced_shape

Array: TypeAlias = np.ndarray[Any, Any]
_DRIFTS = 1024  # terms, from which adding float32s one after another loses digits
_TILE = 1024  # columns, whose running totals stay in the first-level cache
_ENOUGH_TASKS = 16
_MANY_ROWS, _SHORT_ROW = 32, 32


def total(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool = False) -> Any:
    """The sum over dimensions counted from the front. That of float16 is float32."""
    size, dtype = array.size, array.dtype
    if size >= limits.large and worthwhile(size, array):
        order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
        dense = array.transpose(order)
        if dense.flags.c_contiguous and any(array.shape[axis] > 1 for axis in dims):
            kept = _of_dense(dense, [axis in dims for axis in order]).transpose(np.argsort(order))
            return kept if keepdim else kept.squeeze(dims)
    if xp is not np or dtype not in FLOATS:
        return array.sum(dims, FLOAT32 if dtype is FLOAT16 else dtype, None, keepdim)
    if size > _DRIFTS and dtype is FLOAT32 and _drifts(array, dims):
        return array.sum(dims, np.float64, None, keepdim).astype(dtype)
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


def _of_dense(array: Array, summed: list[bool]) -> Array:
    """A loop sums the largest run of neighbouring dimensions, and NumPy the little that is left."""
    shape = array.shape
    groups = itertools.groupby(range(array.ndim), lambda axis: summed[axis] or shape[axis] == 1)
    runs = [list(axes) for is_summed, axes in groups if is_summed]
    run = max(runs, key=lambda axes: math.prod([shape[axis] for axis in axes]))
    before, after = shape[: run[0]], shape[run[-1] + 1 :]
    rest = tuple(axis for axis in range(array.ndim) if summed[axis] and axis not in run)
    blocks = array.reshape(math.prod(before), -1, math.prod(after))
    count, terms, columns = blocks.shape
    tasks = count * -(-columns // _TILE)
    if tasks < _ENOUGH_TASKS:
        out = np.sum(split(_share_of_terms, terms, blocks, tasks, work=array.size // 2), 0)
    else:
        out = empty((count, columns), np.float64 if rest else array.dtype)
        split(_loop_for(blocks), tasks, blocks, 0, terms, out, work=array.size // 2)
    out = out.reshape(*before, *[1] * len(run), *after)
    return (out.sum(rest, keepdims=True) if rest else out).astype(array.dtype, copy=False)  # type: ignore[no-any-return]


def _share_of_terms(first: int, last: int, blocks: Array, tasks: int) -> Array:
    out = np.empty(blocks.shape[::2])
    _loop_for(blocks)(0, tasks, blocks, first, last, out)
    return out


def _loop_for(blocks: Array) -> Any:
    return _rows if blocks.shape[2] == 1 else _columns


@loop(reassociate=True)
def _rows(start: int, stop: int, blocks: Array, first: int, last: int, out: Array) -> None:
    flat, length = blocks.reshape(-1), blocks.shape[1]
    for row in range(start, stop):
        running, offset = 0.0, np.uint64(row * length + first)
        for i in range(last - first):
            running += flat[offset + np.uint64(i)]
        out[row, 0] = running


@loop
def _columns(start: int, stop: int, blocks: Array, first: int, last: int, out: Array) -> None:
    flat, (_, length, columns) = blocks.reshape(-1), blocks.shape
    tiles, step, running = -(-columns // _TILE), np.uint64(columns), np.empty(_TILE)
    for task in range(start, stop):
        block, left = task // tiles, task % tiles * _TILE
        width, whole = min(_TILE, columns - left), last - (last - first) % 4
        running[:width] = 0
        for row in range(first, whole, 4):
            a = np.uint64((block * length + row) * columns + left)
            b, c, d = a + step, a + step + step, a + step + step + step
            for j in range(np.uint64(width)):
                running[j] += (flat[a + j] + flat[b + j]) + (flat[c + j] + flat[d + j])
        for row in range(whole, last):
            a = np.uint64((block * length + row) * columns + left)
            for j in range(np.uint64(width)):
                running[j] += flat[a + j]
        for j in range(np.uint64(width)):
            out[block, np.uint64(left) + j] = running[j]
