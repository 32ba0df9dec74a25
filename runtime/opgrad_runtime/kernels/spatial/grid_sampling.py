"""Weighted sums of elements picked from planes, as in `grid_sample`, and their two transposes.

Planes are (..., c, n), positions and weights (..., k, p), and values (..., c, p). The positions
come from `step_positions` and never reach a caller, so they are in range.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous
from opgrad_runtime.kernels.spatial.max_pooling import pick, unpick


def step_positions(xp: Any, starts: Any, places: Any, length: int, pitch: int, end: int) -> Any:
    """Each row of `starts` moved on by each row of `places`, which are whole floats, times `pitch`.

    A place outside `length` leads to `end`, and nothing leads further.
    """
    shape = (len(starts), starts.shape[1] * places.shape[1], places.shape[2])
    if fast.worthwhile(starts.size * places.shape[1], places):
        out = fast.empty(shape, np.int64)
        job = contiguous(starts), contiguous(places), length, pitch, end, out
        fast.split(_step_positions, shape[0] * shape[1], *job, work=out.size)
        return out
    inside = (places >= 0) & (places < length)
    steps = xp.where(inside, places.astype(xp.int64) * pitch, end)
    return xp.minimum(starts[:, :, None] + steps[:, None], end).reshape(shape)


@fast.loop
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
    """values[c, p] = the sum over k of planes[c, positions[k, p]] * weights[k, p]."""
    shape = (*planes.shape[:-1], positions.shape[-1])
    if fast.worthwhile(planes.shape[-2] * positions.size, planes, weights):
        return _by_lines(_blend, shape, planes, positions, weights)
    return sum(
        pick(xp, planes, positions[..., k, None, :]) * weights[..., k, None, :]
        for k in range(positions.shape[-2])
    )


def unblend(xp: Any, values: Any, positions: Any, weights: Any, length: int) -> Any:
    """The transpose in the planes."""
    if fast.worthwhile(values.shape[-2] * positions.size, values, weights):
        return _by_lines(_unblend, (*values.shape[:-1], length), values, positions, weights)
    return sum(
        unpick(xp, values * weights[..., k, None, :], positions[..., k, None, :], length)
        for k in range(positions.shape[-2])
    )


def unweigh(xp: Any, planes: Any, positions: Any, values: Any) -> Any:
    """The transpose in the weights."""
    if fast.worthwhile(planes.shape[-2] * positions.size, planes, values):
        return _by_lines(_unweigh, positions.shape, planes, positions, values)
    taps = range(positions.shape[-2])
    picks = (pick(xp, planes, positions[..., k, None, :]) for k in taps)
    return xp.stack([(each * values).sum(-2) for each in picks], -2)


def _by_lines(loop: Any, shape: tuple[int, ...], first: Any, positions: Any, last: Any) -> Any:
    """Each thread fills some of the result's lines."""
    out = fast.empty(shape, first.dtype)
    arrays = [contiguous(a).reshape(-1, *a.shape[-2:]) for a in (first, positions, last, out)]
    fast.split(loop, out.size // shape[-1], *arrays, work=first.shape[-2] * positions.size)
    return out


@fast.loop
def _blend(start: int, stop: int, planes: Any, positions: Any, weights: Any, out: Any) -> None:
    for line in range(start, stop):
        sample, channel = divmod(line, out.shape[1])
        plane, totals = planes[sample, channel], out[sample, channel]
        places, shares = positions[sample], weights[sample]
        totals[:] = 0
        for tap in range(0, len(places) - 1, 2):  # in pairs, to pass over the totals less often
            for at in range(len(totals)):
                one = plane[places[tap, at]] * shares[tap, at]
                totals[at] += one + plane[places[tap + 1, at]] * shares[tap + 1, at]
        for tap in range(len(places) // 2 * 2, len(places)):
            for at in range(len(totals)):
                totals[at] += plane[places[tap, at]] * shares[tap, at]


@fast.loop
def _unblend(start: int, stop: int, values: Any, positions: Any, weights: Any, out: Any) -> None:
    for line in range(start, stop):
        sample, channel = divmod(line, out.shape[1])
        source, plane = values[sample, channel], out[sample, channel]
        plane[:] = 0
        for tap in range(positions.shape[1]):
            places, shares = positions[sample, tap], weights[sample, tap]
            for at in range(len(source)):
                plane[places[at]] += source[at] * shares[at]


@fast.loop
def _unweigh(start: int, stop: int, planes: Any, positions: Any, values: Any, out: Any) -> None:
    for line in range(start, stop):
        sample, tap = divmod(line, out.shape[1])
        places, totals = positions[sample, tap], out[sample, tap]
        totals[:] = 0
        for channel in range(planes.shape[1]):
            plane, factors = planes[sample, channel], values[sample, channel]
            for at in range(len(totals)):
                totals[at] += plane[places[at]] * factors[at]
