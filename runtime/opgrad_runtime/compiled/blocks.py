"""Pointwise array code over large arrays: on several threads, in blocks that stay in the cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.compiled.buffers import empty
from opgrad_runtime.compiled.policy import worthwhile
from opgrad_runtime.compiled.threads import split

_BLOCK = 1 << 14


def apply(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function(first, *others)`, which is slow, pointwise, and keeps the dtype of `first`."""
    if not worthwhile(first.size, first) or any(
        each.ndim and each.shape != first.shape for each in others
    ):
        return function(first, *others)
    out = empty(first.shape, first.dtype)
    rest = [np.ravel(each) if each.ndim else each for each in others]
    split(_part, out.size, function, out.reshape(-1), np.ravel(first), *rest, work=4 * out.size)
    return out


def _part(start: int, stop: int, function: Callable[..., Any], out: Any, *arrays: Any) -> None:
    for first in range(start, stop, _BLOCK):
        block = slice(first, min(first + _BLOCK, stop))
        out[block] = function(*[each[block] if each.ndim else each for each in arrays])
