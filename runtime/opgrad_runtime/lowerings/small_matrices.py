"""Kernels in the loop language, for `linalg` to inline. Each overwrites its arguments.

A singular or non-finite matrix raises, which leaves the call to LAPACK.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def _eliminate(a: Any, b: Any) -> float:
    """Gaussian elimination with row exchanges. Returns the sign of those."""
    n, sign = len(a), 1.0
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[best, k]):
                best = i
        if not 0 < abs(a[best, k]) < math.inf:
            raise ArithmeticError
        if best != k:
            sign = -sign
            for j in range(n):
                a[k, j], a[best, j] = a[best, j], a[k, j]
            for j in range(b.shape[1]):
                b[k, j], b[best, j] = b[best, j], b[k, j]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            for j in range(b.shape[1]):
                b[i, j] -= factor * b[k, j]
    return sign


def substitute(a: Any, b: Any, upper: bool, unit: bool) -> None:
    n = len(a)
    for step in range(n):
        k = n - 1 - step if upper else step
        if not unit:
            for j in range(b.shape[1]):
                b[k, j] /= a[k, k]
        for later in range(step + 1, n):
            i = n - 1 - later if upper else later
            for j in range(b.shape[1]):
                b[i, j] -= a[i, k] * b[k, j]


def solve(a: Any, b: Any) -> None:
    _eliminate(a, b)
    substitute(a, b, True, False)


def slogdet(a: Any) -> tuple[float, float]:
    sign, total = _eliminate(a, np.zeros((len(a), 0))), 0.0
    for k in range(len(a)):
        sign = -sign if a[k, k] < 0 else sign
        total += math.log(abs(a[k, k]))
    return sign, total


def det(a: Any) -> tuple[float]:
    product = _eliminate(a, np.zeros((len(a), 0)))
    for k in range(len(a)):
        product *= a[k, k]
        if not 1e-300 < abs(product) < 1e300:
            raise ArithmeticError
    return (product,)


def cholesky(a: Any) -> None:
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= a[i, k] * a[j, k]
            if j == i and not 0 < rest < math.inf:
                raise ArithmeticError
            a[i, j] = math.sqrt(rest) if j == i else rest / a[j, j]
        for j in range(i + 1, len(a)):
            a[i, j] = 0.0
