"""Bessel functions of any real order, and their derivatives by order and argument."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from opgrad_runtime.kernels.pointwise import stencils

# The function, and the signs of the orders v - 1 and v + 1 in twice its derivative by z.
_KINDS = {
    "J": (special.jv, 1, -1),
    "Y": (special.yv, 1, -1),
    "I": (special.iv, 1, 1),
    "K": (special.kv, -1, -1),
}


def _by_argument(v: Any, z: Any, kind: str, count: int) -> Any:
    function, below, above = _KINDS[kind]
    total = 0
    for ups in range(count + 1):
        weight = math.comb(count, ups) * above**ups * below ** (count - ups) / 2**count
        term = weight * function(v + (2 * ups - count), z)
        total = total + term
    return np.where(np.isinf(term) & (v >= 0), term, total)  # the highest order overflows first


def _rate(v: Any, z: Any, kind: str) -> Any:
    """A bound on how fast the function grows or turns with its order."""
    growth = np.arcsinh((abs(v) + 8) / z + 4 / np.sqrt(z))
    if kind == "K":
        return growth
    turning = np.hypot(growth, np.pi)
    # I turns only by a term sin(pi v) K, which is below rounding where z is large.
    return np.where(z > 30 + 2 * abs(v), growth, turning) if kind == "I" else turning


def evaluate(v: Any, z: Any, kind: str, by_order: int, by_argument: int) -> Any:
    dtype, v, z = z.dtype, np.asarray(v, np.float64), np.asarray(z, np.float64)
    rate = _rate(v, z, kind) if by_order else None
    found = stencils.derivative(lambda v: _by_argument(v, z, kind, by_argument), v, rate, by_order)
    at_infinity = 0 if kind != "I" else np.nan if by_order else np.inf
    found = np.where((z == np.inf) & np.isfinite(v), at_infinity, found)
    if by_order and kind in "JI":  # the series in z starts at z ** v
        found = np.where((z == 0) & (v > by_argument), 0, found)
    return np.asarray(found, dtype)
