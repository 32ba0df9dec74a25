"""New arrays, from data, shapes and ranges."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._entries import caller, maker, view
from opgrad.numpy._operands import (
    UnsupportedError,
    as_dtype,
    as_tensor,
    cast,
    holds_tensors,
    inexact,
    ints,
    kind,
    promoted,
    promoted_arrays,
    require,
)
from opgrad_runtime.tensor.arguments import is_foreign_array
from opgrad_runtime.tensor.tensor import Tensor


def _ordered(a: Tensor, order: Any) -> Tensor:
    require("order", order, None, "C", "F", "K", "A")
    if order == "F":
        reverse = tuple(range(a.ndim))[::-1]
        return (
            a
            if a.permute(reverse).is_contiguous()
            else a.permute(reverse).contiguous().permute(reverse)
        )
    return a.contiguous() if order == "C" else a


@view
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    ndmin: int = 0,
    device: Any = None,
) -> Tensor:
    source = opgrad.from_dlpack(object) if is_foreign_array(object) else object
    if type(source) is np.ndarray and source.dtype.isnative:
        as_dtype(source.dtype)
        source = opgrad.from_dlpack(source)
    made = _ordered(as_tensor(source, dtype, may_be_saved=False).to(device), order)
    if made is not source and copy is False:
        raise ValueError("array: this conversion needs a copy, but copy is False")
    if copy and (made is source or not isinstance(source, Tensor | list | tuple)):
        made = made.clone()
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


@view
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> Tensor:
    return array(a, dtype, copy=copy, order=order, device=device)


@view
def ascontiguousarray(a: Any, dtype: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@view
def asfortranarray(a: Any, dtype: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@view
def asarray_chkfinite(a: Any, dtype: Any = None) -> Tensor:
    made = asarray(a, dtype)
    if not made.isfinite().all():
        raise ValueError("asarray_chkfinite: the array holds an infinity or a NaN")
    return made


@view
def astype(x: Tensor, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    return array(x, np.dtype(dtype), copy=copy or None, device=device)


@view
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    return array(opgrad.from_dlpack(x), copy=copy, device=device)


@maker
def copy(a: Tensor, order: Any = "K") -> Tensor:
    return _ordered(a.clone(), order)


@caller
def fromiter(iter: Any, dtype: Any, count: int = -1) -> Any:
    items = [*iter] if count < 0 else [item for _, item in zip(range(count), iter, strict=False)]
    if len(items) < count:
        raise ValueError(f"fromiter: there are {len(items)} items, not {count}")
    return opgrad.numpy.array(items, dtype)


@caller
def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float) -> Any:
    return function(*opgrad.numpy.indices(shape, dtype))


@maker
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Tensor:
    if any(length < 0 for length in ints(shape)):
        raise ValueError(f"full: a length of {ints(shape)} is negative")
    value = as_tensor(fill_value, dtype).to(device)
    return _ordered(value.expand(ints(shape)).clone(), order)


@maker
def zeros(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Tensor:
    return _ordered(opgrad.zeros(ints(shape), dtype=as_dtype(dtype), device=device), order)


@maker
def ones(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Tensor:
    return _ordered(opgrad.ones(ints(shape), dtype=as_dtype(dtype), device=device), order)


@maker
def full_like(
    a: Tensor, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Tensor:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, device=device or a.device)


@maker
def zeros_like(a: Tensor, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Tensor:
    return full_like(a, 0, dtype, shape=shape, device=device)


@maker
def ones_like(a: Tensor, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Tensor:
    return full_like(a, 1, dtype, shape=shape, device=device)


empty, empty_like = zeros, zeros_like


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, device: Any = None
) -> Tensor:
    return opgrad.tensor(np.eye(N, M, k), as_dtype(dtype), device)


def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None
) -> Tensor:
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    given = (start, stop, 1 if step is None else step)
    if dtype is not None:
        as_dtype(dtype)
    numbers = [each.item() if isinstance(each, Tensor) else each for each in given]
    made = opgrad.tensor(np.arange(*numbers, dtype=dtype), device=device)
    if kind(made) in "fc" and holds_tensors((start, step)):
        first, stride = as_tensor(start, made.dtype), as_tensor(given[2], made.dtype)
        counts = opgrad.arange(len(made), device=device)
        return made + (first - first.detach()) + counts * (stride - stride.detach())
    return made


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    if (num := operator.index(num)) < 0:
        raise ValueError(f"linspace: `num` cannot be negative, got {num}")
    first, last = opgrad.broadcast_tensors(*map(inexact, promoted(start, stop)))
    gaps = num - 1 if endpoint else num
    step = (last - first) / gaps if gaps > 0 else last - first
    counts = opgrad.arange(num, device=first.device).to(first.dtype)
    points = counts.reshape(num, *[1] * first.ndim) * step + first
    if endpoint and num > 1:
        points = opgrad.cat([points[:-1], last[None]])
    if dtype is not None and np.dtype(dtype).kind in "ui":
        points = points.floor()
    points = cast(points.movedim(0, axis), dtype).to(device)
    return (points, step if gaps > 0 else math.nan) if retstep else points


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    if np.ndim(base):
        raise UnsupportedError("a `base` with dimensions")
    return cast(opgrad.pow(*promoted(base, linspace(start, stop, num, endpoint, axis=axis))), dtype)


def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    if not holds_tensors((start, stop)):
        raise UnsupportedError("ends that are not tensors")
    first, last = opgrad.broadcast_tensors(*map(inexact, promoted_arrays(start, stop, 1.0)[:2]))
    points = first * linspace(0, (last / first).log(), num, endpoint).exp()
    if endpoint and num > 1:
        points = opgrad.cat([points[:-1], last[None]])
    return cast(points.movedim(0, axis), dtype)


def meshgrid(*xi: Tensor, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: `indexing` must be 'xy' or 'ij', got {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grids = [
        x.reshape([x.numel() if dim == axis else 1 for dim in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    return tuple(grid if sparse else grid.expand(shape) for grid in grids)


@view
def diag(v: Tensor, k: int = 0) -> Tensor:
    return v.diagonal(k) if v.ndim == 2 else v.diag(k)


def diagflat(v: Tensor, k: int = 0) -> Tensor:
    return v.diagflat(k)


def tril(m: Tensor, k: int = 0) -> Tensor:
    return (m.expand(len(m), len(m)) if m.ndim == 1 else m).tril(k)


def triu(m: Tensor, k: int = 0) -> Tensor:
    return (m.expand(len(m), len(m)) if m.ndim == 1 else m).triu(k)
