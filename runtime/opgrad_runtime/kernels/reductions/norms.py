"""Vector norms that neither overflow nor underflow before the result does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import sums, sums_loops
from opgrad_runtime.arrays.policy import FLOATS, NORM_AS_PRODUCT_ROW, SEQUENTIAL_TERMS

_SAFE = 1e-30  # a sum of squares from here to the reciprocal lost none that count, in float32 too


def _plain(xp: Any, values: Any, order: float, dims: tuple[int, ...]) -> Any:
    if order != 2:
        return sums.total(xp, abs(values) ** order, dims, True) ** (1 / order)
    if (squares := sums_loops.total(values, dims, True, sums_loops.square)) is not None:
        return xp.sqrt(squares)
    if dims == (values.ndim - 1,) and NORM_AS_PRODUCT_ROW <= values.shape[-1] <= 2**16:
        return xp.sqrt((values.conj()[..., None, :] @ values[..., None])[..., 0].real)
    return xp.sqrt(sums.total(xp, (values * values.conj()).real, dims, True))


def vector_norm(xp: Any, values: Any, order: float, dims: tuple[int, ...], keepdim: bool) -> Any:
    if order == 2 and xp is np and len(dims) == values.ndim and values.size <= SEQUENTIAL_TERMS:
        squares = float(np.vdot(values, values).real)
        if values.dtype in FLOATS and _SAFE < squares < 1 / _SAFE:
            return np.array(math.sqrt(squares), values.dtype, ndmin=len(dims) * keepdim)
    if order == 0:
        return (values != 0).sum(dims, keepdims=keepdim)
    if values.dtype == "float16":
        values = values.astype("float32")
    norms = _plain(xp, values, order, dims)
    if values.size:
        limits = xp.finfo(norms.dtype)
        safe = float(limits.tiny / limits.eps) ** (1 / max(abs(order), 1))
        if not (safe < float(norms.min()) and float(norms.max()) < 1 / safe):
            sizes = abs(values)
            scale = (sizes.max if order > 0 else sizes.min)(dims, keepdims=True)
            scale[(scale == 0) | ~xp.isfinite(scale)] = 1
            norms = scale * _plain(xp, sizes / scale, order, dims)
    return norms if keepdim else norms.squeeze(dims)
