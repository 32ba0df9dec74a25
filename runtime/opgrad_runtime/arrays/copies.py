"""Copies of large arrays: on several threads, and tile by tile if they transpose."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.loops import loop
from opgrad_runtime.arrays.policy import (
    CACHED_BYTES,
    FEW_COLUMNS,
    SHORT_ROW,
    THREADED_PIECE,
    has_llvm,
    limits,
    worthwhile,
)
from opgrad_runtime.arrays.threads import split
from opgrad_runtime.base.backends import backend_of

Array: TypeAlias = np.ndarray[Any, Any]
_TILE = 32
_WORDS: dict[int, Any] = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}


def copy(array: Any) -> Any:
    """As `array.copy("C")`, for any backend's array."""
    if isinstance(array, np.generic):
        return np.array(array)
    if array.size < limits.large or type(array) is not np.ndarray or not array.ndim:
        return array.copy("C")
    out = empty(array.shape, array.dtype)
    if array.flags.c_contiguous:
        _copy_into(out, array)
        return out
    batches = _as_transposed_matrices(array)
    if batches is not None and worthwhile(array.size, array):
        count, columns, rows = batches.shape
        tiles = count * -(-rows // _TILE)
        split(_transpose, tiles, batches, out.reshape(count, rows, columns), work=2 * array.size)
    elif _is_evenly_spaced(array) and worthwhile(array.size, array):
        split(_copy_elements, out.size, array.reshape(-1), out.reshape(-1), work=out.size)
    else:
        _copy_into(out, array)
    return out


def _is_evenly_spaced(array: Array) -> bool:
    """Whether one step with a gap leads through all elements, as in `complex.real`."""
    axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1]
    joins = all(outer == n * inner for (_, outer), (n, inner) in itertools.pairwise(axes))
    return bool(axes) and joins and axes[-1][1] > array.itemsize


@loop(name="copy")
def _copy_elements(start: int, stop: int, source: Array, out: Array) -> None:
    for at in range(start, stop):
        out[at] = source[at]


def _memory_order(array: Any) -> list[int] | None:
    """The axes from outermost to innermost, or None if row-major order suits the array."""
    if array.flags.c_contiguous or 0 in array.strides:
        return None
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return None if order == sorted(order) else order


def cloned(array: Array) -> Any:
    """A dense copy whose axes lie in the same order in memory."""
    order = _memory_order(array)
    return (
        copy(array.transpose(order)).transpose(np.argsort(order).tolist()) if order else copy(array)
    )


def row_major(xp: Any, array: Any) -> Any:
    """A row-major copy, on any device."""
    return copy(array) if xp is np else array.copy("C")


def contiguous(array: Any) -> Any:
    """The array itself if it is row-major, and else a copy."""
    return array if array.flags.c_contiguous else copy(array)


def joined(xp: Any, arrays: Sequence[Any], dim: int) -> Any:
    """As `concatenate`, for arrays of one dtype."""
    size = sum([array.size for array in arrays]) if xp is np else 0
    if size < max(limits.large, THREADED_PIECE * len(arrays)):
        return xp.concatenate(arrays, dim)
    shape = list(arrays[0].shape)
    shape[dim] = sum([array.shape[dim] for array in arrays])
    axes = [axis for axis in range(dim % len(shape)) if shape[axis] > 1]
    if not any(array.flags.c_contiguous for array in arrays):
        return np.concatenate(arrays, dim)
    out = empty(tuple(shape), arrays[0].dtype)
    if not axes:
        if size < len(arrays) * 2 * limits.large:
            return np.concatenate(arrays, dim, out)
        ends = itertools.accumulate([array.shape[dim] for array in arrays], initial=0)
        for array, span in zip(arrays, itertools.pairwise(ends), strict=True):
            _copy_into(out[(slice(None),) * (dim % len(shape)) + (slice(*span),)], array)
        return out

    def join_part(start: int, stop: int) -> None:
        key = (slice(None),) * axes[0] + (slice(start, stop),)
        np.concatenate([array[key] for array in arrays], dim, out[key])

    split(join_part, shape[axes[0]], work=size // 2)
    return out


@functools.lru_cache(maxsize=256)
def _reversing(rank: int, dims: tuple[int, ...]) -> tuple[Any, ...]:
    steps = [-1 if axis in dims or axis - rank in dims else 1 for axis in range(rank)]
    return *[slice(None, None, step) for step in steps], ...


def flipped(xp: Any, array: Any, dims: tuple[int, ...]) -> Any:
    """A copy with `dims` reversed, whose axes lie in the same order in memory."""
    if order := _memory_order(array):
        moved = tuple([order.index(dim % array.ndim) for dim in dims])
        return flipped(xp, array.transpose(order), moved).transpose(np.argsort(order).tolist())
    if not array.ndim or not worthwhile(array.size, array):
        return row_major(xp, array[_reversing(array.ndim, tuple(dims))])
    array, last = contiguous(array), array.ndim - 1
    dims = tuple([dim % array.ndim for dim in dims])
    if last not in dims:
        return copy(np.flip(array, dims))
    rows, out = array.reshape(-1, array.shape[-1]), empty(array.shape, array.dtype)
    picks = np.flip(np.arange(len(rows)).reshape(*array.shape[:-1], 1), dims).ravel()
    split(_reverse_rows, len(rows), rows, picks, out.reshape(rows.shape), work=array.size)
    return out


@loop
def _reverse_rows(start: int, stop: int, rows: Array, picks: Array, out: Array) -> None:
    length = rows.shape[1]
    for row in range(start, stop):
        source, written = rows[picks[row]], out[row]
        for at in range(length):
            written[at] = source[length - 1 - at]


def assign(target: Any, source: Any) -> None:
    """As `target[...] = source`, for arrays of any one backend."""
    if type(target) is not np.ndarray:
        backend_of(target).assign(target, source)
    elif (
        target.size < limits.large
        or not (target.ndim and target.flags.c_contiguous and source.shape in (target.shape, ()))
        or np.may_share_memory(target, source)
    ):
        target[...] = source
    else:
        _copy_into(target, source)


def _repeats_in_short_rows(array: Array) -> bool:
    """Whether broadcasting holds NumPy to rows that take longer to start than to run."""
    shape, strides = array.shape, array.strides
    is_short = len(shape) > 1 and 1 < shape[-1] <= FEW_COLUMNS and shape[-2] >= SHORT_ROW
    return is_short and (strides[-1] == 0) != (strides[-2] == 0)


@loop(name="fill")
def _fill_words(start: int, stop: int, source: Array, out: Array) -> None:
    word = source[0]
    for at in range(start, stop):
        out[at] = word


def _copy_into(target: Array, source: Array) -> None:
    """Into a row-major array, from one of its shape or a 0-d one."""
    words = _WORDS.get(target.itemsize) if target.dtype is source.dtype else None
    is_threaded = target.size >= 2 * limits.large and type(source) is np.ndarray
    is_dense = is_threaded and source.flags.c_contiguous and source.flags.aligned
    if words and is_dense and target.flags.aligned and has_llvm():
        flat = source.reshape(-1).view(words), target.reshape(-1).view(words)
        split(
            _copy_elements if source.ndim else _fill_words,
            target.size,
            *flat,
            work=target.size // 2,
        )
        return
    source = source if source.ndim else np.broadcast_to(source, target.shape)
    axis = next((axis for axis, length in enumerate(target.shape) if length >= 8), 0)
    views = target.swapaxes(0, axis), source.swapaxes(0, axis)
    split(_copy_part, target.shape[axis], *views, work=target.size // 2)


def _copy_part(start: int, stop: int, target: Array, source: Array) -> None:
    target, source = target[start:stop], source[start:stop]
    if _repeats_in_short_rows(source) and target.nbytes <= CACHED_BYTES:
        for column in range(source.shape[-1]):
            target[..., column] = source[..., column]
    else:
        target[...] = source


def _as_transposed_matrices(array: Array) -> Array | None:
    """Contiguous matrices whose transposes, one after another, hold the array's elements."""
    axes = list(range(array.ndim))
    for first in axes:
        for second in axes[first + 1 :]:
            swapped = array.transpose(axes[:first] + axes[second:] + axes[first:second])
            if swapped.flags.c_contiguous:
                rows, columns = (
                    math.prod(array.shape[first:second]),
                    math.prod(array.shape[second:]),
                )
                return swapped.reshape(-1, columns, rows) if min(rows, columns) > 1 else None
    return None


@loop
def _transpose(start: int, stop: int, source: Array, out: Array) -> None:
    _, rows, columns = out.shape
    bands = -(-rows // _TILE)
    for band in range(start, stop):
        matrix, transposed, top = source[band // bands], out[band // bands], band % bands * _TILE
        for left in range(0, columns, _TILE):
            for row in range(top, min(top + _TILE, rows)):
                for column in range(left, min(left + _TILE, columns)):
                    transposed[row, column] = matrix[column, row]
