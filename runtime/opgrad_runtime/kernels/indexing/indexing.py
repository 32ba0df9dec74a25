"""Reading and writing at indices of the leading dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies, fast
from opgrad_runtime.arrays.policy import MERGED_INDICES
from opgrad_runtime.arrays.sums import may_drift
from opgrad_runtime.base.patterns import broadcast_shapes
from opgrad_runtime.kernels.indexing import bounds, gathering


def _check(xp: Any, array: Any, indices: Sequence[Any], name: str) -> None:
    for length, index in zip(array.shape, indices, strict=False):
        bounds.check(xp, index, length, name, True)


def _as_rows(xp: Any, array: Any, indices: Sequence[Any], name: str) -> tuple[Any, Any]:
    """A row-major array with its indexed dimensions merged, and the indices merged to match."""
    rows = None
    for length, index in zip(array.shape, indices, strict=False):
        from_end = bounds.check(xp, index, length, name, True)
        index = index.astype(xp.int64, copy=False)
        if from_end:
            index = xp.where(index < 0, index + length, index)
        rows = index if rows is None else rows * length + index
    count = len(indices)
    return array.reshape(math.prod(array.shape[:count]), *array.shape[count:]), rows


def pick(xp: Any, array: Any, indices: Sequence[Any], name: str) -> Any:
    if indices[0].size >= MERGED_INDICES and array.flags.c_contiguous:
        merged, rows = _as_rows(xp, array, indices, name)
        picked = gathering.select_slices(xp, merged, 0, rows.ravel())
        return picked.reshape(*rows.shape, *merged.shape[1:])
    if xp is not np:  # NumPy finds a bad index by itself, where CuPy wraps it around
        _check(xp, array, indices, name)
    try:
        return array[tuple(indices)]
    except IndexError:
        _check(xp, array, indices, name)
        raise


def put(
    xp: Any, target: Any, indices: Sequence[Any], values: Any, accumulate: bool, name: str
) -> Any:
    """Write into `target`, and return it."""
    terms = math.prod(broadcast_shapes(*[index.shape for index in indices])) if accumulate else 0
    is_many = accumulate and values.size >= MERGED_INDICES and target.flags.c_contiguous
    if is_many or (target.size and may_drift(target.dtype, terms)):
        totals = xp.ascontiguousarray(target)
        merged, rows = _as_rows(xp, totals, indices, name)
        slices = xp.broadcast_to(values, (*rows.shape, *merged.shape[1:]))
        gathering.add_slices(xp, merged, 0, rows.ravel(), slices.reshape(-1, *merged.shape[1:]))
        if not target.flags.c_contiguous:
            target[...] = totals
        return target
    if xp is not np:
        _check(xp, target, indices, name)
    try:
        if accumulate:
            xp.add.at(target, tuple(indices), values)
        else:
            gathering.assign_at(xp, target, tuple(indices), values)
    except IndexError:
        _check(xp, target, indices, name)
        raise
    return target


def unput(xp: Any, array: Any, indices: Sequence[Any]) -> tuple[Any, Any]:
    """The transpose of assigning, as in `gathering.unscatter`."""
    merged, rows = _as_rows(xp, array, indices, "indices")
    shape, width = (*rows.shape, *merged.shape[1:]), math.prod(merged.shape[1:])
    merged, rows = merged.reshape(len(merged), width), rows.reshape(rows.size, 1)
    if fast.worthwhile(rows.size * width, array):
        rest, taken = gathering.unscatter(xp, merged, 0, np.broadcast_to(rows, (len(rows), width)))
    else:
        is_last, rest = gathering.written_last(xp, rows, 0, len(merged)), copies.copy(merged)
        taken = xp.where(is_last, rest[rows[:, 0]], xp.zeros((), array.dtype))
        rest[rows[:, 0]] = 0
    return rest.reshape(array.shape), taken.reshape(shape)
