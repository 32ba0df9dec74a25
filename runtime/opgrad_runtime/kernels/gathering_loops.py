"""Compiled loops for `gathering`. Arrays are (outer, length, inner), and indices are in range."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime import compiled

# A thread gets a target of its own if the source is this many times larger than the target.
_PRIVATE_TARGET_RATIO = 4


def _row_major(array: Any) -> Any:
    if array.flags.c_contiguous:
        return array
    copy = compiled.empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def _int64(index: Any) -> Any:
    return np.require(index, np.int64, ("C", "A"))


def select_slices(array: Any, index: Any, out: Any) -> None:
    rows = out.shape[0] * out.shape[1]
    compiled.split(_select_slices, rows, array, _int64(index), out, work=out.size)


@compiled.loop
def _select_slices(start: int, stop: int, array: Any, index: Any, out: Any) -> None:
    count, inner = out.shape[1:]
    for block in range(start // count, (stop - 1) // count + 1):
        first, last = max(start - block * count, 0), min(stop - block * count, count)
        picks, source, written = index[first:last], array[block], out[block, first:last]
        if inner == 1:
            for at in range(len(picks)):
                written[at, 0] = source[np.uint64(picks[at]), 0]
        else:
            for at in range(len(picks)):
                row = np.uint64(picks[at])
                for column in range(inner):
                    written[at, column] = source[row, column]


def add_slices(target: Any, index: Any, source: Any, picks: Any = None) -> None:
    """target[:, index[i]] += source[:, picks[i]], or source[:, i] without `picks`."""
    outer, length, inner = target.shape
    index, source, work = _int64(index), _row_major(source), outer * len(index) * inner
    picks = None if picks is None else _int64(picks)
    if outer > 1 or work < _PRIVATE_TARGET_RATIO * target.size:
        # Each thread owns some of the target's rows, and passes over the other indices.
        compiled.split(_add_slices, outer * length, target, index, source, picks, 0, work=work)
        return

    def add_part(start: int, stop: int) -> Any:
        total = compiled.zeros(target.shape, target.dtype) if start else target
        _add_slices(0, length, total, index[start:stop], source, picks, start)
        return total

    for part in compiled.split(add_part, len(index), work=work)[1:]:
        target += part


@compiled.loop
def _add_slices(
    start: int, stop: int, target: Any, index: Any, source: Any, picks: Any, skipped: int
) -> None:
    length, inner = target.shape[1:]
    for block in range(start // length, (stop - 1) // length + 1):
        first, last = start - block * length, stop - block * length
        totals, terms = target[block], source[block]
        for at in range(len(index)):
            if first <= index[at] < last:
                row = np.uint64(index[at])
                term = np.uint64(skipped + at if picks is None else picks[skipped + at])
                if inner == 1:
                    totals[row, 0] += terms[term, 0]
                else:
                    for column in range(inner):
                        totals[row, column] += terms[term, column]


def gather(array: Any, index: Any, out: Any) -> None:
    compiled.split(_gather, out.shape[0] * out.shape[1], array, index, out, work=out.size)


@compiled.loop
def _gather(start: int, stop: int, array: Any, index: Any, out: Any) -> None:
    count, inner = out.shape[1:]
    for block in range(start // count, (stop - 1) // count + 1):
        first, last = max(start - block * count, 0), min(stop - block * count, count)
        picks, source, written = index[block, first:last], array[block], out[block, first:last]
        if inner == 1:
            for at in range(len(picks)):
                written[at, 0] = source[np.uint64(picks[at, 0]), 0]
        else:
            for at in range(len(picks)):
                for column in range(inner):
                    written[at, column] = source[np.uint64(picks[at, column]), column]


def scatter_add(target: Any, index: Any, source: Any) -> None:
    """Each thread owns some of the lines along which elements move, so none is shared."""
    lines = target.shape[0] * target.shape[2]
    compiled.split(_scatter_add, lines, target, index, _row_major(source), work=source.size)


@compiled.loop
def _scatter_add(start: int, stop: int, target: Any, index: Any, source: Any) -> None:
    count, inner = source.shape[1:]
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = max(start - block * inner, 0), min(stop - block * inner, inner)
        totals, places, terms = target[block], index[block], source[block]
        if inner == 1:
            for at in range(count):
                totals[np.uint64(places[at, 0]), 0] += terms[at, 0]
        else:
            for at in range(count):
                for column in range(np.uint64(first), np.uint64(last)):
                    totals[np.uint64(places[at, column]), column] += terms[at, column]
