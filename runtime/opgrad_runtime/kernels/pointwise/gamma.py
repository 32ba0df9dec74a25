"""Relatives of the gamma function that SciPy lacks, or has only slowly."""

from typing import Any

import numpy as np
from scipy import special

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)

# A double-exponential rule for integrals from 0 to infinity, in blocks that bound the memory.
_STEP = 1 / 12
_GRID = np.arange(-4 * 12, 22 * 12).reshape(13, -1) * _STEP
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _NODES * (1 + np.exp(-_GRID)) * _STEP


def lgamma(x: Any) -> Any:
    return np.where(x == -np.inf, np.inf, special.gammaln(x))  # SciPy's is -inf there, unlike C's


def polygamma(n: int, x: Any) -> Any:
    if n == 0:
        return special.digamma(x)
    wide = np.asarray(x, np.float64)
    if n == 1:
        return _trigamma(wide).astype(x.dtype)
    return ((-1) ** (n + 1) * special.gamma(n + 1) * special.zeta(n + 1, wide)).astype(x.dtype)


def _trigamma(x: Any) -> Any:
    """Reflected to the right of 1/2, then stepped up to where the asymptotic series is exact."""
    is_left = x < 0.5
    right = np.where(is_left, 1 - x, x)
    inverse = 1 / (right + 12)
    total = inverse * (1 + inverse * (0.5 + inverse * np.polyval(_BERNOULLI[::-1], inverse**2)))
    for step in reversed(range(12)):
        total += 1 / (right + step) ** 2
    if not is_left.any():
        return total
    return np.where(is_left, (np.pi / np.sin(np.pi * (x - np.rint(x)))) ** 2 - total, total)


def density(a: Any, x: Any) -> Any:
    """x ** (a - 1) * exp(-x) / gamma(a). For large a, Stirling's series cancels the large terms."""
    dtype, a, x = x.dtype, np.asarray(a, np.float64), np.asarray(x, np.float64)
    logarithm = special.xlogy(a - 1, x) - x - special.gammaln(a)
    if (a > 100).any():
        excess = (x - a) / a
        rest = (1 / 12 - (1 / 360 - 1 / (1260 * a**2)) / a**2) / a
        central = (a - 1) * np.log1p(excess) - (x - a) - np.log(2 * np.pi * a) / 2 - rest
        logarithm = np.where((a > 100) & (abs(excess) < 0.5), central, logarithm)
    return np.where(x == np.inf, 0, np.exp(logarithm)).astype(dtype)


def density_at_zero(a: Any, power: int, order: int) -> Any:
    """The limit at x = 0 of a derivative by x of the density times `power` logarithms of x."""
    terms = order + 1 - a  # the density's series starts at x ** (a - 1)
    whole = special.binom(order, terms) * (-1.0) ** terms
    limit = np.where(a == np.rint(a), whole, special.gammasgn(a - order) * np.inf)
    limit = np.where((a > 0) & (power == 0), limit, np.nan)
    return np.where(terms < 0, 0, limit).astype(a.dtype)


def tail_moment(a: Any, x: Any, power: int) -> Any:
    """The integral up to x of (log t - digamma(a)) ** power times the gamma density of shape a.

    It starts from 0 or from infinity, whichever keeps clear of the density's bulk. Either way,
    power 1 gives the derivative of the regularised incomplete gamma function by a.
    """
    dtype = x.dtype
    a, x = (np.asarray(each, np.float64)[..., None] for each in (a, x))
    outwards = np.where(x < a + 1, -1, 1)
    width = 1 / np.maximum(abs(a - x) + np.sqrt(x), 1)
    centred, total = np.log(x) - special.digamma(a), 0
    for nodes, weights in zip(_NODES, _WEIGHTS, strict=True):
        shift = outwards * width * nodes  # log(t / x)
        total += ((centred + shift) ** power * np.exp(a * shift - x * np.expm1(shift))) @ weights
    scale = -outwards * width * x * density(a, x)
    is_empty = (x == 0) | (x == np.inf)
    return np.where(is_empty[..., 0], 0, scale[..., 0] * total).astype(dtype)
