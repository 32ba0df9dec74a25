"""Compiled loops for `gathering`. Arrays are (outer, length, inner).

Indices of slices have been checked. There are as many indices of elements as there are elements,
so to save a pass each is checked as it is used: a function that meets a bad one returns False.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous

# A thread gets a target of its own if the source is this many times larger than the target.
_PRIVATE_TARGET_RATIO = 4


def _int64(index: Any) -> Any:
    return np.require(index, np.int64, ("C", "A"))


def bounds_checked(place: int, length: int) -> int:
    """For a loop that `within_bounds` runs."""
    if (place < 0) | (place >= length):
        raise IndexError
    return place


def within_bounds(loop: Any, count: int, *args: Any, work: int) -> bool:
    """As `fast.split`. Gives whether all the indices were in range."""
    try:
        fast.split(loop, count, *args, work=work)
    except IndexError:
        return False
    return True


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
                written[at, 0] = source[picks[at], 0]
        else:
            for at in range(len(picks)):
                row = picks[at]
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
                row = index[at]
                term = skipped + at if picks is None else picks[skipped + at]
                if inner == 1:
                    totals[row, 0] += terms[term, 0]
                else:
                    for column in range(inner):
                        totals[row, column] += terms[term, column]


def gather(array: Any, index: Any, out: Any) -> bool:
    rows = out.shape[0] * out.shape[1]
    return within_bounds(_gather, rows, array, index, out, work=out.size)


@fast.loop
def _gather(start: int, stop: int, array: Any, index: Any, out: Any) -> None:
    (count, inner), length = out.shape[1:], array.shape[1]
    for block in range(start // count, (stop - 1) // count + 1):
        first, last = _part(block, count, start, stop)
        picks, source, written = index[block, first:last], array[block], out[block, first:last]
        if inner == 1:
            for at in range(len(picks)):
                place = bounds_checked(picks[at, 0], length)
                written[at, 0] = source[place, 0]
            continue
        for at in range(len(picks)):
            for column in range(inner):
                place = bounds_checked(picks[at, column], length)
                written[at, column] = source[place, column]


def scatter(target: Any, index: Any, source: Any, how: str) -> bool:
    """Each thread owns some of the lines along which elements move, so none is shared."""
    lines, job = target.shape[0] * target.shape[2], (contiguous(source), how, not index.strides[2])
    return within_bounds(_scatter, lines, target, index, *job, work=2 * source.size)


def _combined(old: Any, new: Any, how: str) -> Any:
    if how == "assign":
        return new
    if how == "add":
        return old + new
    if how == "multiply":
        return old * new
    stays = (old > new) if how == "maximum" else (old < new)
    return old if stays | (old != old) else new


@fast.loop
def _scatter(
    start: int, stop: int, target: Any, index: Any, source: Any, how: str, is_sliced: bool
) -> None:
    (count, inner), length = source.shape[1:], target.shape[1]
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = _part(block, inner, start, stop)
        written, places, values = target[block], index[block], source[block]
        if inner == 1:
            for at in range(count):
                place = bounds_checked(places[at, 0], length)
                written[place, 0] = _combined(written[place, 0], values[at, 0], how)
        elif is_sliced:  # a whole slice goes to one place
            for at in range(count):
                place = bounds_checked(places[at, 0], length)
                row, news = written[place, first:last], values[at, first:last]
                for j in range(len(row)):
                    row[j] = _combined(row[j], news[j], how)
        else:
            for at in range(count):
                for j in range(first, last):
                    place = bounds_checked(places[at, j], length)
                    written[place, j] = _combined(written[place, j], values[at, j], how)


def unscatter(rest: Any, index: Any, taken: Any) -> bool:
    """Move elements out of `rest`, from the last index to the first, leaving zeros."""
    lines = rest.shape[0] * rest.shape[2]
    return within_bounds(
        _unscatter, lines, rest, index, taken, not index.strides[2], work=2 * taken.size
    )


@fast.loop
def _unscatter(start: int, stop: int, rest: Any, index: Any, taken: Any, is_sliced: bool) -> None:
    (count, inner), length = taken.shape[1:], rest.shape[1]
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = _part(block, inner, start, stop)
        source, places, out = rest[block], index[block], taken[block]
        for step in range(count):
            at = count - 1 - step
            place = bounds_checked(places[at, 0], length)
            if inner == 1:
                out[at, 0], source[place, 0] = source[place, 0], 0
            elif is_sliced:
                row, moved = source[place, first:last], out[at, first:last]
                for j in range(len(row)):
                    moved[j], row[j] = row[j], 0
            else:
                for j in range(first, last):
                    place = bounds_checked(places[at, j], length)
                    out[at, j], source[place, j] = source[place, j], 0
