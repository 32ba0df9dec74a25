"""Copies and views that repeat, pad or cut up an array."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays.blocks import zeros
from opgrad_runtime.arrays.policy import SHORT_ROW
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.shape.shapes import key_along
from opgrad_runtime.tensor import promotion


def _margins(rank: int, pad: Sequence[int]) -> list[tuple[int, int]]:
    """(before, after) for each dimension. `pad` starts from the last one."""
    return [(0, 0)] * (rank - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))


def padded_shape(shape: Shape, pad: Sequence[int]) -> Shape:
    return _placement(tuple(shape), tuple(pad))[0]


def pad_constant(xp: Any, array: Any, pad: Sequence[int], value: Any) -> Any:
    promotion.check_fit(array.dtype, value)
    shape, kept, placed = _placement(array.shape, tuple(pad))
    result = xp.empty(shape, array.dtype)
    result.fill(value)
    result[placed] = array[kept]
    return result


@functools.lru_cache(maxsize=256)
def _placement(shape: Shape, pad: tuple[int, ...]) -> tuple[Shape, Any, Any]:
    """The padded shape, the key of the elements that stay, and the key of their new place."""
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise RuntimeError(f"`pad` must hold at most {len(shape)} pairs, got {pad}")
    padded, kept, placed = [], [], []
    for length, (before, after) in zip(shape, _margins(len(shape), pad), strict=True):
        if length + before + after < 0:
            raise RuntimeError(f"{pad} takes more from the shape {shape} than it has")
        padded.append(length + before + after)
        start = max(-before, 0)
        stop = max(length + min(after, 0), start)
        kept.append(slice(start, stop))
        placed.append(slice(start + before, stop + before))
    return tuple(padded), tuple(kept), tuple(placed)


def rolled(xp: Any, array: Any, shift: int, dim: int) -> Any:
    """As `roll`, which takes ten times as long to start."""
    cut, dim = -shift % (array.shape[dim] or 1), dim % array.ndim
    parts = array[key_along(dim, slice(cut, None))], array[key_along(dim, slice(cut))]
    return xp.concatenate(parts, dim)


def diagonal_extent(shapes: Sequence[Shape]) -> Shape:
    return (*shapes[0][:-2], *(sum([shape[dim] for shape in shapes]) for dim in (-2, -1)))


def diagonal_keys(shapes: Sequence[Shape]) -> list[tuple[Any, ...]]:
    """The basic index of each block of a block diagonal matrix."""
    ends = (itertools.accumulate([shape[dim] for shape in shapes], initial=0) for dim in (-2, -1))
    corners = itertools.pairwise(zip(*ends, strict=True))
    return [
        (..., slice(top, bottom), slice(left, right)) for (top, left), (bottom, right) in corners
    ]


def block_diagonal(xp: Any, blocks: Sequence[Any]) -> Any:
    shapes = [block.shape for block in blocks]
    result = zeros(xp, diagonal_extent(shapes), blocks[0].dtype)
    for key, block in zip(diagonal_keys(shapes), blocks, strict=True):
        result[key] = block
    return result


def windows(xp: Any, array: Any, dim: int, size: int, step: int) -> Any:
    """A view of sliding windows. Where they overlap, it is read-only."""
    count = (array.shape[dim] - size) // step + 1
    shape = (*array.shape[:dim], count, *array.shape[dim + 1 :], size)
    stride, step = array.strides[dim], min(step, array.shape[dim] + 1)  # so that it fits 64 bits
    strides = (*array.strides[:dim], stride * step, *array.strides[dim + 1 :], stride)
    view = xp.lib.stride_tricks.as_strided(array, shape, strides)
    if xp is np and step < size and count > 1:
        view.flags.writeable = False
    return view


def sum_windows(xp: Any, pieces: Any, shape: Shape, dim: int, step: int) -> Any:
    """The transpose of `windows`."""
    total = xp.zeros(shape, pieces.dtype)
    count, size = pieces.shape[dim], pieces.shape[-1]
    # Each pass adds a set of elements that do not overlap: a window, or a part of every window.
    if count * step < size:
        for at in range(count):
            piece = xp.moveaxis(pieces[key_along(dim, at)], -1, dim)
            total[key_along(dim, slice(at * step, at * step + size))] += piece
        return total
    widest = step if step >= SHORT_ROW else 1
    for start in range(0, size, widest):
        width = min(widest, size - start)
        rest = total[key_along(dim, slice(start, start + (count - 1) * step + width))]
        windows(xp, rest, dim, width, step)[...] += pieces[..., start : start + width]
    return total


def spans(dim: int, ends: Sequence[int | None]) -> list[tuple[Any, ...]]:
    """The basic index of each stretch between neighbours in `ends`."""
    return [key_along(dim, slice(*span)) for span in itertools.pairwise(ends)]


def spans_of_lengths(dim: int, lengths: Sequence[int]) -> list[tuple[Any, ...]]:
    return spans(dim, list(itertools.accumulate(lengths, initial=0)))


def negated(pad: Sequence[int]) -> tuple[int, ...]:
    return tuple([-width for width in pad])


def combinations(xp: Any, count: int, r: int, with_replacement: bool) -> Any:
    """Each choice of `r` positions below `count` as a row, in lexicographic order."""
    chosen = xp.arange(count)[:, None]
    for taken in range(1, r):
        lowest = chosen[:, -1] + (not with_replacement)
        # Positions too late to be followed by enough others are left out at once.
        options = xp.maximum(count - lowest - (0 if with_replacement else r - 1 - taken), 0)
        parents = xp.repeat(xp.arange(len(chosen)), options)
        following = xp.arange(len(parents)) + (lowest + options - options.cumsum())[parents]
        chosen = xp.column_stack([chosen[parents], following])
    return chosen
