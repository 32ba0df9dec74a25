"""Weighted sums of elements read at positions that all channels share."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime import compiled
from opgrad_runtime.compiled.copies import contiguous
from opgrad_runtime.kernels.pooling import pick
from opgrad_runtime.patterns import broadcast_shapes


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
