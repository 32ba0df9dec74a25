"""Sparse linear maps along the last dimensions: averaging and interpolation."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.spatial import sliding

_LONG_RUN = 16  # outputs, which fill a vector


class Taps:
    """Output `rows[i]` adds `weights[i]` times input `columns[i]`. The rows are sorted.

    Only the listed inputs are read, so a NaN stays in the outputs that depend on it.
    """

    def __init__(self, source: int, target: int, rows: Any, columns: Any, weights: Any) -> None:
        self.source, self.target = source, target
        self.rows, self.columns, self.weights = rows, columns, weights
        self.starts = np.searchsorted(rows, np.arange(target + 1))
        counts = np.diff(self.starts)
        self.single, self.complete = bool((counts <= 1).all()), bool(counts.all())
        self.nbytes = rows.nbytes + columns.nbytes + weights.nbytes + self.starts.nbytes
        self.weighted = bool((weights != 1).any())

    @classmethod
    def of_table(cls, source: int, columns: Any, weights: Any) -> Taps:
        """From a row of columns for each output. Taps of weight 0 are left out."""
        weights = np.broadcast_to(np.asarray(weights, np.float64), columns.shape)
        kept = np.nonzero(weights)
        rows = np.ascontiguousarray(kept[0])
        return cls(source, len(columns), rows, columns[kept].astype(np.int64), weights[kept])

    @functools.cached_property
    def transposed(self) -> Taps:
        order = np.argsort(self.columns, kind="stable")
        rows, columns = self.columns[order], self.rows[order]
        return Taps(self.target, self.source, rows, columns, self.weights[order])

    @functools.cached_property
    def runs(self) -> Any:
        """Where each stretch of equal outputs starts, and where the last one ends."""
        lone = np.flatnonzero(np.diff(self.starts) == 1)
        columns, weights = self.columns[self.starts[lone]], self.weights[self.starts[lone]]
        repeats = (np.diff(lone) == 1) & (np.diff(columns) == 0) & (np.diff(weights) == 0)
        return np.delete(np.arange(self.target + 1), lone[1:][repeats])


def transposed(maps: Sequence[Taps]) -> tuple[Taps, ...]:
    return tuple([taps.transposed for taps in maps])


def shape_after(shape: Shape, maps: Sequence[Taps]) -> Shape:
    return sliding.resized(shape, tuple([taps.target for taps in maps]))


@fast.loop(name="resampling.rows")
def _combine_rows(
    start: int, stop: int, array: Any, starts: Any, columns: Any, weights: Any, out: Any
) -> None:
    plane, output = divmod(start, out.shape[1])
    for _ in range(start, stop):
        total = out[plane, output]
        for i in range(len(total)):
            total[i] = 0
        for tap in range(starts[output], starts[output + 1]):
            row, weight = array[plane, columns[tap]], weights[tap]
            for i in range(len(total)):
                total[i] += weight * row[i]
        output += 1
        if output == out.shape[1]:
            plane, output = plane + 1, 0


@fast.loop(name="resampling.columns")
def _combine_columns(
    start: int, stop: int, array: Any, starts: Any, columns: Any, weights: Any, out: Any
) -> None:
    # Four rows at a time share the reading of each tap.
    last = len(out) - 1
    for four in range(start, stop):
        a, b = 4 * four, min(4 * four + 1, last)
        c, d = min(4 * four + 2, last), min(4 * four + 3, last)
        for output in range(out.shape[1]):
            first = second = third = fourth = array.dtype.type(0)
            for tap in range(starts[output], starts[output + 1]):
                column, weight = columns[tap], weights[tap]
                first += weight * array[a, column, 0]
                second += weight * array[b, column, 0]
                third += weight * array[c, column, 0]
                fourth += weight * array[d, column, 0]
            out[a, output, 0], out[b, output, 0] = first, second
            out[c, output, 0], out[d, output, 0] = third, fourth


@fast.loop(name="resampling.runs")
def _fill_runs(
    start: int, stop: int, array: Any, starts: Any, columns: Any, weights: Any, out: Any, runs: Any
) -> None:
    """The transpose of a wide average repeats each value many times."""
    for row in range(start, stop):
        line = out[row].reshape(-1)
        for run in range(len(runs) - 1):
            total, stretch = array.dtype.type(0), line[runs[run] : runs[run + 1]]
            for tap in range(starts[runs[run]], starts[runs[run] + 1]):
                total += weights[tap] * array[row, columns[tap], 0]
            for at in range(len(stretch)):
                stretch[at] = total


def _along_middle(xp: Any, array: Any, taps: Taps) -> Any:
    """Apply a map to the middle one of three dimensions."""
    planes, _, inner = array.shape
    work = planes * len(taps.columns) * inner
    if fast.worthwhile(work, array):
        out = fast.empty((planes, taps.target, inner), array.dtype)
        weights = taps.weights.astype(array.dtype)
        job = np.ascontiguousarray(array), taps.starts, taps.columns, weights, out
        if inner > 1:
            fast.split(_combine_rows, planes * taps.target, *job, work=work)
        elif taps.source < taps.target and _LONG_RUN * (len(taps.runs) - 1) <= taps.target:
            fast.split(_fill_runs, planes, *job, taps.runs, work=work)
        else:
            fast.split(_combine_columns, -(-planes // 4), *job, work=work)
        return out
    terms = xp.take(array, xp.asarray(taps.columns), 1)
    if taps.weighted:
        terms *= xp.asarray(taps.weights[:, None], terms.real.dtype)
    present = slice(None) if taps.complete else xp.asarray(np.flatnonzero(np.diff(taps.starts)))
    if not taps.single:
        terms = xp.add.reduceat(terms, xp.asarray(taps.starts[:-1])[present], 1, terms.dtype)
    if taps.complete:
        return terms
    result = xp.zeros((len(array), taps.target, array.shape[2]), array.dtype)
    result[:, present] = terms
    return result


def resample(xp: Any, input: Any, maps: Sequence[Taps]) -> Any:
    array = input.astype("float32") if input.dtype == "float16" else input
    *outer, last = enumerate(maps, input.ndim - len(maps))
    # The last dimension is the slowest to work along, so it goes when the array is smallest.
    for axis, taps in [last, *outer] if last[1].target > last[1].source else [*outer, last]:
        before, after = array.shape[:axis], array.shape[axis + 1 :]
        array = array.reshape(math.prod(before), taps.source, math.prod(after))
        array = _along_middle(xp, array, taps).reshape(*before, taps.target, *after)
    return array.astype(input.dtype, copy=False)
