"""The compiled twin of `pooling.maxima`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.tiles import Tile

_MOST_UNROLLED = 3


@fast.loop(name="pooling.maxima")
def _maxima(
    start: int, stop: int, planes: Any, rows: Any, columns: Any, unrolled: Tile, values: Any,
    positions: Any,
) -> None:  # fmt: skip
    height, width = unrolled.rows or rows.shape[1], unrolled.columns or columns.shape[1]
    plane, row = divmod(start, len(rows))
    for line in range(start, stop):
        source, heads = planes[plane], rows[row]
        for column in range(len(columns)):
            at = heads[0] + columns[column, 0]
            best, missing = source[at], False
            for i in range(height):
                for j in range(width):
                    place = heads[i] + columns[column, j]
                    value = source[place]
                    at = place if value > best else at
                    best = value if value > best else best
                    missing |= value != value
            if missing:
                for i in range(height):
                    for j in range(width):
                        place = heads[i] + columns[column, j]
                        if source[place] != source[place]:
                            at, best = place, source[place]
            values[line, column], positions[line, column] = best, at
        row += 1
        if row == len(rows):
            plane, row = plane + 1, 0


def maxima(input: Any, tables: Sequence[Any], work: int) -> tuple[Any, Any]:
    *outer, columns = tables
    source = input.shape[-len(tables) :]
    rows = np.zeros((1, 1), np.int64)  # for each row of outputs, where its rows of taps begin
    for table, length in zip(outer, source[1:], strict=True):
        rows = (rows[:, None, :, None] + table[:, None]) * length
        rows = rows.reshape(rows.shape[0] * rows.shape[1], -1)
    planes = np.ascontiguousarray(input).reshape(-1, math.prod(source))
    shape = len(planes) * len(rows), len(columns)
    values, positions = fast.empty(shape, input.dtype), fast.empty(shape, np.int64)
    unrolled = Tile(*[n * (n <= _MOST_UNROLLED) for n in (rows.shape[1], columns.shape[1])])
    job = planes, rows, np.ascontiguousarray(columns), unrolled, values, positions
    fast.split(_maxima, len(values), *job, work=work)
    result = (*input.shape[: -len(tables)], *map(len, tables))
    return values.reshape(result), positions.reshape(result)
