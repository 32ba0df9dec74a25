"""Parts of built-in loops that work on the CPU's vectors, and keep their sums in registers.

Rows are dense. A list here has a constant length, so the compiler gives each item a register.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from opgrad_loops import lanes

_HALVINGS = 4  # take the widest vector to one lane
# For each width, the shuffles of two vectors. Python works them out sooner than the compiler would.
_WEAVES = {
    n: [tuple(first + i // 2 + n * (i % 2) for i in range(n)) for first in (0, n // 2)]
    for n in (2, 4, 8, 16)
}
_EVENS_AND_ODDS = {n: [tuple(range(odd, 2 * n, 2)) for odd in (0, 1)] for n in _WEAVES}


@dataclass(frozen=True)
class Tile:
    """The shape of a block of sums. Unlike a tuple of numbers, it is a constant of the loop."""

    rows: int
    columns: int


def copy(target: Any, to: int, source: Any, start: int, count: int) -> None:
    """`target[to : to + count] = source[start : start + count]`, quick for short runs.

    The last piece ends where the run does. Masked stores are slow on AMD's CPUs.
    """
    width = lanes.count(source)
    for at in range(0, count - width, width):
        lanes.store(target, to + at, lanes.load(source, start + at))
    for halvings in range(_HALVINGS + 1):
        length = width >> halvings
        if length and count >= length:
            if halvings:
                lanes.store(target, to, lanes.load(source, start, length))
            last = count - length
            lanes.store(target, to + last, lanes.load(source, start + last, length))
            return


def clear(array: Any) -> None:
    """Zero a dense array of whole vectors."""
    flat = array.reshape(array.size)
    for at in range(0, len(flat), lanes.count(flat)):
        lanes.store(flat, at, lanes.spread(flat.dtype.type(0)))


def copy_vectors(target: Any, source: Any, rows: int, columns: int) -> int:
    """Copy as many of a corner's columns as fill whole vectors, and return how many."""
    width = lanes.count(source)
    whole: int = columns // width * width
    for i in range(rows):
        for j in range(0, whole, width):
            lanes.store(target[i], j, lanes.load(source[i], j))
    return whole


def transpose_square(target: Any, source: Any) -> None:
    """Transpose the corner that is one vector wide, in registers."""
    width = lanes.count(source)
    half = width // 2
    vectors = [lanes.load(source[i], 0) for i in range(width)]
    weaves = _WEAVES[width]
    for round in range(_HALVINGS):  # each is a perfect shuffle
        if width >> round > 1:
            low, high, vectors = vectors[:half], vectors[half:], []
            for a, b in zip(low, high, strict=True):
                vectors = [*vectors, lanes.shuffle(a, b, weaves[0]), lanes.shuffle(a, b, weaves[1])]
    for i in range(width):
        lanes.store(target[i], 0, vectors[i])


def folded(vector: Any, combine: Any) -> Any:
    """`combine` of all the lanes, in any order."""
    for _ in range(_HALVINGS):
        half = lanes.count(vector) // 2
        if half:
            halves = [tuple(first + i for i in range(half)) for first in (0, half)]
            vector = combine(*[lanes.shuffle(vector, vector, picks) for picks in halves])
    return lanes.item(vector, 0)


def _zeros(like: Any, rows: int, columns: int) -> Any:
    return [[lanes.spread(like.dtype.type(0))] * columns] * rows


def _added(sums: Any, factor: Any, vectors: Any) -> Any:
    return [sums[n] + factor * vectors[n] for n in range(len(sums))]


def product(out: Any, start: Any, left: Any, right: Any, depth: int, tile: Tile) -> None:
    """One tile of `out = start + left @ right`. Its columns are whole vectors.

    `left` may have any strides. `right` is flat: for each of `depth` steps, a row of the tile.
    """
    width, sums = lanes.count(out), _zeros(out, tile.rows, tile.columns)
    for i in range(tile.rows):
        for j in range(tile.columns):
            lanes.prefetch(out[i], j * width)
    for k in range(depth):
        vectors = [lanes.load(right, (k * tile.columns + j) * width) for j in range(tile.columns)]
        sums = [_added(sums[i], left[i, k], vectors) for i in range(tile.rows)]
    # `start` is added last: a long product then sums block by block, and keeps its digits.
    for i in range(tile.rows):
        for j in range(tile.columns):
            lanes.store(out[i], j * width, lanes.load(start[i], j * width) + sums[i][j])


def weighted_sums(
    out: Any, source: Any, starts: Any, offsets: Any, weights: Any, bias: Any, tile: Tile
) -> None:
    """For each row i of the tile, and the vector at each of its columns' starts s:

    `out[i, s] = bias[i] + sum(weights[k, i] * source[offsets[k] + s])`
    """
    places = [starts[j] for j in range(tile.columns)]
    sums = [[lanes.spread(bias[i])] * tile.columns for i in range(tile.rows)]
    for k in range(len(offsets)):
        offset = offsets[k]
        vectors = [lanes.load(source, offset + place) for place in places]
        sums = [_added(sums[i], weights[k * tile.rows + i], vectors) for i in range(tile.rows)]
    for i in range(tile.rows):
        for j in range(tile.columns):
            lanes.store(out[i], places[j], sums[i][j])


def add_dots(out: Any, left: Any, right: Any, offsets: Any, starts: Any, tile: Tile) -> None:
    """For each row i and column j of the tile, over the vectors at all the starts s:

    `out[i, j] += sum(left[i, s] * right[offsets[j] + s])`
    """
    lines = [offsets[j] for j in range(tile.columns)]
    sums, width = _zeros(out, tile.columns, tile.rows), lanes.count(out)
    for start in starts:
        factors = [lanes.load(left[i], start) for i in range(tile.rows)]
        sums = [
            _added(sums[j], lanes.load(right, lines[j] + start), factors)
            for j in range(tile.columns)
        ]
    vectors = [sums[n // tile.rows][n % tile.rows] for n in range(tile.rows * tile.columns)]
    for first in range(0, len(vectors), width):
        batch = vectors[first : first + width]
        totals = _lane_sums(batch + _zeros(out, 1, width - len(batch))[0])
        for lane in range(len(batch)):
            j, i = divmod(first + lane, tile.rows)
            out[i, j] += lanes.item(totals, lane)


def _lane_sums(vectors: Any) -> Any:
    """A vector whose lane i is the sum of `vectors[i]`. Merging pairs shares the shuffles."""
    evens, odds = _EVENS_AND_ODDS[len(vectors)]
    for _ in range(_HALVINGS):
        if len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [lanes.shuffle(a, b, evens) + lanes.shuffle(a, b, odds) for a, b in pairs]
    return vectors[0]
