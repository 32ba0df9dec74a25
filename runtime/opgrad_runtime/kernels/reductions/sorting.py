"""Positions in sorted order. NaN counts as larger than every number."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import blocks
from opgrad_runtime.arrays.policy import QUICKSORT_SIZE
from opgrad_runtime.base.dtypes import FLOAT32
from opgrad_runtime.kernels.indexing.gathering import pick
from opgrad_runtime.kernels.shape.shapes import key_along

_LARGEST = np.int32(2**31 - 1)


def _has_keys(xp: Any, array: Any, dim: int) -> bool:
    is_single = xp is np and array.dtype is FLOAT32
    return is_single and array.size >= QUICKSORT_SIZE and array.shape[dim] < 2**32


def _first_by_keys(array: Any, dim: int, descending: bool, count: int) -> Any:
    """The first positions of a stable order of float32.

    An element and its position make one integer, and NumPy sorts integers in vectors.
    """
    rows = array.swapaxes(dim, -1)
    bits = np.add(rows, 0, order="C").view(np.int32)  # the addition makes -0.0 equal to 0.0
    bits ^= (bits >> 31) & _LARGEST
    bits[rows != rows] = _LARGEST
    keys = (np.invert(bits, bits) if descending else bits).astype(np.int64)
    keys <<= 32
    keys |= np.arange(keys.shape[-1])
    if count < keys.shape[-1]:
        keys.partition(count - 1)
        keys = keys[..., :count].copy()
    keys.sort()
    keys &= 2**32 - 1
    return np.ascontiguousarray(keys.swapaxes(dim, -1))


def argsort(xp: Any, array: Any, dim: int, descending: bool) -> Any:
    """A stable argsort, ascending or descending."""
    return blocks.by_rows(lambda rows: _argsort(xp, rows, dim, descending), array, dim)


def _argsort(xp: Any, array: Any, dim: int, descending: bool) -> Any:
    if _has_keys(xp, array, dim):
        return _first_by_keys(array, dim, descending, array.shape[dim])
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
    if _has_keys(xp, array, dim):
        return blocks.by_rows(lambda rows: _first_by_keys(rows, dim, largest, k), array, dim)
    cut, part = (length - k, slice(-k, None)) if largest else (k - 1, slice(k))
    chosen = xp.sort(xp.argpartition(array, cut, dim)[key_along(dim, part)], dim)
    return pick(xp, chosen, dim, argsort(xp, pick(xp, array, dim, chosen), dim, largest))


def kth_at(xp: Any, array: Any, rank: int, dim: int) -> Any:
    """Where the element with `rank` smaller ones is. This and the next two keep `dim`."""
    return blocks.by_rows(lambda x: xp.argpartition(x, rank, dim).take([rank], dim), array, dim)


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
    return blocks.by_rows(lambda rows: _mode_at(xp, rows, dim), array, dim)


def _mode_at(xp: Any, array: Any, dim: int) -> Any:
    rows = array.swapaxes(dim, -1)
    last = rows.ndim - 1
    order = _argsort(xp, rows, last, False)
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
