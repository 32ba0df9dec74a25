"""Reading, writing and adding at indices along one dimension."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.backends import Shape

_SPARSE_PRODUCT_FROM = 1 << 15  # elements; below this, building the matrix costs too much


def check_range(
    xp: Any, index: Any, length: int, error: type[Exception] = IndexError, lowest: int = 0
) -> None:
    """Raise `error` unless every index is in [lowest, length)."""
    if not index.size:
        return
    if 0 in index.strides:  # an expanded index repeats itself
        index = index[tuple([slice(None if step else 1) for step in index.strides])]
    # Seen as unsigned, a negative index is huge, so one pass usually settles it.
    if index.view(f"u{index.itemsize}").max() < min(length, 1 << (8 * index.itemsize - 1)):
        return
    low, high = int(index.min()), int(index.max())
    if low < lowest or high >= length:
        raise error(f"the index {low if low < lowest else high} is outside a length of {length}")


def flat_positions(xp: Any, shape: Shape, dim: int, index: Any) -> Any:
    """Where a row-major array of `shape` keeps the elements that `index` names along `dim`."""
    offsets, step = 0, 1
    for axis in range(len(shape) - 1, -1, -1):
        if axis == dim:
            positions = index if step == 1 else index.astype(xp.int64, copy=False) * step
        elif index.shape[axis] != 1:
            trailing = (1,) * (len(shape) - 1 - axis)
            offsets = offsets + (xp.arange(index.shape[axis]) * step).reshape(-1, *trailing)
        step *= shape[axis]
    return positions if isinstance(offsets, int) else positions + offsets


def pick(xp: Any, array: Any, dim: int, index: Any) -> Any:
    """`gather` for an index that is known to be in range."""
    if array.flags.c_contiguous:
        return array.take(flat_positions(xp, array.shape, dim, index))
    key = list(xp.indices(index.shape, sparse=True))
    key[dim] = index
    return array[tuple(key)]


def gather(xp: Any, array: Any, dim: int, index: Any) -> Any:
    check_range(xp, index, array.shape[dim], RuntimeError)
    return pick(xp, array, dim, index)


def scatter(xp: Any, target: Any, dim: int, index: Any, source: Any, how: str) -> Any:
    """Combine `source` into a row-major `target` by the ufunc `how`, or "assign". Returns it."""
    check_range(xp, index, target.shape[dim], RuntimeError)
    positions = flat_positions(xp, target.shape, dim, index).ravel()
    if how == "assign":
        target.reshape(target.size)[positions] = source.ravel()
    else:  # `at` has a fast loop only for vectors
        getattr(xp, how).at(target.reshape(target.size), positions, source.ravel())
    return target


def written_last(xp: Any, index: Any, dim: int, length: int) -> Any:
    order = xp.arange(index.size).reshape(index.shape)
    board = xp.empty(with_length(index.shape, dim, length), order.dtype)
    return pick(xp, scatter(xp, board, dim, index, order, "assign"), dim, index) == order


def select_slices(xp: Any, array: Any, dim: int, index: Any) -> Any:
    check_range(xp, index, array.shape[dim])
    if array.flags.c_contiguous:
        return array.take(index, dim)
    return array[(*[slice(None)] * dim, index)]  # `take` would first copy the whole array


def add_slices(xp: Any, target: Any, dim: int, index: Any, source: Any) -> Any:
    """Add each slice of `source` to the one of a row-major `target` at `index`. Returns it."""
    length = target.shape[dim]
    check_range(xp, index, length)
    if not source.size:
        return target
    outer, inner = math.prod(target.shape[:dim]), math.prod(target.shape[dim + 1 :])
    blocks, slices = target.reshape(outer, length, inner), source.reshape(outer, index.size, inner)
    _add_slices_on_arrays(xp, blocks, index, slices)
    return target


def _add_slices_on_arrays(xp: Any, target: Any, index: Any, source: Any) -> None:
    outer, length, inner = target.shape
    rows = index.astype(xp.int64, copy=False)
    if outer > 1:
        rows = (xp.arange(outer)[:, None] * length + rows).ravel()
    wide = inner >= 4 and source.size >= max(_SPARSE_PRODUCT_FROM, target.size // 4)
    if xp is np and wide and source.dtype.char in "fd":
        import scipy.sparse

        entries = np.ones(rows.size, source.dtype), rows, np.arange(rows.size + 1)
        picker = scipy.sparse.csc_array(entries, (outer * length, rows.size))
        target += (picker @ source.reshape(-1, inner)).reshape(target.shape)
    else:
        positions = rows if inner == 1 else (rows[:, None] * inner + xp.arange(inner)).ravel()
        xp.add.at(target.reshape(-1), positions, source.ravel())


def with_length(shape: Shape, dim: int, length: int) -> Shape:
    return (*shape[:dim], length, *shape[dim + 1 :])


def check_fit(index: Shape, other: Shape, name: str, except_dim: int | None = None) -> None:
    """Raise unless an index of shape `index` fits inside the tensor `name` of shape `other`."""
    if len(index) != len(other):
        raise RuntimeError(f"the index has {len(index)} dimensions, but `{name}` has {len(other)}")
    for axis, length in enumerate(index):
        if length > other[axis] and axis != except_dim:
            raise RuntimeError(
                f"in dimension {axis}, an index of shape {tuple(index)} is longer than "
                f"`{name}` of shape {tuple(other)}"
            )


def repeated_positions(xp: Any, repeats: Any, total: int | None) -> Any:
    """0, 1, 2 and so on, each as often as `repeats` says."""
    if repeats.size and repeats.min() < 0:
        raise RuntimeError(f"a count of repeats cannot be negative, got {repeats.min()}")
    if total is not None and total != repeats.sum():
        raise RuntimeError(f"`output_size` is {total}, but the repeats add up to {repeats.sum()}")
    return xp.repeat(xp.arange(repeats.size), repeats)
