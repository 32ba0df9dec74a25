"""Reductions and scans."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._operands import (
    Dims,
    along,
    as_tensor,
    axes_of,
    cast,
    inexact,
    kind,
    merged,
    over,
)
from opgrad_runtime.tensor.tensor import Tensor


def _masked(a: Tensor, where: Any, neutral: Any) -> Tensor:
    return (
        a if where is True else opgrad.where(as_tensor(where, bool), a, as_tensor(neutral, a.dtype))
    )


def _total_type(a: Tensor, dtype: Any) -> Any:
    return (
        {"b": np.int64, "i": np.int64, "u": np.uint64}.get(kind(a), a.dtype)
        if dtype is None
        else dtype
    )


def sum(
    a: Tensor,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    dtype = _total_type(a, dtype)
    total = cast(over(opgrad.sum, _masked(cast(a, dtype), where, 0), axis, keepdims), dtype)
    return total if initial is None else total + as_tensor(initial, dtype)


def prod(
    a: Tensor,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    dtype = _total_type(a, dtype)
    a = _masked(cast(a, dtype), where, 1)
    total = cast(over(lambda x, dims: merged(x, dims).prod(-1), a, axis, keepdims), dtype)
    return total if initial is None else total * as_tensor(initial, dtype)


def _extreme(
    function: Any, a: Tensor, axis: Any, keepdims: bool, initial: Any, where: Any
) -> Tensor:
    if initial is None:
        if where is not True or not builtins.all(a.shape[dim] for dim in axes_of(a, axis)):
            raise ValueError("the extreme of no elements, or of masked ones, needs `initial`")
        return over(function, a, axis, keepdims)

    def with_initial(x: Tensor, dims: Dims) -> Any:
        x = merged(x, dims)
        return function(
            opgrad.cat([x, as_tensor(initial, x.dtype).expand(*x.shape[:-1], 1)], -1), -1
        )

    return over(with_initial, _masked(a, where, initial), axis, keepdims)


def max(
    a: Tensor, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    return _extreme(opgrad.amax, a, axis, keepdims, initial, where)


def min(
    a: Tensor, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    return _extreme(opgrad.amin, a, axis, keepdims, initial, where)


def ptp(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


def _position(function: Any, a: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    a = a.to(opgrad.uint8) if kind(a) == "b" else a
    return _extreme(lambda x, dims: function(merged(x, dims), -1), a, axis, keepdims, None, True)


def argmax(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _position(opgrad.argmax, a, axis, keepdims)


def argmin(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _position(opgrad.argmin, a, axis, keepdims)


def all(a: Tensor, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Tensor:
    return over(opgrad.all, _masked(a.bool(), where, True), axis, keepdims)


def any(a: Tensor, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Tensor:
    return over(opgrad.any, _masked(a.bool(), where, False), axis, keepdims)


def count_nonzero(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return sum(a.bool(), axis, keepdims=keepdims)


def _count(a: Tensor, axis: Any, keepdims: bool, where: Any) -> Tensor:
    return sum(as_tensor(where, bool).expand(a.shape), axis, keepdims=keepdims)


def mean(
    a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Tensor:
    a = inexact(cast(a, dtype))
    if where is True:
        return cast(over(opgrad.mean, a, axis, keepdims), dtype)
    return cast(
        sum(a, axis, keepdims=keepdims, where=where) / _count(a, axis, keepdims, where), dtype
    )


def _spread(
    function: Callable[..., Tensor], a: Tensor, axis: Any, ddof: Any, keepdims: bool
) -> Tensor:
    return over(lambda x, dims: function(x, dims, correction=ddof), inexact(a), axis, keepdims)


def var(
    a: Tensor,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: Any = None,
) -> Tensor:
    a, ddof = inexact(cast(a, dtype)), ddof if correction is None else correction
    if where is True:
        return _spread(opgrad.var, a, axis, ddof, keepdims)
    gaps = _masked(a - mean(a, axis, keepdims=True, where=where), where, 0)
    squares = sum((gaps * gaps.conj()).real, axis, keepdims=keepdims)
    return opgrad.div(
        squares, (_count(a, axis, keepdims, where).to(squares.dtype) - ddof).clamp_min(0)
    )


def std(
    a: Tensor,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: Any = None,
) -> Tensor:
    a, ddof = cast(a, dtype), ddof if correction is None else correction
    if where is True:
        return _spread(opgrad.std, a, axis, ddof, keepdims)
    return var(a, axis, ddof=ddof, keepdims=keepdims, where=where).sqrt()


def _scan(function: Any, a: Tensor, axis: int | None, dtype: Any) -> Tensor:
    dtype = _total_type(a, dtype)
    return cast(function(*along(opgrad.atleast_1d(cast(a, dtype)), axis)), dtype)


def cumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return _scan(opgrad.cumsum, a, axis, dtype)


def cumprod(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return _scan(opgrad.cumprod, a, axis, dtype)


def _started(x: Tensor, axis: int | None, start: int, is_wanted: bool) -> Tensor:
    if axis is None and x.ndim > 1:
        raise ValueError("an array with several dimensions needs an `axis`")
    x, axis = along(opgrad.atleast_1d(x), axis)
    first = x.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), start)
    return opgrad.cat([first, x], axis) if is_wanted else x


def cumulative_sum(
    x: Tensor, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    return cumsum(_started(x, axis, 0, include_initial), axis, dtype)


def cumulative_prod(
    x: Tensor, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    return cumprod(_started(x, axis, 1, include_initial), axis, dtype)


# These pass over NaN.


def _filled(a: Tensor, value: Any) -> Tensor:
    return _masked(a, ~a.isnan(), value) if kind(a) in "fc" else a


def nansum(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return sum(_filled(a, 0), axis, dtype, keepdims=keepdims)


def nanprod(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return prod(_filled(a, 1), axis, dtype, keepdims=keepdims)


def nancumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return cumsum(_filled(a, 0), axis, dtype)


def nancumprod(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return cumprod(_filled(a, 1), axis, dtype)


def nanmean(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return mean(a, axis, dtype, keepdims=keepdims, where=~a.isnan())


def nanvar(
    a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Tensor:
    spread = var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=~a.isnan())
    return _masked(spread, _count(a, axis, keepdims, ~a.isnan()) > ddof, math.nan)


def nanstd(
    a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Tensor:
    return nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims).sqrt()


def nanmax(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    largest = max(_filled(a, -math.inf), axis, keepdims=keepdims)
    return (
        _masked(largest, any(~a.isnan(), axis, keepdims=keepdims), math.nan)
        if kind(a) == "f"
        else largest
    )


def nanmin(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return (
        -nanmax(-a, axis, keepdims=keepdims) if kind(a) == "f" else min(a, axis, keepdims=keepdims)
    )


def nanargmax(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    if all(a.isnan(), axis).any():
        raise ValueError("a slice holds nothing but NaN, so it has no extreme")
    return argmax(_filled(a, -math.inf), axis, keepdims=keepdims)


def nanargmin(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return (
        nanargmax(-a, axis, keepdims=keepdims)
        if kind(a) == "f"
        else argmin(a, axis, keepdims=keepdims)
    )
