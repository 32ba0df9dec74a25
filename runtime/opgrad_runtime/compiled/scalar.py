"""Elementary functions for compiled loops, which unlike libm's let them vectorise.

Each takes a float32 or a float64 and gives the same, with IEEE's results for zeros, subnormals,
infinities and NaN. docs/compiled-kernels.md lists their errors. They cannot be called from Python.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

__all__ = [
    "cos", "erf", "erfc", "exp", "exp2", "expm1", "fmod", "gaussian", "hypot", "log", "log1p",
    "nextafter", "sigmoid", "sin", "tanh",
]  # fmt: skip

LARGEST_ANGLE = 2.0**26  # beyond it, `sin` and `cos` give NaN
LARGEST_QUOTIENT = 2.0**21  # for `fmod`

# Chebyshev interpolants, lowest power first, for float32 and for float64.
# (exp(r) - 1 - r) / r**2 in r, for |r| <= log(2) / 2
_EXP = (
    (
        0.5, 0.166665734, 0.0416665501, 0.00836377387, 0.00139269266,
    ),
    (
        0.5, 0.1666666666666667, 0.04166666666666667,
        0.008333333333325544, 0.0013888888888883327, 0.00019841269876864356,
        2.4801587327007187e-05, 2.755725283351691e-06, 2.75572718102198e-07,
        2.5106274733573296e-08, 2.0915442297780116e-09,
    ),
)  # fmt: skip
# (2 atanh(s) - 2 s) / s**3 in s**2, for |s| <= 3 - sqrt(8)
_LOG = (
    (
        0.666666852, 0.399887318, 0.295821589,
    ),
    (
        0.666666666666667, 0.3999999999989819, 0.28571428626570206,
        0.2222221103781659, 0.18182896183483085, 0.15331487235865734,
        0.14619343453512615,
    ),
)  # fmt: skip
# erf(x) / x - 1 in x**2, for |x| <= 1
_ERF = (
    (
        0.128379166, -0.376126267, 0.112835947, -0.026854212, 0.00518908742,
        -0.000801686429, 7.87587506e-05,
    ),
    (
        0.1283791670955126, -0.3761263890318375, 0.11283791670954879,
        -0.026866170645076792, 0.0052239776248180145, -0.000854832698083379,
        0.0001205533111164271, -1.4925595266831182e-05, 1.6461000484121368e-06,
        -1.6350312701054695e-07, 1.4659775274047436e-08, -1.1372848856791674e-09,
        5.957176147748911e-11,
    ),
)  # fmt: skip
# From 0 until erfc(x) underflows. For float32, exp(x**2) erfc(x) as a ratio of polynomials in x.
_ERFC_ABOVE = (1.875, 2.32064939, 1.36989641, 0.428719491, 0.0611938052)
_ERFC_BELOW = (1.875, 4.43636084, 4.50078154, 2.48150945, 0.759934068, 0.108461931)
# For float64, (x + 2) exp(x**2) erfc(x) in (x - 2) / (x + 2).
_ERFC = (
    1.021582705242023, -0.6871606844138141, 0.27947209255606137,
    -0.03644223150649098, -0.021510661889750017, 0.006479185054863281,
    0.0030906120620545646, -0.0008372958643663605, -0.0006630734969874115,
    3.4369734376003106e-05, 0.00014447035869521416, 3.4157867089718384e-05,
    -2.169281701637969e-05, -1.6151384820665932e-05, -1.1411910828087126e-06,
    3.7116890782481675e-06, 2.0456231192131716e-06, -9.624265770982965e-08,
    -6.485227770891389e-07, -2.364639491491267e-07, 8.239934892330874e-08,
    6.826588462165647e-08, 1.4628668038663958e-09, -4.948637710835258e-09,
)  # fmt: skip

# log(2) in two parts, the first so short that its product with an exponent is exact.
_LOG_2 = (0.693359375, -2.1219444005469057e-4), (0.6931471803691238, 1.9082149292705877e-10)
# Likewise pi / 2, for float64 and up to LARGEST_ANGLE.
_RIGHT_ANGLE = (
    1.5707963109016418,
    1.5893254712295857e-08,
    6.123233932053594e-17,
    6.36831716351095e-25,
)
# Taylor series in r**2, of (sin(r) - r) / r**3 and (cos(r) - 1) / r**2.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(1, 9))
_FRACTION_BITS = 23, 52
_EXPONENT_BIAS = 127, 1023


def exp(x: Any) -> Any:
    # Some processors underflow slowly, and masks make -inf common: it never enters the sums.
    vanishes = x < x.by_width(-104, -746)
    bounded = _at_most(x, x.by_width(89, 710)).replaced(vanishes, 0)
    twice_biased, rest = _reduce(bounded, 2 * x.by_width(*_EXPONENT_BIAS))
    half = twice_biased >> 1  # two steps reach the subnormals and infinity
    result = _exp_near_zero(rest) * _as_exponent(half) * _as_exponent(twice_biased - half)
    return result.replaced(vanishes, 0)


def exp2(x: Any) -> Any:
    vanishes = x < x.by_width(-151, -1076)
    bounded = _at_most(x, x.by_width(129, 1025)).replaced(vanishes, 0)
    whole, twice_biased = _round(bounded, 2 * x.by_width(*_EXPONENT_BIAS))
    half, near_one = twice_biased >> 1, _exp_near_zero((bounded - whole) * math.log(2))
    return (near_one * _as_exponent(half) * _as_exponent(twice_biased - half)).replaced(vanishes, 0)


def expm1(x: Any) -> Any:
    bounded = _at_most(x, x.by_width(89, 710)).replaced(x < -40, -40)
    biased, rest = _reduce(bounded, x.by_width(*_EXPONENT_BIAS) - 1)
    half = _as_exponent(biased)  # the whole power may overflow where the result does not
    return (2 * (half * _expm1_near_zero(rest) + (half - 0.5))).replaced(abs(x) < 1e-20, x)


def log(x: Any) -> Any:
    subnormal = x < x.by_width(2.0**-126, 2.0**-1022)
    exponent, fraction = _split(x.replaced(subnormal, x * 2.0**54))
    return _with_log_edges(x, _log(exponent.replaced(subnormal, exponent - 54), fraction))


def log1p(x: Any) -> Any:
    total = 1 + x
    lost = (x - (total - 1)) / total  # what rounding the sum takes from its logarithm
    return _with_log_edges(total, _log(*_split(total), lost)).replaced(abs(x) < 1e-20, x)


def tanh(x: Any) -> Any:
    biased, rest = _reduce(2 * _at_most(abs(x), 20), x.by_width(*_EXPONENT_BIAS))
    power = _as_exponent(biased)
    grown = power * _expm1_near_zero(rest) + (power - 1)
    return (grown / (grown + 2)).with_sign_of(x)


def sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return small.replaced(x > 0, 1) / (1 + small)


def erf(x: Any) -> Any:
    size = abs(x)
    near_zero = size * _polynomial(size * size, _ERF) + size
    far = _at_most(size, x.by_width(4, 6))  # from here on it rounds to 1
    biased, rest = _reduce(-far * far, x.by_width(*_EXPONENT_BIAS))
    tail = _exp_near_zero(rest) * _as_exponent(biased) * _scaled_erfc(far)
    return (1 - tail).replaced(size < 1, near_zero).with_sign_of(x)


def erfc(x: Any) -> Any:
    size, boosted, factor = _boosted_gaussian(x)
    tail = boosted * _scaled_erfc(size, factor)
    return tail.replaced(x < 0, 2 - tail)


def gaussian(x: Any) -> Any:
    """exp(-x**2), which beside `erfc(x)` costs one product, since LLVM merges the rest."""
    _, boosted, factor = _boosted_gaussian(x)
    return boosted * factor


def hypot(x: Any, y: Any) -> Any:
    x, y, reach = abs(x), abs(y), x.by_width(40, 400)
    larger, step = x.replaced(y > x, y), 2.0 ** x.by_width(90, 700)
    is_huge, is_tiny = larger > 2.0**reach, larger < 2.0**-reach
    scale = x.like(1).replaced(is_huge, 1 / step).replaced(is_tiny, step)
    undo = x.like(1).replaced(is_huge, step).replaced(is_tiny, 1 / step)
    long, short = larger * scale, y.replaced(y > x, x) * scale
    length = long.fused(long, short * short).sqrt() * undo
    return length.replaced(x.equals(math.inf) | y.equals(math.inf), math.inf)


def fmod(x: Any, y: Any) -> Any:
    """Exact while the quotient is at most LARGEST_QUOTIENT, and meaningless beyond."""
    size, unit = abs(x), abs(y)
    whole, _ = _round(size / unit, 0)
    rest = whole.fused(-unit, size)
    return abs(rest.replaced(rest < 0, rest + unit).replaced(size < unit, size)).with_sign_of(x)


def nextafter(x: Any, y: Any) -> Any:
    outwards = ((x < y) & (x > 0)) | ((x > y) & (x < 0))
    moved = (x.bits() - 1).replaced(outwards, x.bits() + 1).as_float()
    moved = moved.replaced(x.equals(0), x.like(x.by_width(2.0**-149, 2.0**-1074)).with_sign_of(y))
    return (x + y).replaced((x < y) | (x > y), moved).replaced(x.equals(y), y)


def sin(x: Any) -> Any:
    return _sine(x, 0).replaced(abs(x) < 1e-20, x)


def cos(x: Any) -> Any:
    return _sine(x, 1)


def _sine(x: Any, right_angles: int) -> Any:
    """The sine of x plus so many right angles."""
    rest, shift = x.as_wide_as(64), 1.5 * 2.0**52
    shifted = rest * (2 / math.pi) + shift
    for part in _RIGHT_ANGLE:
        rest = rest - (shifted - shift) * part
    rest, quadrant = rest.as_wide_as(x.width), shifted.bits().as_wide_as(x.width) + right_angles
    square = rest * rest
    sine = rest * square * _polynomial(square, (_SINE[:4], _SINE)) + rest
    cosine = square * _polynomial(square, (_COSINE[:5], _COSINE)) + 1
    size = cosine.replaced((quadrant & 1).equals(0), sine)
    return size.replaced((quadrant & 2) > 0, -size).replaced(abs(x) > LARGEST_ANGLE, math.nan)


def _at_most(x: Any, limit: float) -> Any:
    return x.replaced(x > limit, limit)


def _polynomial(x: Any, tables: tuple[tuple[float, ...], ...]) -> Any:
    return _horner(x, x.by_width(*tables))


def _horner(x: Any, coefficients: Sequence[float]) -> Any:
    *lower, total = coefficients
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def _round(x: Any, offset: int) -> tuple[Any, Any]:
    """The nearest whole number, and an integer whose low bits hold that plus `offset`."""
    shift = 1.5 * 2.0 ** x.by_width(*_FRACTION_BITS) + offset
    shifted = x + shift
    return shifted - shift, shifted.bits()


def _as_exponent(biased: Any) -> Any:
    return (biased << biased.by_width(*_FRACTION_BITS)).as_float()


def _reduce(x: Any, offset: int) -> tuple[Any, Any]:
    """For x = n log(2) + r: an integer whose low bits hold n + offset, and the small r."""
    whole, biased = _round(x * math.log2(math.e), offset)
    high, low = x.by_width(*_LOG_2)
    return biased, x - whole * high - whole * low


def _exp_near_zero(r: Any) -> Any:
    return (_polynomial(r, _EXP) * r + 1) * r + 1


def _expm1_near_zero(r: Any) -> Any:
    return r * r * _polynomial(r, _EXP) + r


def _split(x: Any) -> tuple[Any, Any]:
    """A whole n and a small f such that x = 2**n (1 + f), for a positive normal x."""
    bits = x.by_width(*_FRACTION_BITS)
    exponent = (x.bits() - x.like(math.sqrt(0.5)).bits()) >> bits
    return exponent.to_float(), (x.bits() - (exponent << bits)).as_float() - 1


def _log(exponent: Any, fraction: Any, correction: Any = None) -> Any:
    # log(1 + f) = 2 atanh(s) for s = f / (2 + f), and 2 s = f - s f keeps the leading term exact.
    s = fraction / (2 + fraction)
    high, low = s.by_width(*_LOG_2)
    small = exponent * low if correction is None else exponent * low + correction
    return exponent * high + (
        fraction + (s * (s * s * _polynomial(s * s, _LOG) - fraction) + small)
    )


def _with_log_edges(x: Any, logarithm: Any) -> Any:
    edge = x.replaced(x < 0, math.nan).replaced(x.equals(0), -math.inf)
    return edge.replaced((x > 0) & (x < math.inf), logarithm)


def _boosted_gaussian(x: Any) -> tuple[Any, Any, float]:
    """|x| up to where exp(-x**2) vanishes, and that as a product whose first factor is normal."""
    size, boost = _at_most(abs(x), x.by_width(10.25, 27.5)), x.by_width(32, 128)
    whole, biased = _round(size * size * -math.log2(math.e), x.by_width(*_EXPONENT_BIAS) + boost)
    high, low = x.by_width(*_LOG_2)
    rest = size.fused(-size, whole * -high) - whole * low  # the square is never rounded
    return size, _exp_near_zero(rest) * _as_exponent(biased), 2.0**-boost


def _scaled_erfc(x: Any, factor: float = 1) -> Any:
    """factor exp(x**2) erfc(x)"""
    if x.width == 32:
        return _horner(x, [factor * each for each in _ERFC_ABOVE]) / _horner(x, _ERFC_BELOW)
    inverse = 1 / (x + 2)
    return inverse * _horner((x - 2) * inverse, [factor * each for each in _ERFC])
