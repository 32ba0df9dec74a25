"""Reading, writing and adding at indices along one dimension."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import blocks, copies, fast
from opgrad_runtime.arrays.policy import COUNTED_SLICE, KEPT_OFFSETS, LARGE_SCATTER
from opgrad_runtime.arrays.sums import may_drift
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.indexing import bounds
from opgrad_runtime.kernels.indexing import gathering_loops as loops
from opgrad_runtime.kernels.shape.shapes import around


def _doubled(xp: Any, array: Any) -> Any:
    return array.astype(xp.promote_types(array.dtype, xp.float64), order="C")


def _loops_apply(array: Any, dim: int, index: Any) -> bool:
    """Whether there is work enough, and `index` covers a row-major `array` outside `dim`."""
    counts = type(array) is np.ndarray and array.dtype == np.int64 and array.flags.aligned
    return (
        fast.worthwhile(index.size, None if counts else array)
        and array.flags.c_contiguous
        and index.flags.aligned
        and with_length(array.shape, dim, index.shape[dim]) == index.shape
    )


def _flat_positions(xp: Any, shape: Shape, dim: int, index: Any) -> Any:
    """Where a row-major array of `shape` keeps the elements that `index` names along `dim`."""
    is_kept = xp is np and index.size <= KEPT_OFFSETS
    offsets, step = (_kept_offsets if is_kept else _offsets)(xp, shape, dim, index.shape)
    positions = index if step == 1 else index.astype(xp.int64, copy=False) * step
    return positions if offsets is None else positions + offsets


def _offsets(xp: Any, shape: Shape, dim: int, lengths: Shape) -> tuple[Any, int]:
    """What the other dimensions add to a position, or None, and the step along `dim`."""
    offsets = None
    for axis, length in enumerate(lengths):
        if axis != dim and length != 1:
            trailing = shape[axis + 1 :]
            own = (xp.arange(length) * math.prod(trailing)).reshape(-1, *(1,) * len(trailing))
            offsets = own if offsets is None else offsets + own
    return offsets, math.prod(shape[dim + 1 :])


_kept_offsets = functools.lru_cache(maxsize=64)(_offsets)


def pick(xp: Any, array: Any, dim: int, index: Any, name: str | None = None) -> Any:
    """Gather along `dim`. An index without a `name` is known to be in range."""
    if _loops_apply(array, dim, index):
        out = fast.empty(index.shape, array.dtype)
        if loops.gather(around(array, dim), around(index, dim), around(out, dim)):
            return out
    if name:
        bounds.check(xp, index, array.shape[dim], name)
    if array.flags.c_contiguous:
        return array.take(_flat_positions(xp, array.shape, dim, index))
    key = list(xp.indices(index.shape, sparse=True))
    key[dim] = index
    return array[tuple(key)]


def gather(xp: Any, array: Any, dim: int, index: Any) -> Any:
    return pick(xp, array, dim % array.ndim, index, "index")


def scatter(xp: Any, target: Any, dim: int, index: Any, source: Any, how: str) -> Any:
    """Combine `source` into a row-major `target` by the ufunc `how`, or "assign". Returns it.

    After an error, `target` is partly written.
    """
    dim %= target.ndim
    if how == "add" and may_drift(target.dtype, index.shape[dim]):
        target[...] = scatter(xp, _doubled(xp, target), dim, index, source, how)
        return target
    if (
        _loops_apply(target, dim, index)
        and source.dtype.char != "e"
        and source.shape == index.shape
        and loops.scatter(around(target, dim), around(index, dim), around(source, dim), how)
    ):
        return target
    bounds.check(xp, index, target.shape[dim])
    positions = _flat_positions(xp, target.shape, dim, index).ravel()
    if how == "assign":
        assign_at(xp, target.reshape(target.size), positions, source.ravel())
    else:  # `at` has a fast loop only for vectors
        terms = source.astype(target.dtype, copy=False).ravel()
        getattr(xp, how).at(target.reshape(target.size), positions, terms)
    return target


def assign_at(xp: Any, target: Any, key: Any, values: Any) -> None:
    """`target[key] = values`. Derivatives count on the last of an element's values staying."""
    if xp is np:
        target[key] = values
    else:
        xp.assign_at(target, key, values)


def unscatter(xp: Any, array: Any, dim: int, index: Any) -> tuple[Any, Any]:
    """The transpose of assigning: the array with zeros at `index`, and what stood there.

    Of repeated indices the last takes the element, and the others get 0.
    """
    dim %= array.ndim
    rest = copies.row_major(xp, array)
    if _loops_apply(rest, dim, index):
        taken = fast.empty(index.shape, array.dtype)
        if loops.unscatter(around(rest, dim), around(index, dim), around(taken, dim)):
            return rest, taken
    is_last = written_last(xp, index, dim, array.shape[dim])
    taken = xp.where(is_last, pick(xp, rest, dim, index), xp.zeros((), array.dtype))
    return scatter(xp, rest, dim, index, xp.zeros_like(taken), "assign"), taken


def written_last(xp: Any, index: Any, dim: int, length: int) -> Any:
    """Whether each index is the last to name its place along `dim`."""
    order = xp.arange(index.size).reshape(index.shape)
    board = xp.empty(with_length(index.shape, dim, length), order.dtype)
    return pick(xp, scatter(xp, board, dim, index, order, "assign"), dim, index) == order


def select_slices(xp: Any, array: Any, dim: int, index: Any, name: str = "index") -> Any:
    dim %= array.ndim
    bounds.check(xp, index, array.shape[dim], name)
    if not array.flags.c_contiguous:
        return array[(*[slice(None)] * dim, index)]  # `take` would first copy the whole array
    if not fast.worthwhile(index.size and array.size // array.shape[dim] * index.size, array):
        return array.take(index, dim)
    out = fast.empty(with_length(array.shape, dim, index.size), array.dtype)
    loops.select_slices(around(array, dim), index, around(out, dim))
    return out


def add_slices(xp: Any, target: Any, dim: int, index: Any, source: Any) -> Any:
    """Add each slice of `source` to the one of a row-major `target` at `index`. Returns it."""
    dim %= target.ndim
    bounds.check(xp, index, target.shape[dim])
    if source.shape != with_length(target.shape, dim, index.size):
        raise RuntimeError(f"{source.shape} is not {index.size} slices of {target.shape}")
    if source.size:
        _add_accurately(xp, around(target, dim), index, around(source, dim), None)
    return target


def sum_rows(xp: Any, table: Any, picks: Any, groups: Any, count: int) -> Any:
    """Row `picks[i]` of `table` added into row `groups[i]` of `count` rows of zeros."""
    totals = blocks.zeros(xp, (count, table.shape[1]), table.dtype)
    name = "input"  # as `embedding_bag` calls its indices
    if not fast.worthwhile(picks.size * table.shape[1], table) or picks.shape != groups.shape:
        return add_slices(xp, totals, 0, groups, select_slices(xp, table, 0, picks, name))
    bounds.check(xp, picks, len(table), name)
    bounds.check(xp, groups, count, name)
    _add_accurately(xp, totals[None], groups, table[None], picks)
    return totals


def _add_accurately(xp: Any, target: Any, index: Any, source: Any, picks: Any) -> None:
    """Where many slices may meet, their sums are kept in double precision."""
    outer, length, inner = target.shape
    rows: Any = slice(None)
    drifts = may_drift(target.dtype, index.size)
    if drifts and (outer * inner >= COUNTED_SLICE or length > index.size):
        counts = xp.bincount(index)
        drifts = may_drift(target.dtype, int(counts.max()))
        if drifts:  # of a large table, only the rows that change are widened
            rows, index = xp.nonzero(counts)[0], ((counts > 0).cumsum() - 1)[index]
    totals = _doubled(xp, target[:, rows]) if drifts else target
    if picks is not None or fast.worthwhile(source.size, totals, source):
        loops.add_slices(totals, index, source, picks)
    else:
        _add_slices_on_arrays(xp, totals, index, source.astype(totals.dtype, copy=False))
    if drifts:
        target[:, rows] = totals


def _add_slices_on_arrays(xp: Any, target: Any, index: Any, source: Any) -> None:
    outer, length, inner = target.shape
    rows = index.astype(xp.int64, copy=False)
    if outer > 1:
        rows = (xp.arange(outer)[:, None] * length + rows).ravel()
    wide = inner >= 4 and source.size >= max(LARGE_SCATTER, target.size // 4)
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
