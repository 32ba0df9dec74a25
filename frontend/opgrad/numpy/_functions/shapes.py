"""The same elements in another shape or order."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import opgrad
from opgrad.numpy._entries import maker, view
from opgrad.numpy._operands import (
    along,
    as_tensor,
    axes_of,
    axis_of,
    concrete,
    ints,
    require,
)
from opgrad_runtime.tensor.tensor import Tensor


def shape(a: Tensor) -> tuple[int, ...]:
    return tuple(a.shape)


def ndim(a: Tensor) -> int:
    return a.ndim


def size(a: Tensor, axis: Any = None) -> int:
    return math.prod(a.shape[dim] for dim in axes_of(a, axis))


@view
def reshape(a: Tensor, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    require("order", order, "C", "F")
    if order == "F":
        return transpose(reshape(transpose(a), ints(shape)[::-1], copy=copy))
    try:
        made = a.view(ints(shape)) if copy is False else a.reshape(ints(shape))
    except RuntimeError as error:
        raise ValueError(str(error)) from None
    return made.clone() if copy else made


@view
def ravel(a: Tensor, order: str = "C") -> Tensor:
    return reshape(a, a.numel(), order).contiguous()


@view
def transpose(a: Tensor, axes: Any = None) -> Tensor:
    return a.permute(axes_of(a, None)[::-1] if axes is None else ints(axes))


@view
def matrix_transpose(x: Tensor, /) -> Tensor:
    return swapaxes(x, -1, -2)


@view
def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    return a.transpose(axis_of(a, axis1), axis_of(a, axis2))


@view
def moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    return a.movedim(axes_of(a, source), axes_of(a, destination))


@view
def rollaxis(a: Tensor, axis: int, start: int = 0) -> Tensor:
    axis, start = axis_of(a, axis), start + a.ndim * (start < 0)
    return a.movedim(axis, start - (axis < start))


@view
def squeeze(a: Tensor, axis: Any = None) -> Tensor:
    if axis is None:
        return a.squeeze()
    if any(a.shape[dim] != 1 for dim in axes_of(a, axis)):
        raise ValueError(f"squeeze: axis {axis} of shape {tuple(a.shape)} does not have length 1")
    return a.reshape([n for dim, n in enumerate(a.shape) if dim not in axes_of(a, axis)])


@view
def expand_dims(a: Tensor, axis: Any) -> Tensor:
    for dim in sorted(normalize_axis_tuple(axis, a.ndim + len(ints(axis)))):
        a = a.unsqueeze(dim)
    return a


@view
def broadcast_to(array: Tensor, shape: Any) -> Tensor:
    if np.broadcast_shapes(array.shape, ints(shape)) != ints(shape):
        raise ValueError(f"broadcast_to: {tuple(array.shape)} does not broadcast to {ints(shape)}")
    return array.expand(ints(shape))


@view
def broadcast_arrays(*args: Tensor) -> tuple[Tensor, ...]:
    common = np.broadcast_shapes(*(a.shape for a in args))
    return tuple(a.expand(common) for a in args)


def _each(function: Callable[[Tensor], Tensor], arrays: tuple[Tensor, ...]) -> Any:
    return function(arrays[0]) if len(arrays) == 1 else tuple(map(function, arrays))


@view
def atleast_1d(*arys: Tensor) -> Any:
    return _each(opgrad.atleast_1d, arys)


@view
def atleast_2d(*arys: Tensor) -> Any:
    return _each(opgrad.atleast_2d, arys)


@view
def atleast_3d(*arys: Tensor) -> Any:
    return _each(opgrad.atleast_3d, arys)


@view
def flip(m: Tensor, axis: Any = None) -> Tensor:
    axes = axes_of(m, axis)
    return m[tuple(slice(None, None, -1 if dim in axes else 1) for dim in range(m.ndim))]


@view
def fliplr(m: Tensor) -> Tensor:
    return flip(m, 1)


@view
def flipud(m: Tensor) -> Tensor:
    return flip(m, 0)


@view
def rot90(m: Tensor, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    first, second = axes_of(m, axes)
    for _ in range(k % 4):
        m = flip(m, second).transpose(first, second)
    return m


@view
def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return a.diagonal(offset, axis1, axis2)


@maker
def roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    if axis is None:
        return a.roll(sum(ints(shift)))
    for steps, dim in np.broadcast(ints(shift), ints(axis)):
        a = a.roll(int(steps), axis_of(a, dim))
    return a


@maker
def tile(A: Tensor, reps: Any) -> Tensor:
    return A.tile(ints(reps))


def repeat(a: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    a, axis = along(opgrad.atleast_1d(a), axis)
    return a.index_select(axis, as_tensor(np.arange(a.shape[axis]).repeat(concrete(repeats))))


def resize(a: Tensor, new_shape: Any) -> Tensor:
    if not a.numel():
        return a.new_zeros(ints(new_shape))
    return a.take(as_tensor(np.resize(np.arange(a.numel()), ints(new_shape))))
