"""Sparse tensors in coordinate format: the payload of the SparseCPU backend, and its kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.sums import may_drift
from opgrad_runtime.base.backends import PAYLOADS, SPARSE_CPU, Shape

Array: TypeAlias = np.ndarray[Any, Any]
_CHUNK = 1 << 20  # elements gathered at a time


def _frozen(array: Array) -> Array:
    """Make entries read-only: tensors share them, and no version would count a write."""
    view = array.view()
    view.flags.writeable = False
    return view


class Coo:
    """`values[i]` lies at `indices[:, i]` of the leading dimensions. Duplicates add up."""

    def __init__(self, indices: Array, values: Array, shape: Shape, coalesced: bool) -> None:
        self.indices, self.values = _frozen(indices), _frozen(values)
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype, self.coalesced = values.dtype, coalesced

    def __setitem__(self, _: Any, other: Coo) -> None:
        self.__dict__ = dict(other.__dict__)

    def keys(self, indices: Array) -> Array:
        """Each position as one number, in row-major order."""
        if not indices.size:
            return np.zeros(indices.shape[1], np.int64)
        return np.asarray(np.ravel_multi_index(tuple(indices), self.shape[: len(indices)]))

    @cached_property
    def _merged(self) -> Coo:
        keys = self.keys(self.indices)
        if (keys[1:] > keys[:-1]).all():
            return Coo(self.indices, self.values, self.shape, True)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        values = self.values[order]
        if len(starts) < len(order):
            values = np.add.reduceat(values, starts, dtype=self.dtype)
        return Coo(self.indices[:, order[starts]], values, self.shape, True)

    def coalesce(self) -> Coo:
        """The same tensor with its entries sorted and without duplicates."""
        return self if self.coalesced else self._merged


PAYLOADS[Coo] = SPARSE_CPU


def from_entries(indices: Array, values: Array, shape: Shape, trusted: bool) -> Coo:
    """`trusted` indices are those of a coalesced tensor, so they are valid and read-only."""
    if not trusted:
        for dim, row in enumerate(indices if indices.size else ()):
            for index in (row.min(), row.max()):
                if not 0 <= index < shape[dim]:
                    raise RuntimeError(
                        f"the index {index} is outside dimension {dim} of size {tuple(shape)}"
                    )
        indices = indices.astype(np.int64, copy=indices.flags.writeable)
    return Coo(indices, values.copy(), shape, trusted or len(values) < 2)


def entries_shape(indices: Shape, values: Shape, size: Shape) -> Shape:
    if len(indices) != 2 or values[:1] != indices[1:]:
        raise RuntimeError(
            f"indices of shape {indices} and values of shape {values} must be "
            "(sparse dimensions, entries) and (entries, ...)"
        )
    if len(size) < indices[0] or size[indices[0] :] != values[1:] or min(size, default=0) < 0:
        raise RuntimeError(
            f"{indices[0]} sparse dimensions and values of shape {values} "
            f"do not give the size {size}"
        )
    return size


def from_dense(dense: Array, sparse_dim: int) -> Coo:
    present = (dense != 0).any(tuple(range(sparse_dim, dense.ndim)))
    return Coo(np.argwhere(present).T, dense[present], dense.shape, True)


def to_dense(sparse: Coo) -> Array:
    merged = sparse.coalesce()
    dense = np.zeros(sparse.shape, sparse.dtype)
    if len(merged.values):
        dense[tuple(merged.indices)] = merged.values if len(merged.indices) else merged.values[0]
    return dense


def values_at(sparse: Coo, indices: Array) -> Array:
    merged = sparse.coalesce()
    if np.array_equal(indices, merged.indices):
        return merged.values
    found = np.zeros((indices.shape[1], *merged.values.shape[1:]), sparse.dtype)
    if len(merged.values):
        have, wanted = merged.keys(merged.indices), merged.keys(indices)
        order = np.argsort(wanted)  # searching in order stays in the cache
        for start in range(0, len(order), _CHUNK):
            rows = order[start : start + _CHUNK]
            places = np.searchsorted(have, wanted[rows]).clip(max=len(have) - 1)
            present = have[places] == wanted[rows]
            found[rows[present]] = merged.values[places[present]]
    return found


def by_sample(indices: Array, size: int) -> Array:
    """The indices of each of `size` samples, from those whose first row names the sample."""
    count = indices.shape[1] // max(size, 1)
    if (np.bincount(indices[0], minlength=size) != count).any():
        raise NotImplementedError(
            "vmap cannot batch a sparse tensor whose samples differ in their number of entries"
        )
    ordered = indices[1:, np.argsort(indices[0], kind="stable")]
    return ordered.reshape(len(ordered), size, count).swapaxes(0, 1)


def stretch(indices: Array, lengths: Sequence[int], target: Sequence[int]) -> tuple[Array, Array]:
    """The indices after broadcasting from `lengths` to `target`, and each one's source entry."""
    extra = len(target) - len(lengths)
    rows = np.concatenate([np.zeros((extra, indices.shape[1]), np.int64), indices])
    source = np.arange(indices.shape[1])
    for dim, length in enumerate(target):
        if dim < extra or lengths[dim - extra] != length:
            count = len(source)
            rows, source = rows.repeat(length, 1), source.repeat(length)
            rows[dim] = np.tile(np.arange(length), count)
    return rows, source


def product(indices: Array, values: Array, dense: Array, rows: int) -> Array:
    """The matrix with these entries, times `dense`."""
    from scipy.sparse import coo_array

    wide = values.astype(np.float32) if values.dtype == np.float16 else values  # SciPy lacks it
    dtype = np.promote_types(wide.dtype, dense.dtype)
    if may_drift(dtype, len(values)) and may_drift(dtype, np.bincount(indices[0]).max()):
        wide = wide.astype(np.promote_types(dtype, np.float64))
    matrix = coo_array((wide, tuple(indices)), shape=(rows, len(dense)))
    return np.asarray(matrix @ dense, dtype).reshape(rows, dense.shape[1])


def sampled_product(indices: Array, left: Array, right: Array) -> Array:
    """`left @ right.T` at `indices` only."""
    found = np.empty(indices.shape[1], left.dtype)
    step = max(1, _CHUNK // max(1, left.shape[1]))
    for start in range(0, len(found), step):
        rows, columns = indices[:, start : start + step]
        found[start : start + step] = np.einsum("ij,ij->i", left[rows], right[columns])
    return found
