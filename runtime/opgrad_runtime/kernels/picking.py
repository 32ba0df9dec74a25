"""Reading and adding at positions along the last dimension, which channels may share."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime import compiled
from opgrad_runtime.compiled.copies import contiguous
from opgrad_runtime.kernels import gathering
from opgrad_runtime.patterns import broadcast_shapes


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
    if not (compiled.worthwhile(positions.size, input) and input.size and length):
        return None
    out, repeats = compiled.empty((*input.shape[:-1], length), input.dtype), 1
    work = positions.size + out.size
    if positions.ndim > 1 and not positions.strides[-2]:
        positions, repeats = positions[..., 0, :], positions.shape[-2]
    arrays = [contiguous(each).reshape(-1, each.shape[-1]) for each in (input, positions, out)]
    return out if all(compiled.split(loop, len(arrays[0]), *arrays, repeats, work=work)) else None


@compiled.loop
def _pick(start: int, stop: int, rows: Any, positions: Any, out: Any, repeats: int) -> bool:
    for row in range(start, stop):
        source, places, picked = rows[row], positions[row // repeats], out[row]
        for i in range(len(places)):
            place = np.uint64(places[i])
            if place >= np.uint64(len(source)):
                return False
            picked[i] = source[place]
    return True


@compiled.loop
def _unpick(start: int, stop: int, rows: Any, positions: Any, out: Any, repeats: int) -> bool:
    for row in range(start, stop):
        source, places, total = rows[row], positions[row // repeats], out[row]
        for i in range(len(total)):
            total[i] = 0
        for i in range(len(places)):
            place = np.uint64(places[i])
            if place >= np.uint64(len(total)):
                return False
            total[place] += source[i]
    return True


def step_positions(xp: Any, starts: Any, places: Any, length: int, pitch: int, end: int) -> Any:
    """Each row of `starts` moved on by each row of `places`, which are whole floats, times `pitch`.

    A place outside `length` leads to `end`, and nothing leads further.
    """
    shape = (len(starts), starts.shape[1] * places.shape[1], places.shape[2])
    if compiled.worthwhile(starts.size * places.shape[1], places):
        out = compiled.empty(shape, np.int64)
        job = contiguous(starts), contiguous(places), length, pitch, end, out
        compiled.split(_step_positions, shape[0] * shape[1], *job, work=out.size)
        return out
    inside = (places >= 0) & (places < length)
    steps = xp.where(inside, places.astype(xp.int64) * pitch, end)
    return xp.minimum(starts[:, :, None] + steps[:, None], end).reshape(shape)


@compiled.loop
def _step_positions(
    start: int, stop: int, starts: Any, places: Any, length: int, pitch: int, end: int, out: Any
) -> None:
    taps, limit = places.shape[1], places.dtype.type(length)
    for line in range(start, stop):
        sample, row = divmod(line, out.shape[1])
        firsts, steps, moved = (
            starts[sample, row // taps],
            places[sample, row % taps],
            out[sample, row],
        )
        for at in range(len(moved)):
            inside = (steps[at] >= 0) & (steps[at] < limit)
            moved[at] = min(firsts[at] + (np.int64(steps[at]) * pitch if inside else end), end)


def blend(xp: Any, planes: Any, positions: Any, weights: Any) -> Any:
    """result[c, p] = the sum of planes[c, positions[k, p]] * weights[k, p], positions in range."""
    batch = broadcast_shapes(planes.shape[:-2], positions.shape[:-2], weights.shape[:-2])
    planes, positions, weights = (
        xp.broadcast_to(each, (*batch, *each.shape[-2:])) for each in (planes, positions, weights)
    )
    channels, taps = planes.shape[-2], positions.shape[-2]
    if not compiled.worthwhile(channels * positions.size, planes, weights):
        return sum(
            pick(xp, planes, positions[..., k, None, :]) * weights[..., k, None, :]
            for k in range(taps)
        )
    out = compiled.empty((*batch, channels, positions.shape[-1]), planes.dtype)
    arrays = [
        contiguous(each).reshape(-1, *each.shape[-2:]) for each in (planes, positions, weights, out)
    ]
    compiled.split(_blend, len(arrays[0]) * channels, *arrays, work=out.size * taps)
    return out


@compiled.loop
def _blend(start: int, stop: int, planes: Any, positions: Any, weights: Any, out: Any) -> None:
    channels = planes.shape[1]
    for line in range(start, stop):
        sample = line // channels
        plane, totals = planes[sample, line % channels], out[sample, line % channels]
        totals[:] = 0
        for tap in range(positions.shape[1]):
            places, shares = positions[sample, tap], weights[sample, tap]
            for at in range(len(totals)):
                totals[at] += plane[np.uint64(places[at])] * shares[at]
