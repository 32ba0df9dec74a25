"""Reading and writing at indices of the leading dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.kernels import gathering

_MANY = 1 << 10  # elements; for fewer, numbering the rows costs more than it saves


def _check_bounds(xp: Any, shape: Sequence[int], indices: Sequence[Any]) -> None:
    if xp is np:  # NumPy checks by itself
        return
    for dim, index in enumerate(indices):
        if index.size and not -shape[dim] <= int(index.min()) <= int(index.max()) < shape[dim]:
            raise IndexError(
                f"an index is out of bounds for dimension {dim} of length {shape[dim]}"
            )


def _as_rows(xp: Any, array: Any, indices: Sequence[Any]) -> tuple[Any, Any]:
    """A row-major array with its indexed dimensions merged, and the indices merged to match."""
    rows = None
    for length, index in zip(array.shape, indices, strict=False):
        gathering.check_range(xp, index, length, lowest=-length)
        index = index.astype(xp.int64, copy=False)
        if index.size and index.min() < 0:
            index = xp.where(index < 0, index + length, index)
        rows = index if rows is None else rows * length + index
    count = len(indices)
    return array.reshape(math.prod(array.shape[:count]), *array.shape[count:]), rows


def pick(xp: Any, array: Any, indices: Sequence[Any]) -> Any:
    if indices[0].size >= _MANY and array.flags.c_contiguous:
        merged, rows = _as_rows(xp, array, indices)
        picked = gathering.select_slices(xp, merged, 0, rows.ravel())
        return picked.reshape(*rows.shape, *merged.shape[1:])
    _check_bounds(xp, array.shape, indices)
    return array[tuple(indices)]


def put(xp: Any, target: Any, indices: Sequence[Any], values: Any, accumulate: bool) -> Any:
    """Write into `target`, and return it."""
    if accumulate and values.size >= _MANY and target.flags.c_contiguous:
        merged, rows = _as_rows(xp, target, indices)
        slices = xp.broadcast_to(values, (*rows.shape, *merged.shape[1:]))
        gathering.add_slices(xp, merged, 0, rows.ravel(), slices.reshape(-1, *merged.shape[1:]))
        return target
    _check_bounds(xp, target.shape, indices)
    if accumulate:
        xp.add.at(target, tuple(indices), values)
    else:
        gathering.assign_at(xp, target, tuple(indices), values)
    return target
