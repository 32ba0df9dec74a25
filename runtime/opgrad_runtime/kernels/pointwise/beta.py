"""Derivatives of the regularised incomplete beta function."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from opgrad_runtime.kernels.pointwise import gamma, stencils


def _density_derivative(a: Any, b: Any, x: Any, count: int) -> Any:
    """A derivative by x of x ** (a - 1) * (1 - x) ** (b - 1) / B(a, b), by Leibniz's rule."""
    n = a + b
    # Gamma densities stay accurate for large a and b, where the logarithms below cancel.
    density = gamma.density(a, n * x) * (n / gamma.density(n, n)) * gamma.density(b, n * (1 - x))
    total: Any = 0
    for left in range(count + 1):
        right = count - left
        term = density / x**left / (1 - x) ** right
        logarithm = special.xlogy(a - 1 - left, x) + special.xlog1py(b - 1 - right, -x)
        is_normal = np.isfinite(term) & (density > 1e-290)
        term = np.where(is_normal, term, np.exp(logarithm - special.betaln(a, b)))
        weight = math.comb(count, left) * math.prod(a - 1 - k for k in range(left))
        weight = weight * math.prod(k + 1 - b for k in range(right))
        total = total + np.where(weight == 0, 0, weight * term)
    return total


def _rate(a: Any, b: Any, log_x: Any) -> Any:
    """A bound on how fast the function changes with a. The last term keeps the nodes positive."""
    drift = np.where(np.isinf(log_x), 0, log_x) - special.digamma(a) + special.digamma(a + b)
    return abs(drift) + 4 * np.sqrt(b / (a + b) / a) + 10 / a


def derivative(a: Any, b: Any, x: Any, by_a: int, by_b: int, by_x: int) -> Any:
    dtype = x.dtype
    a, b, x = np.broadcast_arrays(*(np.asarray(each, np.float64) for each in (a, b, x)))
    # The smaller tail has the same derivatives up to a sign, and keeps their digits.
    is_upper = np.asarray(not by_x and special.betainc(a, b, x) > 0.5)

    def function(a: Any, b: Any) -> Any:
        if by_x:
            return _density_derivative(a, b, x, by_x - 1)
        tail = np.empty(x.shape)
        for chosen, sign, routine in (
            (is_upper, -1, special.betaincc),
            (~is_upper, 1, special.betainc),
        ):
            tail[chosen] = sign * routine(a[chosen], b[chosen], x[chosen])
        return tail

    def along_b(moved: Any) -> Any:
        return stencils.derivative(lambda b: function(moved, b), b, rate_b, by_b)

    rate_a, rate_b = _rate(a, b, np.log(x)), _rate(b, a, np.log1p(-x))
    found = stencils.derivative(along_b, a, rate_a, by_a)
    found = np.where((x == 0) & (a > by_x) | (x == 1) & (b > by_x), 0, found)
    return np.where((a > 0) & (b > 0) & (x >= 0) & (x <= 1), found, np.nan).astype(dtype)
