"""Finding values among sorted ones, and the distinct rows. NaN is larger than every number."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous

_SEARCHES = 256  # bisected side by side, so that none waits for its last probe


def search(xp: Any, rows: Any, values: Any, right: bool) -> Any:
    """`searchsorted` along the last dimension, of one row or of a row for each row of values."""
    if rows.size and fast.worthwhile(values.size, rows, values):
        table, out = (
            contiguous(rows).reshape(-1, rows.shape[-1]),
            fast.empty(values.shape, "i8"),
        )
        wanted, found = (each.reshape(len(table), -1) for each in (contiguous(values), out))
        fast.split(_search, out.size, table, wanted, right, found, work=4 * out.size)
        return out
    if rows.ndim == 1:
        return xp.searchsorted(rows, values, "right" if right else "left")
    flat, length = rows.ravel(), rows.shape[-1]
    if not flat.size:
        return xp.zeros(values.shape, xp.int64)
    starts = xp.arange(0, flat.size, length).reshape(*rows.shape[:-1], 1)
    found = starts + xp.zeros(values.shape, xp.int64)
    gaps = values != values

    def lies_before(positions: Any) -> Any:
        probe = flat.take(positions)
        return (probe <= values) | gaps if right else (probe < values) | (gaps & (probe == probe))

    while length > 1:  # every row is bisected at once
        half = length // 2
        found += half * lies_before(found + (half - 1))
        length -= half
    return found + lies_before(found) - starts


def _lies_before(probe: Any, value: Any, right: bool) -> Any:
    if right:
        return (probe <= value) | (value != value)
    return (probe < value) | ((value != value) & (probe == probe))


@fast.loop
def _search(start: int, stop: int, rows: Any, values: Any, right: bool, out: Any) -> None:
    """A binary search without branches, half of which the CPU would mispredict."""
    while start < stop:
        line, first = divmod(start, values.shape[1])
        span = slice(first, first + min(_SEARCHES, stop - start))
        row, wanted, found = rows[line], values[line, span], out[line, span]
        found[:] = 0
        length = len(row)
        while length:
            half = max(length // 2, 1)
            for at in range(len(found)):
                probe = row[found[at] + half - 1]
                found[at] += half * _lies_before(probe, wanted[at], right)
            length -= half
        start += len(found)


def distinct(
    xp: Any, rows: Any, consecutive: bool, grouped: bool, counted: bool
) -> tuple[Any, Any, Any]:
    """For the groups of equal rows: one member of each, each row's group, and their sizes.

    The last two are empty unless `grouped` and `counted` ask for them.
    """
    count, width = rows.shape
    order = None
    if width and not consecutive:
        order = xp.argsort(rows[:, 0]) if width == 1 else xp.lexsort(rows.T[::-1])
        rows = rows.take(order, 0)
    opens = xp.ones(count, bool)
    opens[1:] = rows[1:, 0] != rows[:-1, 0] if width == 1 else (rows[1:] != rows[:-1]).any(1)
    starts = xp.flatnonzero(opens)
    groups = xp.empty(count * grouped, xp.int64)
    if grouped:
        groups[slice(None) if order is None else order] = opens.cumsum() - 1
    sizes = xp.diff(starts, append=count) if counted else xp.empty(0, xp.int64)
    return starts if order is None else order[starts], groups, sizes
