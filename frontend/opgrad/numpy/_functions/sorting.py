"""Sorting, searching and sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._functions import selection
from opgrad.numpy._operands import (
    along,
    as_tensor,
    kind,
    promoted,
)
from opgrad_runtime.tensor.tensor import Tensor


def sort(a: Tensor, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    if a.is_complex():
        return selection.take_along_axis(a, argsort(a, axis), axis)
    return opgrad.sort(*along(a, axis), stable=True).values


def argsort(a: Tensor, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    a, axis = along(opgrad.atleast_1d(a), axis)
    return lexsort((a.imag, a.real), axis) if a.is_complex() else a.argsort(axis, stable=True)


def lexsort(keys: Any, axis: int = -1) -> Tensor:
    first, *others = map(as_tensor, keys)
    order = argsort(first, axis)
    for key in others:
        order = order.gather(axis, argsort(key.gather(axis, order), axis))
    return order


def partition(a: Tensor, kth: Any, axis: int | None = -1) -> Tensor:
    return sort(a, axis)


def argpartition(a: Tensor, kth: Any, axis: int | None = -1) -> Tensor:
    return argsort(a, axis)


def searchsorted(a: Tensor, v: Tensor, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    if a.ndim != 1:
        raise ValueError(f"searchsorted: the sorted array must be a vector, got {tuple(a.shape)}")
    return opgrad.searchsorted(*promoted(a if sorter is None else a[sorter.long()], v), side=side)


def _distinct(rows: Tensor, equal_nan: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Where each distinct row first comes, which of those each row is, and their counts."""
    plain = rows.detach()
    found = np.unique(
        np.array(plain.tolist(), plain.dtype.dtype).reshape(
            plain.shape[: 1 + (plain.shape[1] != 1)]
        ),
        return_index=True,
        return_inverse=True,
        return_counts=True,
        axis=0 if plain.shape[1] != 1 else None,
        equal_nan=equal_nan,
    )
    first, inverse, counts = (opgrad.tensor(each.ravel(), device=rows.device) for each in found[1:])
    return first, inverse, counts


def unique(
    ar: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    x, dim = along(ar, axis)
    rows = x.movedim(dim, 0)
    first, inverse, counts = _distinct(
        rows.reshape(len(rows), math.prod(rows.shape[1:])), equal_nan
    )
    extras = (
        [first] * return_index
        + [inverse.reshape(ar.shape if axis is None else len(rows))] * return_inverse
        + [counts] * return_counts
    )
    values = x.index_select(dim, first)
    return (values, *extras) if extras else values


_NOTHING = np.zeros(0)


def unique_all(x: Tensor) -> Any:
    return type(np.unique_all(_NOTHING))(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Tensor) -> Any:
    return type(np.unique_counts(_NOTHING))(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Tensor) -> Any:
    return type(np.unique_inverse(_NOTHING))(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Tensor) -> Any:
    return unique(x, equal_nan=False)


def isin(
    element: Tensor, test_elements: Tensor, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    x, candidates = promoted(element.detach(), test_elements.detach())
    if kind(x) in "bc":
        return (x[..., None] == candidates.ravel()).any(-1) ^ invert
    return opgrad.isin(x, candidates, invert=invert)


def union1d(ar1: Tensor, ar2: Tensor) -> Any:
    return unique(opgrad.cat(promoted(ar1.ravel(), ar2.ravel())))


def intersect1d(ar1: Tensor, ar2: Tensor) -> Any:
    values = unique(promoted(ar1, ar2)[0])
    return values[isin(values, ar2)]


def setdiff1d(ar1: Tensor, ar2: Tensor) -> Any:
    values = unique(ar1)
    return values[isin(values, ar2, invert=True)]
