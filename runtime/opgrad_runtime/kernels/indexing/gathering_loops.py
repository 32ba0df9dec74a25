"""Compiled loops for `gathering`. Arrays are (outer, length, inner).

Indices of slices have been checked. There are as many indices of elements as there are elements,
so to save a pass each is checked as it is used: a loop that meets a bad one returns False.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous

# A thread gets a target of its own if the source is this many times larger than the target.
_PRIVATE_TARGET_RATIO = 4
_WAYS = "assign", "add", "multiply", "maximum", "minimum"
_ASSIGN, _ADD, _MULTIPLY, _MAXIMUM, _MINIMUM = range(len(_WAYS))


def _int64(index: Any) -> Any:
    return np.require(index, np.int64, ("C", "A"))


@fast.inline
def _part(block: int, size: int, start: int, stop: int) -> tuple[int, int]:
    """The part of a flat range of items that falls inside one block of `size` items."""
    return max(start - block * size, 0), min(stop - block * size, size)


def select_slices(array: Any, index: Any, out: Any) -> None:
    rows = out.shape[0] * out.shape[1]
    fast.split(_select_slices, rows, array, _int64(index), out, work=out.size)


@fast.loop
def _select_slices(start: int, stop: int, array: Any, index: Any, out: Any) -> None:
    count, inner = out.shape[1:]
    for block in range(start // count, (stop - 1) // count + 1):
        first, last = _part(block, count, start, stop)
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
    index, source, work = _int64(index), contiguous(source), outer * len(index) * inner
    picks = None if picks is None else _int64(picks)
    if outer > 1 or work < _PRIVATE_TARGET_RATIO * target.size:
        # Each thread owns some of the target's rows, and passes over the other indices.
        fast.split(_add_slices, outer * length, target, index, source, picks, 0, work=work)
        return

    def add_part(start: int, stop: int) -> Any:
        total = fast.zeros(target.shape, target.dtype) if start else target
        _add_slices(0, length, total, index[start:stop], source, picks, start)
        return total

    for part in fast.split(add_part, len(index), work=work)[1:]:
        target += part


@fast.loop
def _add_slices(
    start: int, stop: int, target: Any, index: Any, source: Any, picks: Any, skipped: int
) -> None:
    length, inner = target.shape[1:]
    for block in range(start // length, (stop - 1) // length + 1):
        first, last = _part(block, length, start, stop)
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


def gather(array: Any, index: Any, out: Any) -> bool:
    rows = out.shape[0] * out.shape[1]
    return all(fast.split(_gather, rows, array, index, out, work=out.size))


@fast.loop
def _gather(start: int, stop: int, array: Any, index: Any, out: Any) -> bool:
    (count, inner), length = out.shape[1:], np.uint64(array.shape[1])
    for block in range(start // count, (stop - 1) // count + 1):
        first, last = _part(block, count, start, stop)
        picks, source, written = index[block, first:last], array[block], out[block, first:last]
        if inner == 1:
            for at in range(len(picks)):
                place = np.uint64(picks[at, 0])
                if place >= length:
                    return False
                written[at, 0] = source[place, 0]
            continue
        for at in range(len(picks)):
            for column in range(inner):
                place = np.uint64(picks[at, column])
                if place >= length:
                    return False
                written[at, column] = source[place, column]
    return True


def scatter(target: Any, index: Any, source: Any, how: str) -> bool:
    """Each thread owns some of the lines along which elements move, so none is shared."""
    lines, loop = target.shape[0] * target.shape[2], _SCATTERS[how]
    return all(fast.split(loop, lines, target, index, contiguous(source), work=2 * source.size))


@fast.inline
def _combined(old: Any, new: Any, way: int) -> Any:
    if way == _ASSIGN:
        return new
    if way == _ADD:
        return old + new
    if way == _MULTIPLY:
        return old * new
    stays = (old > new) if way == _MAXIMUM else (old < new)
    return old if stays | (old != old) else new


def _scatter_loop(way: int) -> Any:
    @fast.loop(name=f"gathering_loops.scatter_{_WAYS[way]}")
    def loop(start: int, stop: int, target: Any, index: Any, source: Any) -> bool:
        (count, inner), length = source.shape[1:], np.uint64(target.shape[1])
        for block in range(start // inner, (stop - 1) // inner + 1):
            first, last = _part(block, inner, start, stop)
            written, places, values = target[block], index[block], source[block]
            if inner == 1:
                for at in range(count):
                    place = np.uint64(places[at, 0])
                    if place >= length:
                        return False
                    written[place, 0] = _combined(written[place, 0], values[at, 0], way)
            elif places.strides[1] == 0:  # a whole slice goes to one place
                for at in range(count):
                    place = np.uint64(places[at, 0])
                    if place >= length:
                        return False
                    row, news = written[place, first:last], values[at, first:last]
                    for j in range(len(row)):
                        row[j] = _combined(row[j], news[j], way)
            else:
                for at in range(count):
                    for j in range(np.uint64(first), np.uint64(last)):
                        place = np.uint64(places[at, j])
                        if place >= length:
                            return False
                        written[place, j] = _combined(written[place, j], values[at, j], way)
        return True

    return loop


_SCATTERS = {how: _scatter_loop(way) for way, how in enumerate(_WAYS)}


def unscatter(rest: Any, index: Any, taken: Any) -> bool:
    """Move elements out of `rest`, from the last index to the first, leaving zeros."""
    lines = rest.shape[0] * rest.shape[2]
    return all(fast.split(_unscatter, lines, rest, index, taken, work=2 * taken.size))


@fast.loop
def _unscatter(start: int, stop: int, rest: Any, index: Any, taken: Any) -> bool:
    (count, inner), length = taken.shape[1:], np.uint64(rest.shape[1])
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = _part(block, inner, start, stop)
        source, places, out = rest[block], index[block], taken[block]
        for step in range(count):
            at = np.uint64(count - 1 - step)
            place = np.uint64(places[at, 0])
            if place >= length:
                return False
            if inner == 1:
                out[at, 0], source[place, 0] = source[place, 0], 0
            elif places.strides[1] == 0:
                row, moved = source[place, first:last], out[at, first:last]
                for j in range(len(row)):
                    moved[j], row[j] = row[j], 0
            else:
                for j in range(np.uint64(first), np.uint64(last)):
                    place = np.uint64(places[at, j])
                    if place >= length:
                        return False
                    out[at, j], source[place, j] = source[place, j], 0
    return True
