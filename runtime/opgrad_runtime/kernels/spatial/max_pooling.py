"""Reading and adding at positions along the last dimension, which channels may share."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous
from opgrad_runtime.kernels.indexing import gathering
from opgrad_runtime.kernels.indexing.gathering_loops import bounds_checked, within_bounds


def pick(xp: Any, input: Any, positions: Any) -> Any:
    positions = xp.broadcast_to(positions, (*input.shape[:-1], positions.shape[-1]))
    out = _row_by_row(_pick, input, positions, positions.shape[-1])
    return gathering.pick(xp, input, input.ndim - 1, positions, "indices") if out is None else out


def unpick(xp: Any, input: Any, positions: Any, length: int) -> Any:
    """The transpose of `pick`."""
    positions = xp.broadcast_to(positions, input.shape)
    out = _row_by_row(_unpick, input, positions, length)
    if out is not None:
        return out
    totals = xp.zeros((*input.shape[:-1], length), input.dtype)
    return gathering.scatter(xp, totals, -1, positions, input, "add")


def _row_by_row(loop: Any, input: Any, positions: Any, length: int) -> Any:
    """The loop's result, or None if it does not apply or meets a position out of range.

    Pooling hands its positions to the caller, who can change them unseen through NumPy.
    """
    if not (fast.worthwhile(positions.size, input) and input.size and length):
        return None
    out, repeats = fast.empty((*input.shape[:-1], length), input.dtype), 1
    work = positions.size + out.size
    if positions.ndim > 1 and not positions.strides[-2]:
        positions, repeats = positions[..., 0, :], positions.shape[-2]
    arrays = [contiguous(each).reshape(-1, each.shape[-1]) for each in (input, positions, out)]
    return out if within_bounds(loop, len(arrays[0]), *arrays, repeats, work=work) else None


@fast.loop
def _pick(start: int, stop: int, rows: Any, positions: Any, out: Any, repeats: int) -> None:
    for row in range(start, stop):
        source, places, picked = rows[row], positions[row // repeats], out[row]
        for i in range(len(places)):
            place = bounds_checked(places[i], len(source))
            picked[i] = source[place]


@fast.loop
def _unpick(start: int, stop: int, rows: Any, positions: Any, out: Any, repeats: int) -> None:
    for row in range(start, stop):
        source, places, total = rows[row], positions[row // repeats], out[row]
        for i in range(len(total)):
            total[i] = 0
        for i in range(len(places)):
            place = bounds_checked(places[i], len(total))
            total[place] += source[i]


def best_taps(xp: Any, rows: Any, corners: Any, taps: tuple[int, ...]) -> Any:
    """Of each corner plus each tap, all in range, the first maximum or else the last NaN."""
    if fast.worthwhile(corners.size * len(taps), rows):
        out = fast.empty(corners.shape, np.int64)
        arrays = [contiguous(each).reshape(-1, each.shape[-1]) for each in (rows, corners, out)]
        job = *arrays, np.array(taps, np.int64)
        fast.split(_best_taps, len(arrays[0]), *job, work=corners.size * len(taps))
        return out
    best = corners + taps[0]
    top = pick(xp, rows, best)
    for tap in taps[1:]:
        places = corners + tap
        values = pick(xp, rows, places)
        wins = (values > top) | (values != values)
        best, top = xp.where(wins, places, best), xp.where(wins, values, top)
    return best


@fast.loop
def _best_taps(start: int, stop: int, rows: Any, corners: Any, out: Any, taps: Any) -> None:
    for row in range(start, stop):
        source, firsts, chosen = rows[row], corners[row], out[row]
        for i in range(len(firsts)):
            best = firsts[i] + taps[0]
            top = source[best]
            for tap in range(1, len(taps)):
                value = source[firsts[i] + taps[tap]]
                wins = (value > top) | (value != value)
                best, top = firsts[i] + taps[tap] if wins else best, value if wins else top
            chosen[i] = best
