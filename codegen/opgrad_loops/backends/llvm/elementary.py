"""Elementary functions for compiled loops, which unlike libm's let them vectorise.

Each takes a float32 or a float64 and gives the same, with IEEE's results for zeros, subnormals,
infinities and NaN. docs/compiled-kernels.md lists their errors. They cannot be called from Python.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgrad_loops.backends.llvm.coefficients import (
    ATAN,
    COSINE,
    ERF,
    ERFC,
    ERFC_ABOVE,
    ERFC_BELOW,
    EXP,
    EXPONENT_BIAS,
    FRACTION_BITS,
    LOG,
    LOG10_2,
    LOG_2,
    LOG_TAIL,
    RIGHT_ANGLE,
    SINE,
)

__all__ = [
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cos", "cosh", "erf",
    "erfc", "exp", "exp2", "expm1", "fmod", "gaussian", "hypot", "log", "log1p", "log2", "log10",
    "nextafter", "power", "sigmoid", "sin", "sinh", "tan", "tanh",
]  # fmt: skip

LIMITED = "sin", "cos", "tan", "fmod"  # to these ranges:
LARGEST_ANGLE = 2.0**26  # beyond it, the first three give NaN
LARGEST_QUOTIENT = 2.0**21  # for `fmod`


def exp(x: Any) -> Any:
    # Some processors underflow slowly, and masks make -inf common: it never enters the sums.
    vanishes = x < x.by_width(-104, -746)
    bounded = _at_most(x, x.by_width(89, 710)).replaced(vanishes, 0)
    twice_biased, rest = _reduce(bounded, 2 * x.by_width(*EXPONENT_BIAS))
    return _scaled(_exp_near_zero(rest), twice_biased).replaced(vanishes, 0)


def exp2(x: Any) -> Any:
    vanishes = x < x.by_width(-151, -1076)
    bounded = _at_most(x, x.by_width(129, 1025)).replaced(vanishes, 0)
    whole, twice_biased = _round(bounded, 2 * x.by_width(*EXPONENT_BIAS))
    near_one = _exp_near_zero((bounded - whole) * math.log(2))
    return _scaled(near_one, twice_biased).replaced(vanishes, 0)


def expm1(x: Any) -> Any:
    bounded = _at_most(x, x.by_width(89, 710)).replaced(x < -40, -40)
    biased, rest = _reduce(bounded, x.by_width(*EXPONENT_BIAS) - 1)
    half = _as_exponent(biased)  # the whole power may overflow where the result does not
    return (2 * (half * _expm1_near_zero(rest) + (half - 0.5))).replaced(abs(x) < 1e-20, x)


def log(x: Any) -> Any:
    return _with_log_edges(x, _log(*_split_any(x)))


def log2(x: Any) -> Any:
    exponent, fraction = _split_any(x)
    return _with_log_edges(x, _log_times(fraction, math.log2(math.e)) + exponent)


def log10(x: Any) -> Any:
    (exponent, fraction), (high, low) = _split_any(x), x.by_width(*LOG10_2)
    small = _log_times(fraction, math.log10(math.e)) + exponent * low
    return _with_log_edges(x, exponent * high + small)


def power(x: Any, y: Any) -> Any:
    size = abs(x)
    if x.width == 32:
        logarithm = _log(*_split(size.as_wide_as(64)))
        found = _normal_exp(_clamped(logarithm * y.as_wide_as(64), 110)).as_wide_as(32)
    else:
        found = _exp_of_product(*_long_log(size), y)
    # Where an operand is 0, infinite or NaN, only the sign of y log|x| counts.
    growth = y.replaced(size < 1, -y).replaced(size.is_nan(), size)
    limit = growth.replaced(growth > 0, math.inf).replaced(growth < 0, 0)
    found = limit.replaced((size > 0) & (size < math.inf) & (abs(y) < math.inf), found)
    found = found.replaced(size.equals(1) & abs(y).equals(math.inf), 1)
    is_fraction, half = y.floor() < y, y * 0.5
    found = found.replaced((half.floor() < half) & y.floor().equals(y), found.with_sign_of(x))
    found = found.replaced(is_fraction & (x < 0) & (size < math.inf), math.nan)
    return found.replaced(y.equals(0) | x.equals(1), 1)


def log1p(x: Any) -> Any:
    total = 1 + x
    lost = (x - (total - 1)) / total  # what rounding the sum takes from its logarithm
    return _with_log_edges(total, _log(*_split(total), lost)).replaced(abs(x) < 1e-20, x)


def sinh(x: Any) -> Any:
    quarter, rest = _quarter_power(x)
    grown = quarter * _expm1_near_zero(rest) + (quarter - 0.25)
    return (2 * grown + 0.5 * (grown / (grown + 0.25))).with_sign_of(x).replaced(abs(x) < 1e-20, x)


def cosh(x: Any) -> Any:
    quarter, rest = _quarter_power(x)
    grown = quarter * _exp_near_zero(rest)
    return 2 * grown + 0.125 / grown


def tanh(x: Any) -> Any:
    biased, rest = _reduce(2 * _at_most(abs(x), 20), x.by_width(*EXPONENT_BIAS))
    scale = _as_exponent(biased)
    grown = scale * _expm1_near_zero(rest) + (scale - 1)
    return (grown / (grown + 2)).with_sign_of(x)


def arcsinh(x: Any) -> Any:
    size = abs(x)
    excess = size + size * size / (1 + (1 + size * size).sqrt())
    return _log1p_or_of_twice(excess, size).with_sign_of(x)


def arccosh(x: Any) -> Any:
    above = x - 1
    return _log1p_or_of_twice(above + (above * (x + 1)).sqrt(), x).replaced(x < 1, math.nan)


def arctanh(x: Any) -> Any:
    return (0.5 * log1p(2 * abs(x) / (1 - abs(x)))).with_sign_of(x)


def _log1p_or_of_twice(excess: Any, size: Any) -> Any:
    """log1p(excess), or log(2 size) where that is the same and `excess` may have overflowed."""
    is_huge = size > 2.0**60
    found = log1p(excess.replaced(is_huge, size))
    return found.replaced(is_huge, found + math.log(2))


def sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return small.replaced(x > 0, 1) / (1 + small)


def erf(x: Any) -> Any:
    size = abs(x)
    near_zero = size * _polynomial(size * size, ERF) + size
    far = _at_most(size, x.by_width(4, 6))  # from here on it rounds to 1
    tail = _normal_exp(-far * far) * _scaled_erfc(far)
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


def tan(x: Any) -> Any:
    sine, cosine, quadrant = _in_quadrant(x)
    is_even = (quadrant & 1).equals(0)
    ratio = (-cosine).replaced(is_even, sine) / sine.replaced(is_even, cosine)
    return ratio.replaced(abs(x) < 1e-20, x).replaced(abs(x) > LARGEST_ANGLE, math.nan)


def arcsin(x: Any) -> Any:
    return _acute_angle(abs(x), x.fused(-x, x.like(1)).sqrt()).with_sign_of(x)


def arccos(x: Any) -> Any:
    return arctan2(x.fused(-x, x.like(1)).sqrt(), x)


def arctan(x: Any) -> Any:
    return _acute_angle(abs(x), x.like(1)).with_sign_of(x)


def arctan2(y: Any, x: Any) -> Any:
    angle = _acute_angle(abs(y), abs(x))
    return angle.replaced(x.bits() < 0, math.pi - angle).with_sign_of(y)


def _acute_angle(rise: Any, run: Any) -> Any:
    is_steep = rise > run
    slope = rise.replaced(is_steep, run) / run.replaced(is_steep, rise)
    slope = slope.replaced(rise.equals(run), run.replaced(run > 0, 1))  # as for 0 / 0
    angle = slope * (slope * slope) * _polynomial(slope * slope, ATAN) + slope
    return angle.replaced(is_steep, math.pi / 2 - angle)


def _sine(x: Any, right_angles: int) -> Any:
    """The sine of x plus so many right angles."""
    sine, cosine, quadrant = _in_quadrant(x)
    quadrant += right_angles
    size = cosine.replaced((quadrant & 1).equals(0), sine)
    return size.replaced((quadrant & 2) > 0, -size).replaced(abs(x) > LARGEST_ANGLE, math.nan)


def _in_quadrant(x: Any) -> tuple[Any, Any, Any]:
    """For x = n pi / 2 + r: the sine and cosine of the small r, and n in an integer's low bits."""
    rest, shift = x.as_wide_as(64), 1.5 * 2.0**52
    shifted = rest * (2 / math.pi) + shift
    for part in RIGHT_ANGLE:
        rest = rest - (shifted - shift) * part
    rest = rest.as_wide_as(x.width)
    square = rest * rest
    sine = rest * square * _polynomial(square, (SINE[:4], SINE)) + rest
    cosine = square * _polynomial(square, (COSINE[:5], COSINE)) + 1
    return sine, cosine, shifted.bits().as_wide_as(x.width)


def _at_most(x: Any, limit: float) -> Any:
    return x.replaced(x > limit, limit)


def _clamped(x: Any, limit: float) -> Any:
    return _at_most(x, limit).replaced(x < -limit, -limit)


def _polynomial(x: Any, tables: tuple[tuple[float, ...], ...]) -> Any:
    return _horner(x, x.by_width(*tables))


def _horner(x: Any, coefficients: Sequence[float]) -> Any:
    *lower, total = coefficients
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def _round(x: Any, offset: int) -> tuple[Any, Any]:
    """The nearest whole number, and an integer whose low bits hold that plus `offset`."""
    shift = 1.5 * 2.0 ** x.by_width(*FRACTION_BITS) + offset
    shifted = x + shift
    return shifted - shift, shifted.bits()


def _as_exponent(biased: Any) -> Any:
    return (biased << biased.by_width(*FRACTION_BITS)).as_float()


def _scaled(x: Any, twice_biased: Any) -> Any:
    """x times a power of 2, in two steps that reach the subnormals and infinity."""
    half = twice_biased >> 1
    return x * _as_exponent(half) * _as_exponent(twice_biased - half)


def _quarter_power(x: Any) -> tuple[Any, Any]:
    """For |x| = n log(2) + r: 2**n / 4, which is finite as long as cosh(x) is, and the small r."""
    biased, rest = _reduce(
        _at_most(abs(x), x.by_width(89.5, 710.6)), x.by_width(*EXPONENT_BIAS) - 2
    )
    return _as_exponent(biased), rest


def _reduce(x: Any, offset: int) -> tuple[Any, Any]:
    """For x = n log(2) + r: an integer whose low bits hold n + offset, and the small r."""
    whole, biased = _round(x * math.log2(math.e), offset)
    high, low = x.by_width(*LOG_2)
    return biased, x - whole * high - whole * low


def _exp_near_zero(r: Any) -> Any:
    return (_polynomial(r, EXP) * r + 1) * r + 1


def _expm1_near_zero(r: Any) -> Any:
    return r * r * _polynomial(r, EXP) + r


def _normal_exp(x: Any) -> Any:
    """exp(x), where that neither overflows nor is subnormal."""
    biased, rest = _reduce(x, x.by_width(*EXPONENT_BIAS))
    return _exp_near_zero(rest) * _as_exponent(biased)


def _exp_of_product(high: Any, low: Any, y: Any) -> Any:
    """exp((high + low) y) in float64, so near that an exact power comes out exact."""
    product, lost = _exact_product(high, y)
    lost = (lost + low * y).replaced(abs(product) > 750, 0)
    product = _clamped(product, 750)
    whole, twice_biased = _round(product * math.log2(math.e), 2 * EXPONENT_BIAS[1])
    rest, lost = _exact_sum(product - whole * LOG_2[1][0], lost - whole * LOG_2[1][1])
    leading, dropped = _exact_sum(y.like(1), rest)
    small = rest * rest * _polynomial(rest, EXP) + (dropped + lost * leading)
    return _scaled(leading + small, twice_biased)


def _exact_product(x: Any, y: Any) -> tuple[Any, Any]:
    """The rounded product, which no later sum can fuse with, and what rounding took."""
    product = x.fused(y, x.like(0))
    return product, x.fused(y, -product)


def _exact_sum(large: Any, small: Any) -> tuple[Any, Any]:
    total = large + small
    return total, small - (total - large)


def _split_any(x: Any) -> tuple[Any, Any]:
    """`_split`, for subnormals too."""
    subnormal = x < x.by_width(2.0**-126, 2.0**-1022)
    exponent, fraction = _split(x.replaced(subnormal, x * 2.0**54))
    return exponent.replaced(subnormal, exponent - 54), fraction


def _split(x: Any) -> tuple[Any, Any]:
    """A whole n and a small f such that x = 2**n (1 + f), for a positive normal x."""
    bits = x.by_width(*FRACTION_BITS)
    exponent = (x.bits() - x.like(math.sqrt(0.5)).bits()) >> bits
    return exponent.to_float(), (x.bits() - (exponent << bits)).as_float() - 1


def _log(exponent: Any, fraction: Any, correction: Any = None) -> Any:
    high, low = fraction.by_width(*LOG_2)
    small = exponent * low if correction is None else exponent * low + correction
    return exponent * high + (fraction + (_log_excess(fraction) + small))


def _log_excess(fraction: Any) -> Any:
    """log(1 + f) - f. The logarithm is 2 atanh(s) for s = f / (2 + f), and 2 s = f - s f."""
    s = fraction / (2 + fraction)
    return s * (s * s * _polynomial(s * s, LOG) - fraction)


def _log_times(fraction: Any, factor: float) -> Any:
    return fraction * factor + _log_excess(fraction) * factor


def _long_log(x: Any) -> tuple[Any, Any]:
    """log(x) to 63 bits, as the sum of two float64s."""
    exponent, fraction = _split_any(x)
    inverse = 1 / (2 + fraction)
    s, _ = _exact_product(fraction, inverse)
    s_lost = s.fused(-fraction, fraction - 2 * s) * inverse
    square, square_lost = _exact_product(s, s)
    cube, cube_lost = _exact_product(square, s)
    third, third_lost = _exact_product(cube, x.like(2 / 3))
    third_lost += (cube_lost + square_lost * s) * (2 / 3) + cube * (2.0**-53 / 3)
    tail = cube * square * _horner(square, LOG_TAIL) + 2 * s_lost * (1 + square + square * square)
    series, first_lost = _exact_sum(2 * s, third)
    total, second_lost = _exact_sum(exponent * LOG_2[1][0], series)
    return _exact_sum(total, tail + third_lost + first_lost + second_lost + exponent * LOG_2[1][1])


def _with_log_edges(x: Any, logarithm: Any) -> Any:
    edge = x.replaced(x < 0, math.nan).replaced(x.equals(0), -math.inf)
    return edge.replaced((x > 0) & (x < math.inf), logarithm)


def _boosted_gaussian(x: Any) -> tuple[Any, Any, float]:
    """|x| up to where exp(-x**2) vanishes, and that as a product whose first factor is normal."""
    size, boost = _at_most(abs(x), x.by_width(10.25, 27.5)), x.by_width(32, 128)
    whole, biased = _round(size * size * -math.log2(math.e), x.by_width(*EXPONENT_BIAS) + boost)
    high, low = x.by_width(*LOG_2)
    rest = size.fused(-size, whole * -high) - whole * low  # the square is never rounded
    return size, _exp_near_zero(rest) * _as_exponent(biased), 2.0**-boost


def _scaled_erfc(x: Any, factor: float = 1) -> Any:
    """factor exp(x**2) erfc(x)"""
    if x.width == 32:
        return _horner(x, [factor * each for each in ERFC_ABOVE]) / _horner(x, ERFC_BELOW)
    inverse = 1 / (x + 2)
    return inverse * _horner((x - 2) * inverse, [factor * each for each in ERFC])
