"""A search for a step that meets the strong Wolfe conditions, by bracketing and cubic fits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from opgrad_runtime.tensor.tensor import Tensor

_DECREASE, _CURVATURE, _NARROWEST = 1e-4, 0.9, 1e-9


class Point(NamedTuple):
    step: float
    loss: float
    slope: float  # along the line
    grad: Tensor


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, step: float, reach: float, budget: int
) -> Point:
    """The best point found in `budget` probes after the first.

    `reach` is the largest element of the direction, which turns a step into a distance.
    """

    def too_high(point: Point) -> bool:  # a loss that is not a number counts as too high
        return not point.loss <= start.loss + _DECREASE * point.step * start.slope

    def flat_enough(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    previous, point, used = start, probe(step), 0
    while used < budget:
        if too_high(point) or (used > 1 and point.loss >= previous.loss):
            break
        if flat_enough(point):
            return point
        if point.slope >= 0:
            break
        nearest = point.step + 0.01 * (point.step - previous.step)
        step = _cubic_minimum(previous, point, nearest, 10 * point.step)
        previous, point, used = point, probe(step), used + 1
    else:
        previous = start

    best, other = (point, previous) if point.loss < previous.loss else (previous, point)
    stalled = False
    for _ in range(budget - used):
        left, right = sorted((best.step, other.step))
        if (right - left) * reach < _NARROWEST:
            break
        step, margin = _cubic_minimum(best, other, left, right), 0.1 * (right - left)
        near_an_end = min(right - step, step - left) < margin
        if near_an_end and (stalled or not left < step < right):
            step, stalled = right - margin if right - step < step - left else left + margin, False
        else:
            stalled = near_an_end
        point = probe(step)
        if too_high(point) or point.loss >= best.loss:
            best, other = (point, best) if point.loss < best.loss else (best, point)
        elif flat_enough(point):
            return point
        else:
            best, other = point, best if point.slope * (other.step - best.step) >= 0 else other
    return best


def _cubic_minimum(one: Point, another: Point, low: float, high: float) -> float:
    """Where, within the bounds, the cubic through both points' losses and slopes is least."""
    a, b = (one, another) if one.step <= another.step else (another, one)
    try:
        bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):  # the cubic has no minimum
        step = math.nan
    return (low + high) / 2 if math.isnan(step) else min(max(step, low), high)
