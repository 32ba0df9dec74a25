"""The exponents and special values of large arrays."""

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import blocks, pointwise
from opgrad_runtime.arrays.policy import FLOATS, limits
from opgrad_runtime.base.scalar_functions import NUMBER, REAL, ScalarFunction


def _replaced(apply: Any, x: Any, *numbers: float) -> Any:
    nan, high, low = (apply("to_float", each) for each in numbers)
    found = apply("where", apply("equal", x, -math.inf), low, x)
    found = apply("where", apply("equal", x, math.inf), high, found)
    return apply("where", apply("isnan", x), nan, found)


_FINITE = ScalarFunction({"x": REAL, "nan": NUMBER, "high": NUMBER, "low": NUMBER}, _replaced)


def finite(x: Any, nan: float, high: float | None, low: float | None) -> Any:
    if x.size >= limits.large and x.dtype in FLOATS:
        largest = float(np.finfo(x.dtype).max)
        high, low = largest if high is None else high, -largest if low is None else low
        values = {"x": x, "nan": nan, "high": high, "low": low}
        if found := pointwise.run("nan_to_num", _FINITE, values, _FINITE.results, x.shape):
            return found[0]
    return np.nan_to_num(x, True, nan, high, low)


def times_power_of_two(x: Any, exponent: Any) -> Any:
    return blocks.apply(_scaled, x, exponent)


def _scaled(x: Any, exponent: Any) -> Any:
    """NumPy vectorises `ldexp` only with AVX-512. A power that is a float is quickly made."""
    info = np.finfo(x.dtype)
    if exponent.size and info.minexp <= exponent.min() and exponent.max() < info.maxexp:
        biased = exponent.astype(f"i{x.itemsize}") + (info.maxexp - 1)
        return x * (biased << info.nmant).view(x.dtype)
    return np.ldexp(x, exponent.clip(-4096, 4096).astype(np.int32))
