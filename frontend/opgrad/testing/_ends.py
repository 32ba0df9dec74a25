"""Derivatives at an end of a domain, where central differences cannot go."""

from __future__ import annotations

import numpy as np

from opgrad.testing._calls import Call, Fault
from opgrad.testing._differences import joined
from opgrad.testing._slices import Slice, slices, unless_declined


def check_finite_derivatives(call: Call) -> None:
    """A derivative must be finite wherever the slope from inside the domain is."""
    for piece in slices(call):
        if not np.isfinite(joined(piece.here)).all():
            return
        tangents = unless_declined(piece.push, piece, piece.direction())
        for mode, found in (("reverse", piece.first_gradients()), ("forward", tangents)):
            values = joined(found)
            # Unless elements are apart, one infinite slope may rightly spread NaN to them all.
            for at in map(
                int, np.flatnonzero(~np.isfinite(values))[: 12 if piece.is_elementwise else 1]
            ):
                if _has_finite_slope(call, piece.free[0], at if piece.is_elementwise else None):
                    origin, subject = piece.blame(mode)
                    raise Fault(origin, f"{subject} is {values[at]}, but the slope is finite")


def _has_finite_slope(call: Call, position: int, element: int | None) -> bool:
    """Whether slopes settle as the step shrinks, and alike on each side that is in the domain."""
    piece, given = Slice(call, [position], element), call.inputs[position]
    low, high = call.record.declaration.domain.get(given.argument, (-np.inf, np.inf))
    line = piece.line(piece, piece.here)
    step = line.direction[0]
    inward = np.where(given.array <= low, 1, np.where(given.array >= high, -1, 0))
    step = np.where(inward, inward * np.abs(step), step)
    limits = []
    for side in (1,) if (inward * step).any() else (1, -1):
        slopes = []
        for length in (side * 1e-2, side * 1e-4, side * 1e-6):
            there = line.values_at(length, [step])
            if there is None:
                return False
            slopes.append((there - line.here) / length)
        coarse, middle, fine = slopes
        noise = 1e6 * line.error + 1e-8 * line.units
        if not (np.abs(fine - middle) <= 0.5 * np.abs(middle - coarse) + noise).all():
            return False
        limits.append((fine, 0.5 * np.abs(fine - coarse) + noise))
    (above, doubt), (below, _) = limits[0], limits[-1]
    return bool((np.abs(above - below) <= doubt).all())
