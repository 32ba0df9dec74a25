"""Polynomials, as their coefficients from the highest power down."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._functions import calculus, linalg
from opgrad.numpy._operands import (
    as_tensor,
    cast,
    inexact,
    promoted,
)
from opgrad_runtime.tensor.tensor import Tensor


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    if x.ndim != 1:
        raise ValueError(f"vander: expected a vector, got shape {tuple(x.shape)}")
    x, count = cast(x, np.promote_types(x.dtype.dtype, int)), len(x) if N is None else N
    factors = opgrad.cat([x.new_ones(len(x), 1), x[:, None].expand(len(x), max(count - 1, 0))], 1)
    powers = factors.cumprod(1)[:, :count]
    return powers if increasing else powers.flip(1)


def polyval(p: Tensor, x: Tensor) -> Tensor:
    p, x = promoted(p, x)
    return functools.reduce(lambda total, each: total * x + each, p, opgrad.zeros_like(x))


def _aligned(*polynomials: Tensor) -> list[Tensor]:
    vectors = [opgrad.atleast_1d(each) for each in promoted(*polynomials)]
    length = max(map(len, vectors))
    return [opgrad.constant_pad_nd(each, (length - len(each), 0)) for each in vectors]


def polyadd(a1: Tensor, a2: Tensor) -> Tensor:
    return opgrad.add(*_aligned(a1, a2))


def polysub(a1: Tensor, a2: Tensor) -> Tensor:
    return opgrad.sub(*_aligned(a1, a2))


def _without_leading_zeros(p: Tensor, tolerance: float = 0) -> Tensor:
    p = opgrad.atleast_1d(p)
    while len(p) > 1 and p[0].abs() <= tolerance:
        p = p[1:]
    return p


def polymul(a1: Tensor, a2: Tensor) -> Tensor:
    return calculus.convolve(_without_leading_zeros(a1), _without_leading_zeros(a2))


def polydiv(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    rest, v = (inexact(opgrad.atleast_1d(each)) for each in promoted(u, v))
    quotient = []
    while len(rest) >= len(v):
        quotient.append(rest[0] / v[0])
        rest = (rest - opgrad.constant_pad_nd(quotient[-1] * v, (0, len(rest) - len(v))))[1:]
    remainder = _without_leading_zeros(rest, 1e-8) if len(rest) else rest.new_zeros(1)
    return opgrad.stack(quotient) if quotient else rest.new_zeros(1), remainder


def polyder(p: Tensor, m: int = 1) -> Tensor:
    if m < 0:
        raise ValueError(f"polyder: the order cannot be negative, got {m}")
    for _ in range(m):
        p = opgrad.mul(*promoted(p[:-1], opgrad.arange(max(len(p) - 1, 0), 0, -1)))
    return p


def polyint(p: Tensor, m: int = 1, k: Any = None) -> Tensor:
    if m < 0:
        raise ValueError(f"polyint: the order cannot be negative, got {m}")
    constants = opgrad.atleast_1d(as_tensor(0.0 if k is None else k))
    for constant in (constants.expand(m) if len(constants) == 1 else constants)[:m]:
        terms = opgrad.div(*promoted(p, opgrad.arange(len(p), 0, -1).double()))
        p = opgrad.cat(promoted(terms, constant[None]))
    return p


def polyfit(
    x: Tensor, y: Tensor, deg: int, rcond: Any = None, *, w: Tensor | None = None
) -> Tensor:
    x, y = inexact(x), inexact(y)
    powers, targets = promoted(vander(x, deg + 1), y[:, None] if y.ndim == 1 else y)
    if w is not None:
        powers, targets = powers * w[:, None], targets * w[:, None]
    scale = opgrad.linalg.vector_norm(powers, dim=0)
    rcond = len(x) * float(np.finfo(x.dtype.dtype).eps) if rcond is None else rcond
    fitted = linalg.pinv(powers / scale, rcond) @ targets / scale[:, None]
    return fitted[:, 0] if y.ndim == 1 else fitted


def poly(seq_of_zeros: Tensor) -> Any:
    zeros = opgrad.atleast_1d(seq_of_zeros)
    zeros = linalg.eigvals(zeros) if zeros.ndim == 2 else inexact(zeros)
    result = zeros.new_ones(1)
    for zero in zeros:
        result = opgrad.constant_pad_nd(result, (0, 1)) - zero * opgrad.constant_pad_nd(
            result, (1, 0)
        )
    if zeros.is_complex():
        values = zeros.tolist()
        if np.array_equal(np.sort(values), np.sort(np.conj(values))):
            return result.real
    return result if len(zeros) else 1.0


def roots(p: Tensor) -> Tensor:
    if p.ndim != 1:
        raise ValueError(f"roots: expected a vector, got shape {tuple(p.shape)}")
    p = inexact(_without_leading_zeros(p))
    if len(p) < 2:
        return p.real.new_zeros(0)
    below = opgrad.eye(len(p) - 2, len(p) - 1, dtype=p.dtype, device=p.device)
    found = linalg.eigvals(opgrad.cat([-p[None, 1:] / p[0], below]))
    if p[-1] != 0:
        return found
    # NumPy finds the other roots without those at zero, and puts these last.
    places = list(range(len(found)))
    order = [
        places.pop(int((found[places] - root).abs().argmin()))
        for root in np.roots(p.tolist()).tolist()
    ]
    return found[order]
