"""Derivatives in float32 against those in float64."""

from __future__ import annotations

import numpy as np

from opgrad.testing._arrays import Array, largest
from opgrad.testing._calls import Call, Fault, is_out_of_domain
from opgrad.testing._differences import joined
from opgrad.testing._slices import Slice, slices, unless_declined

_SINGLE = np.finfo(np.float32)
_GROSS = 0.05  # the relative error that rounding does not explain
_NUDGES = 8


def check_float32(call: Call) -> None:
    """Where float32 gets the value, it must roughly get the derivatives that it can hold."""
    wide = {i: each.array for i, each in enumerate(call.inputs) if each.array.dtype == np.float64}
    narrow = {i: each.astype(np.float32) for i, each in wide.items()}
    single = call.moved(narrow, "")
    double = call.moved({i: each.astype(np.float64) for i, each in narrow.items()}, "")
    try:
        shapes = [[each.shape for each in twin.values] for twin in (single, double)]
    except Exception:  # the samples have shown whether it takes float32
        return
    if shapes[0] == shapes[1] and not call.is_random:
        for low, high in zip(slices(single), slices(double), strict=True):
            _compare(low, high)


def _compare(low: Slice, high: Slice) -> None:
    def spread(values: Array) -> Array:
        """Each magnitude, or the largest if the operator mixes its elements."""
        return np.abs(values) if high.is_elementwise else np.abs(values).max(initial=0)[None]

    value, unit = joined(high.here), max(high.units)
    lost = ~(np.abs(joined(low.here) - value) <= 1e-3 * np.abs(value) + 1e-5 * unit)
    # A formula that reads the result cannot know a slope better than the result's last digits.
    floor = 1e-4 * np.fmax(spread(value), unit) / largest(high.sizes[0])
    direction = high.direction()[0] / high.sizes[0]
    for mode in ("reverse", "forward"):
        exact = _derivative(high, mode, high.weights, direction)
        if not exact.size:
            continue
        found = _derivative(low, mode, high.weights, direction)
        gap, scale = np.abs(found - exact), spread(exact)
        wrong = ~spread(lost) & (scale < 1e-3 * _SINGLE.max) & ~(gap <= _GROSS * scale + floor)
        for _ in range(_NUDGES if wrong.any() else 0):
            # At a kink, or if ill-conditioned, rounding the inputs alone changes a derivative.
            try:
                moved = _derivative(_nudged(high), mode, high.weights, direction)
            except Exception as error:
                if not is_out_of_domain(error):
                    raise
                continue
            wrong &= np.where(np.isfinite(gap), gap, scale + floor) > 30 * spread(moved - exact)
        if wrong.any():
            at, (origin, subject) = int(np.argmax(wrong)), high.blame(mode)
            where = f" at {joined(high.point)[at]:.8g}" if high.is_elementwise else ""
            cause = f"{subject}{where} is {found[at]:.6g} in float32, and {exact[at]:.6g}"
            raise Fault(origin, f"{cause} in float64; does a step overflow or cancel?")


def _derivative(piece: Slice, mode: str, weights: list[Array], direction: Array) -> Array:
    if mode == "forward":
        along = [np.asarray(direction, piece.point[0].dtype)]
        return joined(unless_declined(piece.push, piece, along))
    piece.weights = [np.asarray(w, v.dtype) for w, v in zip(weights, piece.here, strict=True)]
    return joined(piece.first_gradients())


def _nudged(piece: Slice) -> Slice:
    """The slice with its call's inputs moved by a few of float32's roundings."""
    call = piece.call
    moves = {
        i: np.asarray(each.array * (1 + 4 * _SINGLE.eps * call.rng.normal(size=each.array.shape)))
        for i, each in enumerate(call.inputs)
        if each.array.dtype == np.float64
    }
    return Slice(call.moved(moves, ""), piece.free)
