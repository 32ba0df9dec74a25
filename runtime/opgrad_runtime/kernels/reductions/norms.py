"""Vector norms that neither overflow nor underflow before the result does."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.arrays import sums, sums_loops
from opgrad_runtime.arrays.policy import NORM_AS_PRODUCT_ROW


def _plain(xp: Any, values: Any, order: float, dims: tuple[int, ...]) -> Any:
    if order != 2:
        return sums.total(xp, abs(values) ** order, dims, True) ** (1 / order)
    if (squares := sums_loops.total(values, dims, True, sums_loops.square)) is not None:
        return xp.sqrt(squares)
    if dims == (values.ndim - 1,) and NORM_AS_PRODUCT_ROW <= values.shape[-1] <= 2**16:
        return xp.sqrt((values.conj()[..., None, :] @ values[..., None])[..., 0].real)
    return xp.sqrt(sums.total(xp, (values * values.conj()).real, dims, True))


def vector_norm(xp: Any, values: Any, order: float, dims: tuple[int, ...], keepdim: bool) -> Any:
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
