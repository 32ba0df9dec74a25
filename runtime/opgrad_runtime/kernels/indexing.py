"""Reading and writing at indices of the leading dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def _check_bounds(xp: Any, shape: Sequence[int], indices: Sequence[Any]) -> None:
    if xp is np:  # NumPy checks by itself
        return
    for dim, index in enumerate(indices):
        if index.size and not -shape[dim] <= int(index.min()) <= int(index.max()) < shape[dim]:
            raise IndexError(
                f"an index is out of bounds for dimension {dim} of length {shape[dim]}"
            )


def pick(xp: Any, array: Any, indices: Sequence[Any]) -> Any:
    _check_bounds(xp, array.shape, indices)
    return array[tuple(indices)]


def put(xp: Any, target: Any, indices: Sequence[Any], values: Any, accumulate: bool) -> Any:
    """Write into `target`, and return it."""
    _check_bounds(xp, target.shape, indices)
    if accumulate:
        xp.add.at(target, tuple(indices), values)
    else:
        target[tuple(indices)] = values
    return target
