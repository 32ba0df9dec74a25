"""The parts of matrices on one side of a diagonal."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous
from opgrad_runtime.arrays.policy import KEPT_MASK_SIZE


def _new_mask(rows: int, columns: int, diagonal: int, lower: bool) -> Any:
    below = np.tri(rows, columns, diagonal if lower else diagonal - 1, bool)
    return below if lower else ~below


_kept_mask = functools.lru_cache(maxsize=32)(_new_mask)


def mask(rows: int, columns: int, diagonal: int, lower: bool) -> Any:
    """Where a triangle lies. It is not for writing to."""
    make = _kept_mask if rows * columns <= KEPT_MASK_SIZE else _new_mask
    return make(rows, columns, diagonal, lower)


def triangle(xp: Any, array: Any, diagonal: int, lower: bool) -> Any:
    rows, columns = array.shape[-2:]
    diagonal = max(min(diagonal, columns), -rows)
    if xp is not np:
        return (xp.tril if lower else xp.triu)(array, diagonal)
    if not fast.worthwhile(array.size, array):
        return np.where(mask(rows, columns, diagonal, lower), array, np.zeros((), array.dtype))
    out = fast.empty(array.shape, array.dtype)
    source, target = (each.reshape(-1, columns) for each in (contiguous(array), out))
    cuts = _cuts(rows, columns, diagonal, lower)
    fast.split(_triangle, len(source), source, cuts, lower, target, work=array.size)
    return out


@fast.loop
def _triangle(start: int, stop: int, source: Any, cuts: Any, lower: bool, out: Any) -> None:
    for line in range(start, stop):
        cut = cuts[line % len(cuts)]
        first, last = (0, cut) if lower else (cut, out.shape[1])
        row, written = source[line, first:last], out[line, first:last]
        out[line, :first] = 0
        for at in range(len(row)):
            written[at] = row[at]
        out[line, last:] = 0


def _cuts(rows: int, columns: int, diagonal: int, lower: bool) -> Any:
    """For each row, the column where a lower triangle ends or an upper one begins."""
    return (np.arange(rows) + (max(min(diagonal, columns), -rows) + lower)).clip(0, columns)


def size(rows: int, columns: int, diagonal: int, lower: bool) -> int:
    before = int(_cuts(rows, columns, diagonal, lower).sum())
    return before if lower else rows * columns - before


def indices(xp: Any, rows: int, columns: int, diagonal: int, lower: bool) -> Any:
    """The row and the column of each element of a triangle, as two rows."""
    if xp is not np or not fast.worthwhile(rows * columns):
        return xp.stack((xp.tril_indices if lower else xp.triu_indices)(rows, diagonal, columns))
    cuts = _cuts(rows, columns, diagonal, lower)
    ends = np.cumsum(np.append(0, cuts if lower else columns - cuts))
    out = fast.empty((2, int(ends[-1])), np.int64)
    fast.split(_indices, rows, ends, cuts * (not lower), out, work=out.size)
    return out


@fast.loop
def _indices(start: int, stop: int, ends: Any, firsts: Any, out: Any) -> None:
    for row in range(start, stop):
        span, first = slice(ends[row], ends[row + 1]), firsts[row]
        rows, columns = out[0, span], out[1, span]
        for at in range(len(rows)):
            rows[at], columns[at] = row, first + at
