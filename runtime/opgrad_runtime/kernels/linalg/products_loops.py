"""Matrix products in register tiles, for operands of any strides. Importing this loads LLVM."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import machine
from opgrad_runtime.arrays import fast, tiles
from opgrad_runtime.arrays.tiles import Tile
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.patterns import broadcast_shapes

_BYTES, _ = machine.register_file()
IS_WIDE = _BYTES == 64
PAYS = _BYTES >= 32  # on narrower vectors it has not been timed against BLAS
# A block of the right operand is packed to stay in the second-level cache.
_DEPTH, _BLOCK_BYTES = 256, 2048
_PITCH = _DEPTH + 16  # of a tile's copied rows, which then fall in different sets of the cache
_STRIPS = 8  # tiles' rows of a transposed left operand are gathered together, in whole cache lines
_BAND = 8  # rows of the right operand are read along together, as many as the CPU reads ahead in
# One for all shapes: larger ones gain a few percent, and each takes half a second to compile.
_TILE = Tile(8 if IS_WIDE else 6, 2)


def matmul(left: Any, right: Any, bias: Any, work: int) -> Any:
    (rows, _), columns, dtype = left.shape[-2:], right.shape[-1], left.dtype
    batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    out = fast.empty((*batch, rows, columns), dtype)
    width = _TILE.columns * _BYTES // dtype.itemsize
    start = np.zeros(columns + width, dtype)
    if bias is not None:
        start[:columns] = bias
    matrices = out.reshape(-1, rows, columns)
    # Each thread takes whole matrices, or else a share of one's rows or columns.
    shares = fast.get_num_threads() if len(matrices) < 4 * fast.get_num_threads() else 1
    by_columns = int(columns >= rows and columns >= shares * width)
    job = _stack(left, batch), _stack(right, batch), start, matrices, shares, by_columns, _TILE
    fast.split(_products, len(matrices) * shares, *job, work=work)
    return out


def panels(right: Any, tile: Tile) -> Any:
    """A whole right operand packed for these tiles, as (panels, depth, width)."""
    (depth, columns), width = right.shape, tile.columns * _BYTES // right.itemsize
    packed = fast.empty(-(-columns // width) * depth * width, right.dtype)
    _pack_whole(0, 1, packed, _stack(right, ()), tile)
    return packed.reshape(-1, depth, width)


def _stack(array: Any, batch: Shape) -> tuple[Any, ...]:
    """Matrices of any strides, which all compile as one: the first element, where each matrix
    starts, and their shape and strides.
    """
    *outer, by_row, by_column = [stride // array.itemsize for stride in array.strides]
    offsets = _offsets(batch, array.shape[:-2], tuple(outer))
    return array[(0,) * (array.ndim - 1)][:1], offsets, array.shape[-2:], (by_row, by_column)


@functools.lru_cache(maxsize=64)
def _offsets(batch: Shape, own: Shape, strides: Shape) -> Any:
    offsets = np.zeros(own, np.int64)
    for index, stride in zip(np.indices(own, sparse=True), strides, strict=True):
        offsets += index * stride
    return np.broadcast_to(offsets, batch).flatten()


def _matrix(stack: Any, number: int) -> Any:
    first, offsets, shape, strides = stack
    return lanes.view(first, offsets[number], shape, strides)


def _along_rows(matrix: Any, by_row: int) -> Any:
    """The same matrix, once its rows are known to be dense."""
    return lanes.view(matrix, 0, matrix.shape, (by_row, 1))


@fast.loop(name="matmul", vectorise=False)
def _products(
    first: int, last: int, lefts: Any, rights: Any, start: Any, outs: Any, shares: int,
    by_columns: int, tile: Tile,
) -> None:  # fmt: skip
    (rows, depth), (left_row, left_step), columns = lefts[2], lefts[3], outs.shape[2]
    height, width = tile.rows, tile.columns * lanes.count(outs)
    block_width = _BLOCK_BYTES // outs.dtype.itemsize
    packed = np.empty(_DEPTH * block_width, outs.dtype)
    strips = np.empty(_STRIPS * height * _DEPTH, outs.dtype)
    edge = np.empty((height, width), outs.dtype)
    tiles.clear(strips)  # what pads a tile is never kept, but a subnormal there would be slow
    tiles.clear(edge)
    even_depth = -(-depth // (-(-depth // _DEPTH) * 16)) * 16
    for task in range(first, last):
        matrix, share = divmod(task, shares)
        left, right, out = _matrix(lefts, matrix), _matrix(rights, matrix), outs[matrix]
        top, bottom, begin, end = 0, rows, 0, columns
        if by_columns:
            begin, end = _share(columns, width, share, shares)
        else:
            top, bottom = _share(rows, height, share, shares)
        for block in range(begin, end, block_width):
            block_end = min(end, block + block_width)
            for done in range(0, depth, even_depth):
                count = min(even_depth, depth - done)
                _pack(packed, right[done : done + count, block:block_end], rights[3], width)
                by_rows = lanes.view(strips, 0, (height, count), (_PITCH, 1))
                for row in range(top, bottom, height):
                    tall, strip = min(height, bottom - row), (row - top) // height % _STRIPS
                    ahead = left[row : min(bottom, row + _STRIPS * height), done : done + count]
                    if left_step == 1:
                        _copy(by_rows, _along_rows(ahead, left_row), tall, count)
                    elif strip == 0:
                        _gather(strips, ahead, left_row, left_step, height)
                    by_steps = lanes.view(
                        strips, strip * count * height, by_rows.shape, (1, height)
                    )
                    for column in range(block, block_end, width):
                        panel = lanes.view(packed, (column - block) * count, (count * width,), (1,))
                        target = lanes.view(out, row * columns + column, edge.shape, (columns, 1))
                        wide = min(width, block_end - column)
                        is_whole = tall == height and wide == width
                        to = target if is_whole else edge
                        # The depth's first block starts from the bias, the rest from the sums.
                        initial = to if done else lanes.view(start, column, edge.shape, (0, 1))
                        if done and not is_whole:
                            _copy(edge, target, tall, wide)
                        # With constant steps, the inner loop works out no addresses.
                        if left_step == 1:
                            tiles.product(to, initial, by_rows, panel, count, tile)
                        else:
                            tiles.product(to, initial, by_steps, panel, count, tile)
                        if not is_whole:
                            _copy(target, edge, tall, wide)


def _share(length: int, unit: int, share: int, shares: int) -> tuple[int, int]:
    units = -(-length // unit)
    return units * share // shares * unit, min(length, units * (share + 1) // shares * unit)


def _copy(target: Any, source: Any, rows: int, columns: int) -> None:
    for j in range(tiles.copy_vectors(target, source, rows, columns), columns):
        for i in range(rows):
            target[i, j] = source[i, j]


def _gather(strips: Any, left: Any, by_row: int, by_step: int, height: int) -> None:
    """Rows of the left operand, those of each tile side by side. The last row fills its tile."""
    rows, count = left.shape
    whole, steps = rows // height * height if by_row == 1 else 0, _along_rows(left.T, by_step)
    for k in range(count):
        for first in range(0, whole, height):
            lanes.store(strips, first * count + k * height, lanes.load(steps[k], first, height))
    for first in range(whole, rows, height):
        for k in range(count):
            for i in range(height):
                strips[first * count + k * height + i] = left[min(first + i, rows - 1), k]


@fast.loop(name="products_loops.pack", vectorise=False)
def _pack_whole(_start: int, _stop: int, packed: Any, rights: Any, tile: Tile) -> None:
    _pack(packed, _matrix(rights, 0), rights[3], tile.columns * lanes.count(packed))


def _pack(packed: Any, right: Any, strides: tuple[int, int], width: int) -> None:
    """Panels of `width` columns, each with its rows in a run. Padding is zero."""
    (count, columns), (by_step, by_column), side = right.shape, strides, lanes.count(packed)
    if by_column == 1:
        for k in range(0, count, _BAND):
            for first in range(0, columns, width):
                band = lanes.view(packed, first * count + k * width, (_BAND, width), (width, 1))
                source = _along_rows(right[k:, first:], by_step)
                tiles.copy_vectors(band, source, min(_BAND, count - k), min(width, columns - first))
    for first in range(0, columns, width):
        panel = lanes.view(packed, first * count, (count, width), (width, 1))
        source, wide = right[:, first:], min(width, columns - first)
        # Whole vectors cover this corner of the panel. The rest is copied element by element.
        fast_rows, fast_columns = 0, wide // side * side
        if by_column == 1:
            fast_rows = count
        elif by_step == 1:
            fast_rows = count // side * side
            for j in range(0, fast_columns, side):
                for k in range(0, fast_rows, side):
                    tiles.transpose_square(panel[k:, j:], _along_rows(source[k:, j:].T, by_column))
        for k in range(fast_rows if fast_columns == width else 0, count):
            for j in range(fast_columns if k < fast_rows else 0, width):
                panel[k, j] = source[k, j] if j < wide else packed.dtype.type(0)
