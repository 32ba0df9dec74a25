"""Joining arrays, and splitting them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._entries import maker, view
from opgrad.numpy._operands import (
    UnsupportedError,
    along,
    as_tensor,
    axis_of,
    cast,
    concrete,
    ints,
    promoted_arrays,
)
from opgrad_runtime.tensor.tensor import Tensor


def _parts(arrays: Any, dtype: Any = None) -> list[Tensor]:
    if not isinstance(arrays, list | tuple | Tensor | np.ndarray):
        raise TypeError(f"the arrays must come in a sequence, not in a {type(arrays).__name__}")
    parts = promoted_arrays(*arrays)
    if dtype is not None and not np.can_cast(parts[0].dtype.dtype, dtype, "same_kind"):
        raise TypeError(f"arrays of {parts[0].dtype.name} do not fit {np.dtype(dtype)}")
    return [cast(part, dtype) for part in parts]


def concatenate(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Tensor:
    parts, axes = zip(*(along(part, axis) for part in _parts(arrays, dtype)), strict=True)
    if len({(p.ndim, p.shape[: axes[0]], p.shape[axes[0] + 1 :]) for p in parts}) > 1:
        raise ValueError(f"concatenate: the shapes {[tuple(p.shape) for p in parts]} do not fit")
    return opgrad.cat(parts, axes[0])


def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Tensor:
    return opgrad.stack(_parts(arrays, dtype), axis)


def hstack(tup: Any, *, dtype: Any = None) -> Tensor:
    return opgrad.hstack(_parts(tup, dtype))


def vstack(tup: Any, *, dtype: Any = None) -> Tensor:
    return opgrad.vstack(_parts(tup, dtype))


def dstack(tup: Any) -> Tensor:
    return opgrad.dstack(_parts(tup))


def column_stack(tup: Any) -> Tensor:
    return opgrad.column_stack(_parts(tup))


def append(arr: Any, values: Any, axis: int | None = None) -> Tensor:
    return concatenate((arr, values), axis)


def _depth(arrays: Any) -> int:
    if isinstance(arrays, tuple):
        raise TypeError("block: only lists arrange blocks, not tuples")
    if not isinstance(arrays, list):
        return 0
    if len(depths := set(map(_depth, arrays))) != 1:
        raise ValueError("block: the lists must be nested equally deep, and none may be empty")
    return depths.pop() + 1


def _rank(arrays: Any) -> int:
    return max(map(_rank, arrays)) if isinstance(arrays, list) else np.ndim(arrays)


@maker
def block(arrays: Any) -> Tensor:
    rank = max(_depth(arrays), _rank(arrays))

    def joined(item: Any, depth: int) -> Tensor:
        if depth:
            return concatenate([joined(each, depth - 1) for each in item], -depth)
        return as_tensor(item)[(None,) * (rank - np.ndim(item))]

    return joined(arrays, _depth(arrays))


def _numbered(a: Tensor, start: int = 0) -> Any:
    return np.arange(start, start + a.numel()).reshape(a.shape)


def insert(arr: Tensor, obj: Any, values: Any, axis: int | None = None) -> Tensor:
    new = as_tensor(values, arr.dtype)
    places = np.insert(_numbered(arr), concrete(obj), _numbered(new, arr.numel()), axis)
    return concatenate((arr, new), None).take(as_tensor(places))


def delete(arr: Tensor, obj: Any, axis: int | None = None) -> Tensor:
    arr, axis = along(arr, axis)
    return arr.index_select(axis, as_tensor(np.delete(np.arange(arr.shape[axis]), concrete(obj))))


@view
def trim_zeros(filt: Tensor, trim: str = "fb") -> Tensor:
    if filt.ndim != 1:
        raise UnsupportedError("more than one dimension")
    places = filt.nonzero()[:, 0].tolist()
    if not places:
        return filt[:0]
    return filt[places[0] * ("f" in trim.lower()) : places[-1] + 1 if "b" in trim.lower() else None]


@view
def array_split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    cuts: Any = ints(indices_or_sections)
    return list(ary.tensor_split(cuts if np.ndim(indices_or_sections) else cuts[0], axis))


@view
def split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if not np.ndim(indices_or_sections) and ary.shape[axis] % operator.index(indices_or_sections):
        raise ValueError(f"split: {ary.shape[axis]} does not divide by {indices_or_sections}")
    return array_split(ary, indices_or_sections, axis)


@view
def hsplit(ary: Tensor, indices_or_sections: Any) -> list[Tensor]:
    return split(ary, indices_or_sections, int(ary.ndim > 1))


@view
def vsplit(ary: Tensor, indices_or_sections: Any) -> list[Tensor]:
    axis_of(ary, 1)
    return split(ary, indices_or_sections, 0)


@view
def dsplit(ary: Tensor, indices_or_sections: Any) -> list[Tensor]:
    return split(ary, indices_or_sections, axis_of(ary, 2))


@view
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(x.unbind(axis_of(x, axis)))
