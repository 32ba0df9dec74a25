"""Differences, integrals, interpolation and convolution of sampled functions."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad.numpy._operands import (
    UnsupportedError,
    as_tensor,
    axes_of,
    axis_of,
    cast,
    inexact,
    kind,
    promoted,
)
from opgrad_runtime.tensor.tensor import Tensor


def diff(
    a: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    axis = axis_of(a, axis)
    slab = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    parts = promoted(
        *(x if x.ndim else x.expand(slab) for x in (prepend, a, append) if x is not None)
    )
    return (opgrad.cat(parts, axis) if len(parts) > 1 and n else a).diff(n, axis)


def ediff1d(ary: Tensor, to_end: Tensor | None = None, to_begin: Tensor | None = None) -> Tensor:
    parts = (to_begin, ary.ravel().diff(), to_end)
    return opgrad.cat([cast(part, ary.dtype).ravel() for part in parts if part is not None])


def gradient(f: Tensor, *varargs: Tensor, axis: Any = None, edge_order: int = 1) -> Any:
    f, axes = inexact(f), axes_of(f, axis)
    spacings: list[Any] = [cast(each, f.real.dtype) for each in varargs] or [1] * len(axes)
    if len(varargs) == 1 and not varargs[0].ndim:
        spacings *= len(axes)
    slopes = opgrad.gradient(f, spacing=spacings, dim=axes, edge_order=edge_order)
    return slopes[0] if len(axes) == 1 else tuple(slopes)


def trapezoid(y: Tensor, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    if x is not None:
        values, points = promoted(inexact(y), x)
        return opgrad.trapezoid(values, points, dim=axis)
    values, step = promoted(inexact(y), dx)
    if step.ndim:
        raise UnsupportedError("a `dx` with dimensions")
    return opgrad.trapezoid(values, dim=axis) * step


def interp(
    x: Tensor, xp: Tensor, fp: Tensor, left: Any = None, right: Any = None, period: Any = None
) -> Tensor:
    dtype = complex if fp.is_complex() else float
    left, right = (None if each is None else as_tensor(each, dtype) for each in (left, right))
    return opgrad.interp(x.double(), xp.double(), cast(fp, dtype), left, right, period)


def unwrap(
    p: Tensor, discont: Any = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    if kind(p) != "f" and isinstance(period, int):
        raise UnsupportedError("an integer `period` with integers")
    p, half = inexact(p), period / 2
    steps = p.detach().diff(1, axis, prepend=p.detach().narrow(axis, 0, 1))
    wrapped = (steps + half) % period - half
    wrapped = opgrad.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_jump = steps.abs() >= (half if discont is None else discont)
    return p + opgrad.where(is_jump | steps.isnan(), wrapped - steps, 0).cumsum(axis)


def _slid(long: Tensor, short: Tensor, mode: str) -> Tensor:
    """The products of `short` with each stretch of `long`."""
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"`mode` must be 'full', 'same' or 'valid', got {mode!r}")
    if long.ndim != 1 or short.ndim != 1 or not len(short):
        raise ValueError("both arrays must be vectors with elements")
    n = len(short)
    margins = {"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode]
    padded = opgrad.constant_pad_nd(long, margins)
    if kind(long) == "f":
        return opgrad.nn.functional.conv1d(padded[None], short[None, None])[0]
    return (padded.unfold(0, n, 1) * short).sum(-1).to(long.dtype)


def convolve(a: Tensor, v: Tensor, mode: str = "full") -> Tensor:
    long, short = sorted(map(opgrad.atleast_1d, promoted(a, v)), key=len, reverse=True)
    return _slid(long, short.flip(0), mode)


def correlate(a: Tensor, v: Tensor, mode: str = "valid") -> Tensor:
    a, v = promoted(a, v)
    return _slid(a, v.conj(), mode) if len(a) >= len(v) else _slid(v.conj(), a, mode).flip(0)
