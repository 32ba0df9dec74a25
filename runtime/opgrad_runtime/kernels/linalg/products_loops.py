"""Matrix products in register tiles, for operands of any strides. Importing this loads Numba."""

from __future__ import annotations

import functools
import threading
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.jit import tiles
from opgrad_runtime.arrays.jit.primitives import pointer
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.patterns import broadcast_shapes

IS_WIDE = tiles.VECTOR_BYTES == 64
PAYS = tiles.VECTOR_BYTES >= 32  # on narrower vectors it has not been timed against BLAS
_BYTES = tiles.VECTOR_BYTES
# A block of the right operand is packed to stay in the second-level cache.
_DEPTH, _BLOCK_BYTES = 256, 2048
_PITCH = _DEPTH + 16  # of a tile's copied rows, which then fall in different sets of the cache
_STRIPS = 8  # tiles' rows of a transposed left operand are gathered together, in whole cache lines
_BAND = 8  # rows of the right operand are read along together, as many as the CPU reads ahead in
_TILES = {4: tiles.tile(6, 4), 2: tiles.tile(12, 2)} if IS_WIDE else {2: tiles.tile(6, 2)}


class _Scratch(threading.local):
    """Each thread packs into a block of its own, which stays in its core's cache."""

    def __init__(self) -> None:
        self.block = fast.empty(_DEPTH * _BLOCK_BYTES, np.uint8)


_scratch = _Scratch()


def matmul(left: Any, right: Any, bias: Any, work: int) -> Any:
    (rows, depth), columns, dtype = left.shape[-2:], right.shape[-1], left.dtype
    batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    out = fast.empty((*batch, rows, columns), dtype)
    vectors = -(-columns * dtype.itemsize // _BYTES)
    shape = _TILES[min(_TILES, key=lambda width: -vectors % width * 8 // vectors)]
    width = len(shape[1]) * _BYTES // dtype.itemsize
    start = np.zeros(columns + width, dtype)
    if bias is not None:
        start[:columns] = bias
    offsets = [_offsets(batch, each.shape[:-2], each.strides[:-2]) for each in (left, right)]
    # Each thread takes whole matrices, or else a share of one's rows or columns.
    shares = fast.get_num_threads() if len(offsets[0]) < 4 * fast.get_num_threads() else 1
    by_columns = columns >= rows and columns >= shares * width
    steps = [step // dtype.itemsize for each in (left, right) for step in each.strides[-2:]]
    addresses = [each.ctypes.data for each in (left, right, out)]
    plan = np.array([rows, depth, columns, *steps, *addresses, shares, by_columns])
    count = len(offsets[0]) * shares
    fast.split(_part, count, plan, *offsets, start, shape, (left, right, out), work=work)
    return out


def panels(right: Any, shape: Any) -> Any:
    """A whole right operand packed for tiles of `shape`, as (panels, depth, width)."""
    (depth, columns), width = right.shape, len(shape[1]) * _BYTES // right.itemsize
    packed = fast.empty(-(-columns // width) * depth * width, right.dtype)
    by_step, by_column = (step // right.itemsize for step in right.strides)
    _pack(packed, right.ctypes.data, by_step, by_column, depth, columns, width)
    return packed.reshape(-1, depth, width)


@functools.lru_cache(maxsize=64)
def _offsets(batch: Shape, own: Shape, strides: Shape) -> Any:
    """Where each matrix starts, in bytes."""
    offsets = np.zeros(own, np.int64)
    for index, stride in zip(np.indices(own, sparse=True), strides, strict=True):
        offsets += index * stride
    return np.broadcast_to(offsets, batch).flatten()


def _part(first: int, last: int, *args: Any) -> None:
    """Run one thread's share.

    The last argument keeps the arrays alive if Ctrl-C ends the caller.
    """
    _products(first, last, *args[:-1], _scratch.block.view(args[3].dtype))


@fast.loop(name="matmul")
def _products(
    first: int, last: int, plan: Any, lefts: Any, rights: Any, start: Any, shape: Any, packed: Any
) -> None:
    rows, depth, columns, size = plan[0], plan[1], plan[2], packed.itemsize
    left_row, left_step, right_step, right_column = plan[3], plan[4], plan[5], plan[6]
    height, width, shares = len(shape[0]), len(shape[1]) * _BYTES // size, plan[10]
    strips = np.zeros(_STRIPS * height * _DEPTH, packed.dtype)
    edge = np.zeros((height, width), packed.dtype)
    for task in range(first, last):
        matrix, share = task // shares, task % shares
        top, bottom, begin, end = 0, rows, 0, columns
        if plan[11]:
            begin, end = _share(columns, width, share, shares)
        else:
            top, bottom = _share(rows, height, share, shares)
        left, right = plan[7] + lefts[matrix], plan[8] + rights[matrix]
        out = plan[9] + matrix * rows * columns * size
        even_depth = -(-depth // (-(-depth // _DEPTH) * 16)) * 16
        for block in range(begin, end, _BLOCK_BYTES // size):
            block_end = min(end, block + _BLOCK_BYTES // size)
            for done in range(0, depth, even_depth):
                count = min(even_depth, depth - done)
                source = right + (done * right_step + block * right_column) * size
                _pack(packed, source, right_step, right_column, count, block_end - block, width)
                for row in range(top, bottom, height):
                    tall = min(height, bottom - row)
                    at = left + (row * left_row + done * left_step) * size
                    strip = 0 if left_step == 1 else (row - top) // height % _STRIPS
                    if left_step == 1:
                        _copy(
                            packed, np.int64(strips.ctypes.data), _PITCH, at, left_row, tall, count
                        )
                    elif strip == 0:
                        ahead = min(_STRIPS * height, bottom - row)
                        _gather(strips, at, left_row, left_step, ahead, count, shape)
                    at = np.int64(strips.ctypes.data) + strip * count * height * size
                    for column in range(block, block_end, width):
                        panel = np.int64(packed.ctypes.data) + (column - block) * count * size
                        target = out + (row * columns + column) * size
                        wide = min(width, block_end - column)
                        is_whole = tall == height and wide == width
                        to = target if is_whole else np.int64(edge.ctypes.data)
                        pitch = columns if is_whole else width
                        # The depth's first block starts from the bias, the rest from the sums.
                        initial = to if done else np.int64(start.ctypes.data) + column * size
                        if done and not is_whole:
                            _copy(packed, to, width, target, columns, tall, wide)
                        tile = to, pitch, initial, pitch if done else 0, at, panel, count
                        _multiply(packed, tile, left_step == 1, shape)
                        if not is_whole:
                            _copy(packed, target, columns, to, width, tall, wide)


@fast.inline
def _share(length: int, unit: int, share: int, shares: int) -> tuple[int, int]:
    units = -(-length // unit)
    return units * share // shares * unit, min(length, units * (share + 1) // shares * unit)


@fast.inline
def _multiply(like: Any, tile: Any, is_by_rows: bool, shape: Any) -> None:
    """With constant steps in the left operand, the inner loop works out no addresses."""
    to, pitch, start, step, left, right, count = tile
    if is_by_rows:
        tiles.product(like, to, pitch, start, step, left, _PITCH, 1, right, count, shape)
    else:
        tiles.product(like, to, pitch, start, step, left, 1, len(shape[0]), right, count, shape)


@fast.inline
def _copy(like: Any, to: int, pitch: int, at: int, step: int, rows: int, columns: int) -> None:
    lanes = _BYTES // like.itemsize
    tiles.copy_vectors(like, to, pitch, at, step, rows, columns // lanes)
    source, target = pointer(at, like.dtype.type), pointer(to, like.dtype.type)
    for j in range(columns // lanes * lanes, columns):
        for i in range(rows):
            target[i * pitch + j] = source[i * step + j]


@fast.inline
def _gather(
    strips: Any, at: int, by_row: int, by_step: int, rows: int, count: int, shape: Any
) -> None:
    """Rows of the left operand, those of each tile side by side. The last row fills its tile."""
    height, size, to = len(shape[0]), strips.itemsize, np.int64(strips.ctypes.data)
    whole = rows // height * height if by_row == 1 else 0
    for k in range(count):
        for first in range(0, whole, height):
            place, origin = first * count + k * height, k * by_step + first
            tiles.copy_column(strips, to + place * size, at + origin * size, shape)
    source, target = pointer(at, strips.dtype.type), pointer(to, strips.dtype.type)
    for first in range(whole, rows, height):
        for k in range(count):
            for i in range(height):
                origin = k * by_step + min(first + i, rows - 1) * by_row
                target[first * count + k * height + i] = source[origin]


@fast.loop
def _pack(
    packed: Any, at: int, by_step: int, by_column: int, count: int, columns: int, width: int
) -> None:
    """Panels of `width` columns, each with its `count` rows in a run. Padding is zero."""
    size = packed.itemsize
    lanes = _BYTES // size
    if by_column == 1:
        for k in range(0, count, _BAND):
            for first in range(0, columns, width):
                to = np.int64(packed.ctypes.data) + (first * count + k * width) * size
                origin, rows = at + (k * by_step + first) * size, min(_BAND, count - k)
                vectors = min(width, columns - first) // lanes
                tiles.copy_vectors(packed, to, width, origin, by_step, rows, vectors)
    for first in range(0, columns, width):
        to, origin = (
            np.int64(packed.ctypes.data) + first * count * size,
            at + first * by_column * size,
        )
        target, source = pointer(to, packed.dtype.type), pointer(origin, packed.dtype.type)
        wide = min(width, columns - first)
        # Whole vectors cover this corner of the panel. The rest is copied element by element.
        fast_rows, fast_columns = 0, wide // lanes * lanes
        if by_column == 1:
            fast_rows = count
        elif by_step == 1:
            fast_rows = count // lanes * lanes
            for j in range(0, fast_columns, lanes):
                for k in range(0, fast_rows, lanes):
                    square = origin + (j * by_column + k) * size
                    tiles.transpose_square(
                        packed, to + (k * width + j) * size, width, square, by_column
                    )
        for k in range(fast_rows if fast_columns == width else 0, count):
            for j in range(fast_columns if k < fast_rows else 0, wide):
                target[k * width + j] = source[k * by_step + j * by_column]
            for j in range(wide, width):
                target[k * width + j] = 0
