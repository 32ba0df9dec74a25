"""Positions in sorted order. NaN counts as larger than every number."""

from __future__ import annotations

from typing import Any


def argsort(xp: Any, array: Any, dim: int, descending: bool) -> Any:
    """Equal elements keep their order, in either direction."""
    if not descending:
        return xp.argsort(array, dim, kind="stable")
    order = xp.argsort(xp.flip(array, dim), dim, kind="stable")
    return array.shape[dim] - 1 - xp.flip(order, dim)
