"""Picking elements, and writing to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import opgrad
from opgrad.numpy._entries import caller, maker, writer
from opgrad.numpy._keys import assign
from opgrad.numpy._memory import mapped, plain_value
from opgrad.numpy._operands import (
    UnsupportedError,
    along,
    as_tensor,
    axis_of,
    ints,
    kind,
    promoted,
    require,
    sliced,
)
from opgrad_runtime.tensor.tensor import Tensor


def _positions(indices: Any, length: int, mode: Any) -> Tensor:
    require("mode", mode, "raise", "wrap", "clip")
    index = as_tensor(indices)
    if kind(index) in "fc" and index.numel():
        raise TypeError(f"indices must be integers, not {index.dtype.name}")
    index = index.long()  # a mask means 0 and 1 here
    return (
        index % length
        if mode == "wrap"
        else index.clamp(0, length - 1)
        if mode == "clip"
        else index
    )


def take(a: Tensor, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Tensor:
    a, axis = along(a, axis)
    return sliced(a, axis, _positions(indices, a.shape[axis], mode))


def _key_along(shape: tuple[int, ...], indices: Tensor, axis: int) -> tuple[Tensor, ...]:
    if indices.ndim != len(shape):
        raise ValueError(f"the indices have {indices.ndim} dimensions, and the array {len(shape)}")
    grids = [*map(opgrad.tensor, np.indices(shape, sparse=True))]
    return (*grids[:axis], _positions(indices, shape[axis], "raise"), *grids[axis + 1 :])


def take_along_axis(arr: Tensor, indices: Tensor, axis: int | None = -1) -> Tensor:
    arr, axis = along(arr, axis)
    return arr[_key_along(arr.shape, indices, axis)]


def compress(condition: Tensor, a: Tensor, axis: int | None = None) -> Tensor:
    if condition.ndim != 1:
        raise ValueError("compress: `condition` must be a vector")
    return take(a, condition.nonzero()[:, 0], axis)


def extract(condition: Tensor, arr: Tensor) -> Tensor:
    return compress(condition.ravel(), arr)


def choose(a: Tensor, choices: Any, *, mode: str = "raise") -> Tensor:
    index, *options = opgrad.broadcast_tensors(a, *promoted(*choices))
    return opgrad.stack(options).gather(0, _positions(index, len(options), mode)[None])[0]


@maker
def where(condition: Tensor, x: Any = None, y: Any = None, /) -> Any:
    if (x is None) != (y is None):
        raise ValueError("where: give both `x` and `y`, or neither")
    return nonzero(condition) if x is None else opgrad.where(condition.bool(), *promoted(x, y))


@maker
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    *choices, result = promoted(*choicelist, default)
    for condition, choice in [*zip(condlist, choices, strict=True)][::-1]:
        result = opgrad.where(as_tensor(condition), choice, result)
    return result


@caller
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any) -> Any:
    xp = opgrad.numpy
    x = xp.asarray(x)
    is_one = not isinstance(condlist, list | tuple) and np.ndim(condlist) <= x.ndim
    masks = [xp.asarray(each, bool) for each in ([condlist] if is_one else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(~xp.any(masks, axis=0))
    result = xp.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        result[mask] = piece(x[mask], *args) if callable(piece) else piece
    return result


@caller
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any) -> Any:
    xp = opgrad.numpy
    rows = xp.moveaxis(arr, axis, -1)
    axis, outer = normalize_axis_index(axis, rows.ndim), rows.shape[:-1]
    results = [xp.asarray(func1d(rows[place], *args)) for place in np.ndindex(outer)]
    stacked = xp.array(results, results[0].dtype).reshape(outer + results[0].shape)
    inner = range(results[0].ndim)
    return xp.moveaxis(stacked, [len(outer) + i for i in inner], [axis + i for i in inner])


def nonzero(a: Tensor) -> tuple[Tensor, ...]:
    if not a.ndim:
        raise ValueError("nonzero: the array must have a dimension")
    return tuple(a.nonzero().unbind(1))


def flatnonzero(a: Tensor) -> Tensor:
    return a.ravel().nonzero()[:, 0]


def argwhere(a: Tensor) -> Tensor:
    return a.argwhere()


@writer
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not np.can_cast(
        opgrad.numpy.result_type(dst, opgrad.numpy.asarray(src) if np.ndim(src) else src),
        dst.dtype,
        casting,
    ):
        raise TypeError(f"copyto: the source does not fit {dst.dtype.name} by the rule {casting!r}")
    assign(dst, ..., src if where is True else opgrad.numpy.where(where, src, dst))


@writer
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    if not isinstance(a, Tensor):
        raise UnsupportedError("a NumPy array to write to")
    places = _positions(mapped(plain_value, ind), a.numel(), mode).ravel()
    values = plain_value(opgrad.numpy.resize(opgrad.numpy.asarray(v, a.dtype), len(places)))
    assign(a, ..., plain_value(a).put(places, values))


@writer
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    xp = opgrad.numpy
    assign(a, ..., xp.where(xp.reshape(mask, a.shape), xp.resize(values, a.shape), a))


@writer
def place(arr: Any, mask: Any, vals: Any) -> None:
    put(arr, opgrad.numpy.flatnonzero(mask), vals)


@writer
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    index = as_tensor(mapped(plain_value, indices))
    assign(arr, _key_along(arr.shape, index, axis_of(arr, axis)), values)


@writer
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    marks = np.zeros(a.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    put(a, np.flatnonzero(marks).tolist(), val)


def diag_indices_from(arr: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(opgrad.tensor, np.diag_indices_from(np.broadcast_to(0, arr.shape))))


def tril_indices_from(arr: Tensor, k: int = 0) -> tuple[Tensor, ...]:
    return tuple(map(opgrad.tensor, np.tril_indices_from(np.broadcast_to(0, arr.shape), k)))


def triu_indices_from(arr: Tensor, k: int = 0) -> tuple[Tensor, ...]:
    return tuple(map(opgrad.tensor, np.triu_indices_from(np.broadcast_to(0, arr.shape), k)))


def unravel_index(indices: Tensor, shape: Any) -> tuple[Tensor, ...]:
    flat = opgrad.arange(math.prod(ints(shape)), device=indices.device)
    checked = flat.index_select(0, indices.ravel()).reshape(indices.shape)
    return tuple(opgrad.unravel_index(checked, ints(shape)))
