"""Recurrences over (..., frames, states), where a step stays in its state or moves on by 1 or 2."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.base.patterns import broadcast_shapes


def log_totals(xp: Any, emissions: Any, skip: Any, never: float) -> Any:
    """The log-probability of each state after each frame, starting from state 0.

    `skip` is added to a move by 2, and `never` stands for -inf.
    """
    steps, width = emissions.shape[-2:]
    batch = broadcast_shapes(emissions.shape[:-2], skip.shape[:-1])
    table = xp.full((steps + 1, *batch, width + 2), never, emissions.dtype)
    table[0, ..., 2] = 0
    ways = xp.empty((3, *batch, width), emissions.dtype)
    for step in range(steps):
        last = table[step]
        ways[0], ways[1], ways[2] = last[..., 2:], last[..., 1:-1], last[..., :-2] + skip
        peak = ways.max(0)
        ways -= peak
        xp.maximum(ways, -80, out=ways)  # negligible beside the peak, and `exp` is slow below it
        arriving = xp.log(xp.exp(ways, out=ways).sum(0)) + peak
        table[step + 1, ..., 2:] = arriving + emissions[..., step, :]
    return xp.moveaxis(table[1:, ..., 2:], 0, -2).copy()


def flow(xp: Any, shares: Any, terms: Any, reverse: bool) -> Any:
    """h[t, s] = terms[t, s] + the sum of shares[t, k, s] * h[t - 1, s - k], or its transpose."""
    steps, width = terms.shape[-2:]
    batch = broadcast_shapes(shares.shape[:-3], terms.shape[:-2])
    totals = xp.empty((*batch, steps, width), terms.dtype)
    totals[...] = terms
    for step in range(steps - 1, 0, -1) if reverse else range(1, steps):
        before, after = totals[..., step - 1, :], totals[..., step, :]
        for move in range(min(3, width)):
            share = shares[..., step, move, move:]
            if reverse:
                before[..., : width - move] += share * after[..., move:]
            else:
                after[..., move:] += share * before[..., : width - move]
    return totals
