"""Sums of large dense arrays, or of a function of their elements, with float64 running totals."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.jit.loops import Loop, inline, loop
from opgrad_runtime.arrays.policy import worthwhile
from opgrad_runtime.arrays.threads import split

Array: TypeAlias = np.ndarray[Any, Any]
_TILE = 1024  # columns, whose running totals stay in the first-level cache
_ENOUGH_TASKS = 16


@inline
def _itself(x: Any) -> Any:
    return x


@inline
def square(x: Any) -> Any:
    return x * x


@inline
def unless_nan(x: Any) -> Any:
    return x if x == x else np.float32(0)


def total(array: Any, dims: tuple[int, ...], keepdim: bool, term: Loop = _itself) -> Any:
    """The sum of `term` of each element, or None if this is better left to NumPy."""
    if not worthwhile(array.size, array) or all(array.shape[axis] == 1 for axis in dims):
        return None
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    dense = array.transpose(order)
    if not dense.flags.c_contiguous:
        return None
    kept = _of_dense(dense, [axis in dims for axis in order], term).transpose(np.argsort(order))
    return kept if keepdim else kept.squeeze(dims)


def _of_dense(array: Array, summed: list[bool], term: Loop) -> Array:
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
    add = _along_rows(term) if columns == 1 else _down_columns(term)
    if tasks < _ENOUGH_TASKS:
        out = np.sum(split(_share_of_terms, terms, add, blocks, tasks, work=array.size // 2), 0)
    else:
        out = empty((count, columns), np.float64 if rest else array.dtype)
        split(add, tasks, blocks, 0, terms, out, work=array.size // 2)
    out = out.reshape(*before, *[1] * len(run), *after)
    return (out.sum(rest, keepdims=True) if rest else out).astype(array.dtype, copy=False)  # type: ignore[no-any-return]


def _share_of_terms(first: int, last: int, add: Loop, blocks: Array, tasks: int) -> Array:
    out = np.empty(blocks.shape[::2])
    add(0, tasks, blocks, first, last, out)
    return out


@functools.cache
def _along_rows(term: Loop) -> Loop:
    @loop(name="sums.rows", reassociate=True)
    def add(start: int, stop: int, blocks: Array, first: int, last: int, out: Array) -> None:
        flat, length = blocks.reshape(-1), blocks.shape[1]
        for row in range(start, stop):
            running, offset = 0.0, np.uint64(row * length + first)
            for i in range(last - first):
                running += term(flat[offset + np.uint64(i)])
            out[row, 0] = running

    return add


@functools.cache
def _down_columns(term: Loop) -> Loop:
    @loop(name="sums.columns")
    def add(start: int, stop: int, blocks: Array, first: int, last: int, out: Array) -> None:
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
                    upper = term(flat[a + j]) + term(flat[b + j])
                    running[j] += upper + (term(flat[c + j]) + term(flat[d + j]))
            for row in range(whole, last):
                a = np.uint64((block * length + row) * columns + left)
                for j in range(np.uint64(width)):
                    running[j] += term(flat[a + j])
            for j in range(np.uint64(width)):
                out[block, np.uint64(left) + j] = running[j]

    return add
