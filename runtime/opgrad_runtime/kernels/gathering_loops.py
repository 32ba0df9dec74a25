"""Compiled loops for `gathering`. Arrays are (outer, length, inner), and indices are in range."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime import compiled
from opgrad_runtime.compiled.copies import contiguous

# A thread gets a target of its own if the source is this many times larger than the target.
_PRIVATE_TARGET_RATIO = 4
_ASSIGN, _MULTIPLY, _MAXIMUM, _MINIMUM = range(4)
_WAYS = {"assign": _ASSIGN, "multiply": _MULTIPLY, "maximum": _MAXIMUM, "minimum": _MINIMUM}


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
    index, source, work = _int64(index), contiguous(source), outer * len(index) * inner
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
    compiled.split(_scatter_add, lines, target, index, contiguous(source), work=source.size)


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


def scatter(target: Any, index: Any, source: Any, how: str) -> None:
    """Like `scatter_add`, for the other ways to combine."""
    lines, way = target.shape[0] * target.shape[2], _WAYS[how]
    compiled.split(_scatter, lines, target, index, contiguous(source), way, work=2 * source.size)


@compiled.inline
def _combined(old: Any, new: Any, way: int) -> Any:
    if way == _MULTIPLY:
        return old * new
    stays = (old > new) if way == _MAXIMUM else (old < new)
    return old if stays | (old != old) else new


@compiled.loop
def _scatter(start: int, stop: int, target: Any, index: Any, source: Any, way: int) -> None:
    count, inner = source.shape[1:]
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = max(start - block * inner, 0), min(stop - block * inner, inner)
        written, places, values = target[block], index[block], source[block]
        if inner == 1 and way == _ASSIGN:
            for at in range(count):
                written[np.uint64(places[at, 0]), 0] = values[at, 0]
            continue
        for at in range(count):
            if inner > 1 and places.strides[1] == 0:  # a whole slice goes to one place
                row, news = written[places[at, 0], first:last], values[at, first:last]
                for j in range(len(row)):
                    row[j] = news[j] if way == _ASSIGN else _combined(row[j], news[j], way)
                continue
            for column in range(np.uint64(first), np.uint64(last)):
                place, value = np.uint64(places[at, column]), values[at, column]
                if way != _ASSIGN:
                    value = _combined(written[place, column], value, way)
                written[place, column] = value


def written_last(index: Any, length: int, out: Any) -> None:
    """Whether no later index of the same line is equal."""

    def part(start: int, stop: int) -> None:
        order = np.dtype(np.uint32 if index.shape[1] < 1 << 32 else np.int64)
        board = compiled.empty((length, index.shape[2]), order)
        _written_last(index[start:stop], board, out[start:stop])

    compiled.split(part, len(index), work=2 * index.size)


@compiled.loop
def _written_last(index: Any, board: Any, out: Any) -> None:
    count, inner = index.shape[1:]
    line = board.reshape(-1)
    for block in range(len(index)):
        places, is_last = index[block], out[block]
        if inner == 1:
            for at in range(count):
                line[np.uint64(places[at, 0])] = at
            for at in range(count):
                is_last[at, 0] = line[np.uint64(places[at, 0])] == at
            continue
        for at in range(count):
            for column in range(inner):
                board[np.uint64(places[at, column]), column] = at
        for at in range(count):
            for column in range(inner):
                is_last[at, column] = board[np.uint64(places[at, column]), column] == at
