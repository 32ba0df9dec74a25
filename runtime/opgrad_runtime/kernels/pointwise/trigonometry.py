"""sin(x) / x and its derivatives."""

import math
from typing import Any

from opgrad_runtime.arrays import blocks

_SERIES_TERMS = 12


def derivative(xp: Any, x: Any, order: int) -> Any:
    return blocks.apply(lambda block: _derivative(xp, block, order), x)


def _derivative(xp: Any, x: Any, order: int) -> Any:
    sine = xp.sin(x)
    value = sine / x
    if not order:
        return xp.where(x == 0, 1, xp.where(xp.isinf(x), 0, value))
    # Differentiating x * f = sin(x) k times gives x * f_k + k * f_(k-1) = sin_k(x).
    cosine = xp.cos(x)
    for k in range(1, order + 1):
        value = ((sine, cosine, -sine, -cosine)[k % 4] - k * value) / x
    # That cancels near zero, where the Taylor series is quick.
    first, square, series = (order + 1) // 2, x * x, 0
    for k in reversed(range(first, first + _SERIES_TERMS)):
        series = series * square + (-1) ** k / ((2 * k + 1) * math.factorial(2 * k - order))
    series = series * x if order % 2 else series
    return xp.where(abs(x) < 2, series, xp.where(xp.isinf(x), 0, value))
