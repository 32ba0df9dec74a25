"""Special functions of large arrays. Float32 ones are vectorised, and work in float64.

Where a function is smooth after its growth is divided out, SciPy's is interpolated on first use.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import blocks, fast
from opgrad_runtime.kernels.pointwise import bessel as plain_bessel
from opgrad_runtime.kernels.pointwise import gamma, polynomials

_DEGREE = 23
_MIDDLE = 4.0  # (x - _MIDDLE) / (x + _MIDDLE) takes the positive numbers into (-1, 1)
_LARGEST_DEPTH = 17.0  # of -log(1 - x**2), for a float32 below 1
_HALF_LOG_TAU = math.log(math.tau) / 2

# p1 = a x + b, and from there p[k + 1] = c x p[k] - (d + e k) p[k - 1].
_RECURRENCES = {
    "T": (1.0, 0.0, 2.0, 1.0, 0.0),
    "U": (2.0, 0.0, 2.0, 1.0, 0.0),
    "V": (2.0, -1.0, 2.0, 1.0, 0.0),
    "W": (2.0, 1.0, 2.0, 1.0, 0.0),
    "H": (2.0, 0.0, 2.0, 0.0, 2.0),
    "He": (1.0, 0.0, 1.0, 0.0, 1.0),
}


def erfinv(x: Any) -> Any:
    if not _is_large_single(x):
        return blocks.apply(special.erfinv, x)
    return _mapped(_erfinv, x, _erfinv_series())


def erfcx(x: Any) -> Any:
    if not _is_large_single(x):
        return blocks.apply(special.erfcx, x)
    return _mapped(_erfcx, x, _erfcx_series())


def lgamma(x: Any) -> Any:
    return _mapped(_lgamma, x) if _is_large_single(x) else blocks.apply(gamma.lgamma, x)


def polygamma(n: int, x: Any) -> Any:
    if n == 1 and _is_large_single(x):
        return _mapped(_trigamma, x)
    return blocks.apply(functools.partial(gamma.polygamma, n), x)


def bessel(x: Any, kind: str, order: int) -> Any:
    if kind in ("I", "Ie") and order <= 2 and _is_large_single(x):
        return _mapped(_bessel_i, x, _bessel_series(order), order, kind == "Ie")
    return blocks.apply(lambda block: plain_bessel.evaluate(block, kind, order), x)


def airy(x: Any, order: int) -> Any:
    return blocks.apply(lambda block: special.airy(np.minimum(block, 200))[order], x)


def polynomial(x: Any, degree: Any, kind: str, order: int) -> Any:
    x, degree = np.broadcast_arrays(x, degree)
    plain = functools.partial(polynomials.derivative, kind=kind, order=order)
    if order or kind not in _RECURRENCES or not fast.worthwhile(x.size, x, degree):
        return blocks.apply(plain, x, degree)
    out = _mapped(_recurrence, x, np.ravel(degree), _RECURRENCES[kind])
    unsettled = ~np.isfinite(out)
    if unsettled.any():
        out[unsettled] = plain(x[unsettled], degree[unsettled])
    return out


def _is_large_single(x: Any) -> bool:
    return x.dtype == np.float32 and fast.worthwhile(x.size, x)


def _mapped(loop: Any, x: Any, *args: Any) -> Any:
    out = fast.empty(x.shape, x.dtype)
    fast.split(loop, x.size, np.ravel(x), out.reshape(-1), *args, work=4 * x.size)
    return out


def _interpolant(function: Callable[[Any], Any], last: float = 1) -> tuple[float, ...]:
    """Coefficients, lowest first, of powers of (x - _MIDDLE) / (x + _MIDDLE) up to `last`."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda t: function(_MIDDLE * (1 + t) / (1 - t)), _DEGREE, (-1, last)
    )
    return tuple(map(float, series.convert(kind=np.polynomial.Polynomial).coef))


@functools.cache
def _erfinv_series() -> tuple[float, ...]:
    def ratio(depth: Any) -> Any:
        x = np.sqrt(-np.expm1(-depth))
        return special.erfcinv(np.exp(-depth) / (1 + x)) / x

    return _interpolant(ratio, (_LARGEST_DEPTH - _MIDDLE) / (_LARGEST_DEPTH + _MIDDLE))


@functools.cache
def _erfcx_series() -> tuple[float, ...]:
    return _interpolant(lambda x: special.erfcx(x) * (x + _MIDDLE))


@functools.cache
def _bessel_series(order: int) -> tuple[float, ...]:
    return _interpolant(
        lambda x: special.ive(order, x) * np.sqrt(x + _MIDDLE) * (1 + _MIDDLE / x) ** order
    )


def _four_terms(c: Any, k: int, t: float) -> Any:
    return (c[k] + c[k + 1] * t) + (c[k + 2] + c[k + 3] * t) * (t * t)


def _interpolated(c: Any, inverse: float) -> Any:
    """The interpolant at x, given 1 / (x + _MIDDLE)."""
    t = 1 - 2 * _MIDDLE * inverse
    step = (t * t) * (t * t)
    high = _four_terms(c, 12, t) + step * (_four_terms(c, 16, t) + step * _four_terms(c, 20, t))
    return _four_terms(c, 0, t) + step * (
        _four_terms(c, 4, t) + step * (_four_terms(c, 8, t) + step * high)
    )


@fast.loop(name="erfinv")
def _erfinv(start: int, stop: int, source: Any, target: Any, series: Any) -> None:
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        x = np.float64(values[i])
        depth = -elementary.log((1 - x) * (1 + x))
        ratio = _interpolated(series, 1 / (depth + _MIDDLE))
        out[i] = x * (depth if depth == np.inf else ratio)


@fast.loop(name="special.erfcx")
def _erfcx(start: int, stop: int, source: Any, target: Any, series: Any) -> None:
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        x = np.float64(values[i])
        inverse = 1 / (abs(x) + _MIDDLE)
        right = _interpolated(series, inverse) * inverse
        left = 2 * elementary.exp(x * x) - right
        out[i] = left if x < 0 else right


@fast.loop(name="modified bessel")
def _bessel_i(
    start: int, stop: int, source: Any, target: Any, series: Any, order: int, is_scaled: bool
) -> None:
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        x = np.float64(values[i])
        inverse = 1 / (abs(x) + _MIDDLE)
        rise = math.copysign(1.0, x) if inverse == 0 else x * inverse
        value = _interpolated(series, inverse) * math.sqrt(inverse)
        value *= (rise if order > 0 else 1.0) * (rise if order > 1 else 1.0)
        out[i] = value if is_scaled else value * elementary.exp(abs(x))


@fast.loop(name="lgamma")
def _lgamma(start: int, stop: int, source: Any, target: Any) -> None:
    """Reflected to the right of 0, then stepped up to where Stirling's series is exact."""
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        x = np.float64(values[i])
        right = 1 - x if x < 0 else x
        pair = right * (right + 7)  # the eight steps, multiplied from both ends
        steps = pair * (pair + 6) * (pair + 10) * (pair + 12) if right < 8 else 1.0
        far = right + 8 if right < 8 else right
        inverse = 1 / far
        s = inverse * inverse
        tail = 1 / 1680 - s * (1 / 1188 - s * (691 / 360360 - s * (1 / 156)))
        tail = inverse * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * tail)))
        stirling = (far - 0.5) * elementary.log(far) - far + _HALF_LOG_TAU + tail
        sine = abs(elementary.sin(np.pi * (x - np.rint(x)))) * (1 / np.pi)
        value = stirling - elementary.log(steps / sine if x < 0 else steps)
        value = 0.0 if (x == 1) | (x == 2) else -value if x < 0 else value
        out[i] = np.inf if abs(x) == np.inf else value


@fast.loop(name="trigamma")
def _trigamma(start: int, stop: int, source: Any, target: Any) -> None:
    """Reflected to the right of 1/2, then stepped up to where the asymptotic series is exact."""
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        x = np.float64(values[i])
        right = 1 - x if x < 0.5 else x
        inverse = 1 / (right + 6)
        s = inverse * inverse
        tail = 1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66))))
        total = inverse * (1 + inverse * (0.5 + inverse * tail))
        for step in (4.0, 2.0, 0.0):
            a, b = (right + step) * (right + step), (right + step + 1) * (right + step + 1)
            total += (a + b) / (a * b)
        cosecant = np.pi / elementary.sin(np.pi * (x - np.rint(x)))
        out[i] = 0.0 if x == np.inf else cosecant * cosecant - total if x < 0.5 else total


@fast.loop(name="polynomial")
def _recurrence(start: int, stop: int, source: Any, target: Any, degrees: Any, rule: Any) -> None:
    """NaN stands for a degree that is not finite, or so high that rounding would build up."""
    a, b, c, d, e = rule
    for i in range(start, stop):
        x, degree = np.float64(source[i]), degrees[i]
        if not abs(degree) < 32:
            target[i] = np.nan
            continue
        before, value = 1.0, a * x + b
        for k in range(1, int(degree)):
            before, value = value, c * x * value - (d + e * k) * before
        target[i] = value if degree >= 1 else 1.0 if degree > -1 else 0.0
