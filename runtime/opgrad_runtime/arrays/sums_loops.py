"""Sums of large dense arrays, or of a function of their elements, with float64 running totals."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.loops import loop
from opgrad_runtime.arrays.policy import worthwhile
from opgrad_runtime.arrays.threads import get_num_threads, split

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
    plan = worthwhile(array.size, array) and _plan(array.shape, array.strides, tuple(dims))
    if not plan or not (dense := array.transpose(plan.order)).flags.c_contiguous:
        return None
    count, terms, columns = plan.blocks
    tasks = count * -(-columns // _TILE)
    shares = 1 if tasks >= _ENOUGH_TASKS else min(get_num_threads(), terms)
    out = empty((shares, count, columns), np.float64 if plan.rest or shares > 1 else array.dtype)
    add = _along_rows if columns == 1 else _down_columns
    split(add, shares * tasks, dense.reshape(plan.blocks), term, out, work=array.size // 2)
    out = (np.add.reduce(out) if shares > 1 else out).reshape(plan.kept)
    if plan.rest:
        out = out.sum(plan.rest, keepdims=True)
    kept = out.astype(array.dtype, copy=False).transpose(plan.back)
    return kept if keepdim else kept.squeeze(dims)


class _Plan(NamedTuple):
    """A loop sums the largest run of neighbouring dimensions, and NumPy the little that is left."""

    order: list[int]  # of the axes in memory
    back: list[int]
    blocks: tuple[int, int, int]  # the sizes before, of and after the run
    kept: tuple[int, ...]  # the shape that the loop leaves
    rest: tuple[int, ...]


@functools.lru_cache(maxsize=256)
def _plan(shape: Any, strides: Any, dims: tuple[int, ...]) -> _Plan | None:
    if all(shape[axis] == 1 for axis in dims):
        return None
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    shape, summed = [shape[axis] for axis in order], [axis in dims for axis in order]
    groups = itertools.groupby(range(len(shape)), lambda axis: summed[axis] or shape[axis] == 1)
    runs = [list(axes) for is_summed, axes in groups if is_summed]
    run = max(runs, key=lambda axes: math.prod([shape[axis] for axis in axes]))
    before, within, after = shape[: run[0]], shape[run[0] : run[-1] + 1], shape[run[-1] + 1 :]
    return _Plan(
        order,
        np.argsort(order).tolist(),
        (math.prod(before), math.prod(within), math.prod(after)),
        (*before, *[1] * len(run), *after),
        tuple(axis for axis in range(len(shape)) if summed[axis] and axis not in run),
    )


def _terms_of(share: int, blocks: Array, out: Array) -> tuple[int, int]:
    return blocks.shape[1] * share // len(out), blocks.shape[1] * (share + 1) // len(out)


@loop(name="sums.rows", reassociate=True)
def _along_rows(start: int, stop: int, blocks: Array, term: Term, out: Array) -> None:
    rows = blocks.reshape(blocks.shape[:2])
    for task in range(start, stop):
        share, row = divmod(task, len(rows)) if len(out) > 1 else (0, task)
        first, last = _terms_of(share, blocks, out) if len(out) > 1 else (0, rows.shape[1])
        running = 0.0
        for i in range(first, last):
            running += term(rows[row, i])
        out[share, row, 0] = running


@loop(name="sums.columns")
def _down_columns(start: int, stop: int, blocks: Array, term: Term, out: Array) -> None:
    tiles, running = -(-blocks.shape[2] // _TILE), np.empty(_TILE)
    for task in range(start, stop):
        share, place = divmod(task, len(blocks) * tiles)
        block, left = place // tiles, place % tiles * _TILE
        first, last = _terms_of(share, blocks, out)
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
            out[share, block, left + j] = running[j]
