"""Sums of large dense arrays, or of a function of their elements, with float64 running totals."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.loops import Loop, loop
from opgrad_runtime.arrays.policy import worthwhile
from opgrad_runtime.arrays.threads import split

Array: TypeAlias = np.ndarray[Any, Any]
Term: TypeAlias = Callable[[Any], Any]
_TILE = 1024  # columns, whose running totals stay in the first-level cache
_ENOUGH_TASKS = 16


def _itself(x: Any) -> Any:
    return x


def square(x: Any) -> Any:
    return x * x


def unless_nan(x: Any) -> Any:
    return x if x == x else np.float32(0)


def total(array: Any, dims: tuple[int, ...], keepdim: bool, term: Term = _itself) -> Any:
    """The sum of `term` of each element, or None if this is better left to NumPy."""
    if not worthwhile(array.size, array) or all(array.shape[axis] == 1 for axis in dims):
        return None
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    dense = array.transpose(order)
    if not dense.flags.c_contiguous:
        return None
    kept = _of_dense(dense, [axis in dims for axis in order], term).transpose(np.argsort(order))
    return kept if keepdim else kept.squeeze(dims)


def _of_dense(array: Array, summed: list[bool], term: Term) -> Array:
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
    add = _along_rows if columns == 1 else _down_columns
    if tasks < _ENOUGH_TASKS:
        out = np.sum(
            split(_share_of_terms, terms, add, blocks, tasks, term, work=array.size // 2), 0
        )
    else:
        out = empty((count, columns), np.float64 if rest else array.dtype)
        split(add, tasks, blocks, 0, terms, term, out, work=array.size // 2)
    out = out.reshape(*before, *[1] * len(run), *after)
    return (out.sum(rest, keepdims=True) if rest else out).astype(array.dtype, copy=False)  # type: ignore[no-any-return]


def _share_of_terms(
    first: int, last: int, add: Loop, blocks: Array, tasks: int, term: Term
) -> Array:
    out = np.empty(blocks.shape[::2])
    add(0, tasks, blocks, first, last, term, out)
    return out


@loop(name="sums.rows", reassociate=True)
def _along_rows(
    start: int, stop: int, blocks: Array, first: int, last: int, term: Term, out: Array
) -> None:
    rows = blocks.reshape(blocks.shape[:2])
    for row in range(start, stop):
        running = 0.0
        for i in range(first, last):
            running += term(rows[row, i])
        out[row, 0] = running


@loop(name="sums.columns")
def _down_columns(
    start: int, stop: int, blocks: Array, first: int, last: int, term: Term, out: Array
) -> None:
    tiles, running = -(-blocks.shape[2] // _TILE), np.empty(_TILE)
    for task in range(start, stop):
        block, left = task // tiles, task % tiles * _TILE
        rows, whole = blocks[block, :, left : left + _TILE], last - (last - first) % 4
        width = rows.shape[1]
        running[:width] = 0
        for i in range(first, whole, 4):
            for j in range(width):
                upper = term(rows[i, j]) + term(rows[i + 1, j])
                running[j] += upper + (term(rows[i + 2, j]) + term(rows[i + 3, j]))
        for i in range(whole, last):
            for j in range(width):
                running[j] += term(rows[i, j])
        for j in range(width):
            out[block, left + j] = running[j]
