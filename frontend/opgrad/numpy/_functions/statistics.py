"""Averages, quantiles, covariances and histograms."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._entries import maker
from opgrad.numpy._functions import creation, reductions, sorting
from opgrad.numpy._operands import (
    UnsupportedError,
    as_tensor,
    axes_of,
    cast,
    holds_tensors,
    inexact,
    kind,
    merged,
    promoted,
    refuse,
    require,
)
from opgrad_runtime.tensor.tensor import Tensor


def average(
    a: Tensor,
    axis: Any = None,
    weights: Tensor | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    axes = axes_of(a, axis)
    if weights is None:
        result = reductions.mean(a, axis, keepdims=keepdims)
        return (
            (result, result.new_full(result.shape, math.prod(a.shape[dim] for dim in axes)))
            if returned
            else result
        )
    a, weights = map(inexact, promoted(a, weights))
    if weights.shape != a.shape:
        if axis is None or weights.shape != tuple(a.shape[dim] for dim in axes):
            raise ValueError(
                f"average: weights {tuple(weights.shape)} do not fit {axis=} of {tuple(a.shape)}"
            )
        lengths = [length if dim in axes else 1 for dim, length in enumerate(a.shape)]
        weights = weights.permute(np.argsort(axes).tolist()).reshape(lengths)
    total = reductions.sum(weights, axis, keepdims=keepdims)
    refuse((total == 0).any(), "average: the weights sum to zero", ZeroDivisionError)
    result = reductions.sum(a * weights, axis, keepdims=keepdims) / total
    return (result, total.expand(result.shape)) if returned else result


def _quantiles(x: Tensor, q: Tensor, method: str, skips_nan: bool) -> Tensor:
    """Along the last dimension, which then runs over the vector `q`."""
    if not x.shape[-1]:
        return inexact(x).new_full((*x.shape[:-1], len(q)), math.nan)
    ordered, missing = x.sort(-1).values, x.isnan().sum(-1, keepdim=True)
    place = (x.shape[-1] - 1 - missing).clamp_min(0) * q.double()
    low, high, nearest = (
        ordered.gather(-1, each.long()) for each in (place.floor(), place.ceil(), place.round())
    )
    if method == "linear":
        # The upper neighbour of an exact position too, since the slope in `q` is that of its piece.
        above = opgrad.minimum(place.floor().long() + 1, (x.shape[-1] - 1 - missing).clamp_min(0))
        low, share = inexact(low), place - place.floor()
        high = inexact(ordered.gather(-1, above))
        high = opgrad.where((share == 0) & ~high.isfinite(), low, high)
        result = opgrad.lerp(low, high, share.to(low.dtype))
    elif method == "midpoint":
        result = inexact(low) / 2 + inexact(high) / 2
    else:
        result = {"lower": low, "higher": high, "nearest": nearest}[method]
    return result if skips_nan or kind(x) != "f" else opgrad.where(missing > 0, math.nan, result)


def _quantile(a: Tensor, q: Any, axis: Any, method: str, keepdims: bool, skips_nan: bool) -> Tensor:
    require("method", method, "linear", "lower", "higher", "midpoint", "nearest")
    shares, axes = as_tensor(q), axes_of(a, axis)
    if not holds_tensors(q) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
        raise ValueError("quantiles must lie between 0 and 1, and percentiles between 0 and 100")
    if method == "linear" and kind(shares) in "ui":  # only the ends, which need no arithmetic
        method = "lower"
    if method in ("linear", "midpoint"):
        a = promoted(a, q)[0] if kind(a) == "f" else a
    result = _quantiles(merged(a, axes), shares.ravel(), method, skips_nan).movedim(-1, 0)
    rest = [1 if dim in axes else n for dim, n in enumerate(a.shape) if keepdims or dim not in axes]
    return result.reshape((*shares.shape, *rest))


def _hundredths(q: Any) -> Any:
    if type(q) in (int, float):
        return q / 100
    return inexact(as_tensor(q)) / 100 if holds_tensors(q) else np.divide(q, 100)


def quantile(
    a: Tensor, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    return _quantile(a, q, axis, method, keepdims, False)


def nanquantile(
    a: Tensor, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    return _quantile(a, q, axis, method, keepdims, True)


def percentile(
    a: Tensor, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    return _quantile(a, _hundredths(q), axis, method, keepdims, False)


def nanpercentile(
    a: Tensor, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    return _quantile(a, _hundredths(q), axis, method, keepdims, True)


def median(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, "midpoint", keepdims, False)


def nanmedian(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, "midpoint", keepdims, True)


def _variables(m: Tensor, rowvar: bool) -> Tensor:
    if m.ndim > 2:
        raise ValueError(f"cov: the data has {m.ndim} dimensions, and may have two")
    return m.T if m.ndim == 2 and not rowvar else opgrad.atleast_2d(m)


@maker
def cov(
    m: Tensor,
    y: Tensor | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    *,
    dtype: Any = None,
) -> Tensor:
    data = opgrad.cat(promoted(*(_variables(each, rowvar) for each in (m, y) if each is not None)))
    data = cast(data, np.result_type(data.dtype.dtype, float) if dtype is None else dtype)
    correction = int(not bias) if ddof is None else ddof
    fweights = None if fweights is None else fweights.long()
    aweights = None if aweights is None else aweights.to(data.real.dtype)
    return opgrad.cov(data, correction=correction, fweights=fweights, aweights=aweights)


def corrcoef(
    x: Tensor, y: Tensor | None = None, rowvar: bool = True, *, dtype: Any = None
) -> Tensor:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spread = c.diagonal().real.sqrt()
    c = c / spread[:, None] / spread
    return c if c.is_complex() else c + (c.clamp(-1, 1) - c).detach()  # rounding alone is clipped


def bincount(x: Tensor, /, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    return x.bincount(None if weights is None else weights.double(), minlength)


def digitize(x: Tensor, bins: Tensor, right: bool = False) -> Tensor:
    steps = bins.double().diff()
    refuse((steps < 0).any() & (steps > 0).any(), "digitize: `bins` must be in order")
    side = "left" if right else "right"
    rising, falling = (sorting.searchsorted(each, x, side) for each in (bins, bins.flip(0)))
    return opgrad.where((bins[:1] <= bins[-1:]).all(), rising, len(bins) - falling)


def histogram(
    a: Tensor, bins: Any = 10, range: Any = None, density: Any = None, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    if isinstance(bins, str):
        raise UnsupportedError(f"bins={bins!r}")
    a = a.ravel()
    if np.ndim(bins):
        edges = as_tensor(bins)
    else:
        low, high = promoted(*(range or ((a.min(), a.max()) if len(a) else (0, 1))), inexact(a))[:2]
        margin = (low == high).to(low.dtype) / 2
        edges = creation.linspace(low - margin, high + margin, operator.index(bins) + 1)
    refuse(~(edges[:-1] <= edges[1:]).all(), "histogram: the edges must be numbers that increase")
    count = len(edges) - 1
    places = (sorting.searchsorted(edges, a, "right") - 1).clamp(0, count - 1)
    inside = (a >= edges[:1]) & (a <= edges[-1:])
    shares = inside.long() if weights is None else opgrad.where(inside, weights.ravel(), 0)
    totals = shares.new_zeros(count).index_add(0, places, shares)
    if density:
        totals = opgrad.div(*promoted(totals, edges.diff().double())) / totals.sum()
    return totals, edges
