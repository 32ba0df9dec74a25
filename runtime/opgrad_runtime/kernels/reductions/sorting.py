"""Positions in sorted order. NaN counts as larger than every number."""

from __future__ import annotations

import math
from typing import Any

from opgrad_runtime.arrays.policy import QUICKSORT_SIZE
from opgrad_runtime.kernels.indexing.gathering import pick
from opgrad_runtime.kernels.shape.shapes import key_along


def argsort(xp: Any, array: Any, dim: int, descending: bool) -> Any:
    """A stable argsort, ascending or descending."""
    if array.size >= QUICKSORT_SIZE and array.dtype.char in "fd":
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
