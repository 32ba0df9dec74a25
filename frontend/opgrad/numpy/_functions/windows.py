"""Overlapping views."""

from __future__ import annotations

from typing import Any

from opgrad.numpy._entries import view
from opgrad.numpy._operands import (
    axis_of,
    ints,
)
from opgrad_runtime.tensor.tensor import Tensor


@view
def sliding_window_view(x: Tensor, window_shape: Any, axis: Any = None) -> Tensor:
    axes = range(x.ndim) if axis is None else [axis_of(x, dim) for dim in ints(axis)]
    for dim, length in zip(axes, ints(window_shape), strict=True):
        x = x.unfold(dim, length, 1)
    return x
