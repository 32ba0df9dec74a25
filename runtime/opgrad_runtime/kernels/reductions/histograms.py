"""Counting elements into bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def _span(values: Any, limits: tuple[float, ...] | None, margin: float) -> tuple[float, float]:
    """The limits, or else the extremes. An empty span is widened by `margin` on each side."""
    if limits is None:
        limits = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    low, high = limits
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"bins need a finite range that does not fall, got [{low}, {high}]")
    margin = max(margin, abs(low) * float(np.finfo(values.dtype).eps))
    return (low, high) if low < high else (low - margin, high + margin)


def even_edges(xp: Any, values: Any, bins: int, limits: tuple[float, ...] | None) -> Any:
    return xp.linspace(*_span(values, limits, 0.5), bins + 1)


def count_evenly(xp: Any, values: Any, bins: int, low: float, high: float) -> Any:
    low, high = _span(values, None if low == high and values.size else (low, high), 1)
    inside = values[(values >= low) & (values <= high)]
    inside = inside.astype(xp.promote_types(inside.dtype, xp.float32), copy=False)
    if (high - low) * bins > float(np.finfo(inside.dtype).max):  # a power of two scales exactly
        scale = 0.5 ** (bins.bit_length() + 1)
        inside, low, high = inside * scale, low * scale, high * scale
    low, high = inside.dtype.type(low), inside.dtype.type(high)
    positions = ((inside - low) * bins / (high - low)).astype(xp.int64)
    return xp.bincount(xp.minimum(positions, bins - 1), minlength=bins)


def count_values(xp: Any, values: Any, least_length: int) -> Any:
    if values.size and values.min() < 0:
        raise RuntimeError(f"the values cannot be negative, got {values.min()}")
    return xp.bincount(values, minlength=least_length)
