"""Running sums, products, extremes and linear recurrences along one dimension."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.policy import SCAN_BY_STEPS_WIDTH
from opgrad_runtime.kernels.indexing import gathering
from opgrad_runtime.kernels.reductions import scans_loops
from opgrad_runtime.kernels.shape.shapes import key_along

# Running totals get no pairwise summation, so they are kept in double precision.
_ACCUMULATORS = {"e": "float64", "f": "float64", "F": "complex128"}


def _backwards(array: Any, dim: int) -> Any:
    return array[key_along(dim, slice(None, None, -1))]


def accumulate(xp: Any, array: Any, dim: int, how: str, reverse: bool = False) -> Any:
    """The running sum (`how` is "add") or product ("multiply")."""
    dim %= array.ndim
    if fast.worthwhile(array.size, array):
        return scans_loops.accumulate(array, dim, how == "multiply", reverse)
    source = _backwards(array, dim) if reverse else array
    wide = _ACCUMULATORS.get(array.dtype.char, array.dtype)
    if math.prod(array.shape[dim + 1 :]) >= SCAN_BY_STEPS_WIDTH and array.size:
        # NumPy would walk down each column in turn, missing the cache at every step.
        result = xp.empty(array.shape, array.dtype)
        steps = xp.moveaxis(source, dim, 0)
        written = xp.moveaxis(_backwards(result, dim) if reverse else result, dim, 0)
        written[0] = total = steps[0].astype(wide)
        for step in range(1, len(steps)):
            written[step] = getattr(xp, how)(total, steps[step], total)
        return result
    result = (source.cumsum if how == "add" else source.cumprod)(dim, wide)
    if reverse:
        return _backwards(result, dim).astype(array.dtype, order="C")
    return result.astype(array.dtype, copy=False)


def recurrence(xp: Any, factors: Any, terms: Any, dim: int, reverse: bool) -> Any:
    """h[i] = factors[i] * h[i - 1] + terms[i], or its transpose, which runs from the end.

    A factor of 0 cuts the chain, even after a value that is not finite.
    """
    factors, terms = factors.swapaxes(0, dim), terms.swapaxes(0, dim)

    def solved(times: Callable[[Any, Any], Any]) -> Any:
        result = xp.array(terms, dtype=xp.result_type(factors, terms), order="K")
        links, values = (factors[:0:-1], result[::-1]) if reverse else (factors[1:], result)
        _solve(links, values, times)
        return result.swapaxes(0, dim)

    result = solved(xp.multiply)
    if xp.isnan(result).any():
        return solved(lambda a, b: xp.where((a == 0) | (b == 0), 0, a * b))
    return result


def _solve(links: Any, values: Any, times: Callable[[Any, Any], Any]) -> None:
    """In place, values[i + 1] += links[i] * values[i] in turn, by halving the problem."""
    if len(values) < 2:
        return
    values[1::2] += times(links[::2], values[:-1:2])
    _solve(times(links[2::2], links[1:-1:2]), values[1::2], times)
    values[2::2] += times(links[1::2], values[1:-1:2])


def running_extreme(xp: Any, array: Any, dim: int, largest: bool) -> tuple[Any, Any]:
    """The extreme so far, and where it last occurred. A NaN beats every number."""
    if fast.worthwhile(array.size, array):
        return scans_loops.running_extreme(array, dim % array.ndim, largest)
    extreme = (xp.maximum if largest else xp.minimum).accumulate(array, dim)
    steps = xp.arange(array.shape[dim]).reshape(-1, *[1] * (array.ndim - 1 - dim))
    places = xp.maximum.accumulate(((array == extreme) | (array != array)) * steps, dim)
    return gathering.pick(xp, array, dim, places), places


def logcumsumexp(xp: Any, array: Any, dim: int) -> Any:
    wide = array.astype(_ACCUMULATORS.get(array.dtype.char, array.dtype), copy=False)
    if array.dtype.kind != "c":
        return xp.logaddexp.accumulate(wide, dim)
    # Each prefix is scaled by its own largest magnitude, so that none overflows or vanishes.
    tops = xp.maximum.accumulate(wide.real, dim)
    shifts = xp.where(xp.isfinite(tops), tops, 0)
    factors = xp.exp(xp.minimum(xp.roll(shifts, 1, dim) - shifts, 0))
    result = xp.log(recurrence(xp, factors, xp.exp(wide - shifts), dim, False)) + shifts
    # The phase is the one nearest to that of the larger part: the new element, or the sum before.
    before = xp.roll(result, 1, dim)
    restarts = wide.real > before.real
    restarts[key_along(dim, slice(1))] = True
    turns = xp.rint((xp.where(restarts, wide, before).imag - result.imag) / math.tau)
    turns = recurrence(xp, 1.0 * ~restarts, xp.nan_to_num(turns), dim, False)
    return result + 1j * math.tau * turns
