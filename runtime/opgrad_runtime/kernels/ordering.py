"""Positions in sorted order. NaN counts as larger than every number."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime import compiled
from opgrad_runtime.compiled.copies import contiguous
from opgrad_runtime.kernels.gathering import pick
from opgrad_runtime.kernels.shapes import key_along

_QUICKSORT_FROM = 2048  # elements
_SEARCHES = 256  # bisected side by side, so that none waits for its last probe


def argsort(xp: Any, array: Any, dim: int, descending: bool) -> Any:
    """Equal elements keep their order, in either direction."""
    if array.size >= _QUICKSORT_FROM and array.dtype.char in "fd":
        # The unstable sort is several times quicker, and without ties it gives the same order.
        order = xp.argsort(array, dim)
        ordered = pick(xp, array, dim, order).swapaxes(dim, -1)
        if (ordered[..., :-1] < ordered[..., 1:]).all():
            return xp.flip(order, dim).copy() if descending else order
    if not descending:
        return xp.argsort(array, dim, kind="stable")
    order = xp.argsort(xp.flip(array, dim), dim, kind="stable")
    return array.shape[dim] - 1 - xp.flip(order, dim)


def top_at(xp: Any, array: Any, k: int, dim: int, largest: bool) -> Any:
    """Where the `k` largest or smallest elements are, starting from the most extreme."""
    length = array.shape[dim]
    if k in (0, length):
        return argsort(xp, array, dim, largest)[key_along(dim, slice(k))]
    cut, part = (length - k, slice(-k, None)) if largest else (k - 1, slice(k))
    chosen = xp.sort(xp.argpartition(array, cut, dim)[key_along(dim, part)], dim)
    return pick(xp, chosen, dim, argsort(xp, pick(xp, array, dim, chosen), dim, largest))


def kth_at(xp: Any, array: Any, rank: int, dim: int) -> Any:
    """Where the element with `rank` smaller ones is. This and the next two keep `dim`."""
    return xp.argpartition(array, rank, dim).take([rank], dim)


def median_at(xp: Any, array: Any, dim: int, skip_nan: bool) -> Any:
    gaps = array != array
    if not gaps.any():
        return kth_at(xp, array, (array.shape[dim] - 1) // 2, dim)
    known = array.shape[dim] - gaps.sum(dim, keepdims=True)
    middle = pick(xp, argsort(xp, array, dim, False), dim, xp.maximum(known - 1, 0) // 2)
    if skip_nan:
        return middle
    return xp.where(known < array.shape[dim], gaps.argmax(dim, keepdims=True), middle)


def mode_at(xp: Any, array: Any, dim: int) -> Any:
    """The last position of the smallest among the most frequent values."""
    rows = array.swapaxes(dim, -1)
    last = rows.ndim - 1
    order = argsort(xp, rows, last, False)
    ordered, steps = pick(xp, rows, last, order), xp.arange(rows.shape[-1])
    starts = xp.zeros(rows.shape, steps.dtype)
    starts[..., 1:] = (ordered[..., 1:] != ordered[..., :-1]) * steps[1:]
    run_so_far = steps - xp.maximum.accumulate(starts, -1)
    return pick(xp, order, last, run_so_far.argmax(-1, keepdims=True)).swapaxes(dim, -1)


def median(xp: Any, array: Any, skip_nan: bool) -> Any:
    """The lower median along the last dimension."""
    if not array.shape[-1]:
        return xp.full(array.shape[:-1], math.nan).astype(array.dtype)
    last = array.ndim - 1
    return pick(xp, array, last, median_at(xp, array, last, skip_nan))[..., 0]


def search(xp: Any, rows: Any, values: Any, right: bool) -> Any:
    """`searchsorted` along the last dimension, of one row or of a row for each row of values."""
    if rows.size and compiled.worthwhile(values.size, rows, values):
        table, out = contiguous(rows).reshape(-1, rows.shape[-1]), compiled.empty(values.size, "i8")
        job = table, contiguous(values).reshape(len(table), -1), right, out.reshape(len(table), -1)
        compiled.split(_search, values.size, *job, work=4 * values.size)
        return out.reshape(values.shape)
    if rows.ndim == 1:
        return xp.searchsorted(rows, values, "right" if right else "left")
    flat, length = rows.ravel(), rows.shape[-1]
    if not flat.size:
        return xp.zeros(values.shape, xp.int64)
    starts = xp.arange(0, flat.size, length).reshape(*rows.shape[:-1], 1)
    found = starts + xp.zeros(values.shape, xp.int64)
    gaps = values != values

    def lies_before(positions: Any) -> Any:
        probe = flat.take(positions)
        return (probe <= values) | gaps if right else (probe < values) | (gaps & (probe == probe))

    while length > 1:  # every row is bisected at once
        half = length // 2
        found += half * lies_before(found + (half - 1))
        length -= half
    return found + lies_before(found) - starts


@compiled.inline
def _lies_before(probe: Any, value: Any, right: bool) -> Any:
    if right:
        return (probe <= value) | (value != value)
    return (probe < value) | ((value != value) & (probe == probe))


@compiled.loop
def _search(start: int, stop: int, rows: Any, values: Any, right: bool, out: Any) -> None:
    """It takes no branch on the data, since half of those would be guessed wrong."""
    while start < stop:
        line, first = divmod(start, values.shape[1])
        span = slice(first, first + min(_SEARCHES, stop - start))
        row, wanted, found = rows[line], values[line, span], out[line, span]
        found[:] = 0
        length = len(row)
        while length:
            half = max(length // 2, 1)
            for at in range(len(found)):
                probe = row[np.uint64(found[at] + half - 1)]
                found[at] += half * _lies_before(probe, wanted[at], right)
            length -= half
        start += len(found)


def distinct(
    xp: Any, rows: Any, consecutive: bool, grouped: bool, counted: bool
) -> tuple[Any, Any, Any]:
    """For the groups of equal rows: one member of each, each row's group, and their sizes.

    The last two are empty unless `grouped` and `counted` ask for them.
    """
    count, width = rows.shape
    order = None
    if width and not consecutive:
        order = xp.argsort(rows[:, 0]) if width == 1 else xp.lexsort(rows.T[::-1])
        rows = rows.take(order, 0)
    opens = xp.ones(count, bool)
    opens[1:] = rows[1:, 0] != rows[:-1, 0] if width == 1 else (rows[1:] != rows[:-1]).any(1)
    starts = xp.flatnonzero(opens)
    groups = xp.empty(count * grouped, xp.int64)
    if grouped:
        groups[slice(None) if order is None else order] = opens.cumsum() - 1
    sizes = xp.diff(starts, append=count) if counted else xp.empty(0, xp.int64)
    return starts if order is None else order[starts], groups, sizes
