"""Padding that repeats an array's own elements, and its transpose.

`pad` holds the widths before and after each dimension, starting from the last.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.indexing import gathering
from opgrad_runtime.kernels.shape import tiling
from opgrad_runtime.kernels.spatial import sliding


def check(shape: Shape, pad: Shape, mode: str) -> None:
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(
            f"`mode` must be 'constant', 'reflect', 'replicate' or 'circular', got {mode!r}"
        )
    rank = len(pad) // 2
    if not rank or len(shape) not in (rank + 1, rank + 2):
        raise NotImplementedError(
            f"mode {mode!r} pads all dimensions but the first one or two, "
            f"got {len(pad)} amounts for shape {tuple(shape)}"
        )
    for length, front, back in zip(
        sliding.filled(shape, rank), pad[-2::-2], pad[::-2], strict=True
    ):
        kept = length + min(front, 0) + min(back, 0)
        widest = {"reflect": length - 1, "circular": kept, "replicate": math.inf}[mode]
        if max(front, back) > widest or length + front + back < 1:
            raise RuntimeError(
                f"mode {mode!r} cannot pad a length of {length} by {front} and {back}"
            )


@sliding.remembered
def _margins(length: int, before: int, after: int, mode: str) -> tuple[Any, ...]:
    """The positions that the margin in front repeats, and those of the margin behind."""
    front, back = np.arange(-before, 0), np.arange(length, length + after)
    if mode == "reflect":
        front, back = -front, 2 * (length - 1) - back
    elif mode == "circular":
        front, back = front + length, back - length
    return front.clip(0, length - 1), back.clip(0, length - 1)


def _sides(shape: Shape, pad: Shape, mode: str) -> list[tuple[Any, ...]]:
    """Each padded dimension of an unpadded `shape`, from the last, with its two margins."""
    axes = zip(range(len(shape) - 1, -1, -1), pad[::2], pad[1::2], strict=False)
    return [(dim, *_margins(shape[dim], before, after, mode)) for dim, before, after in axes]


def extend(xp: Any, array: Any, pad: Shape, mode: str) -> Any:
    """For widths that are not negative."""
    if fast.worthwhile(array.size, array):
        out = fast.empty(tiling.padded_shape(array.shape, pad), array.dtype)
        _run(_extend, contiguous(array), out, pad, mode)
        return out
    for dim, *margins in _sides(array.shape, pad, mode):
        front, back = (array.take(xp.asarray(each), dim) for each in margins)
        array = xp.concatenate([front, array, back], dim)
    return array


def fold(xp: Any, array: Any, pad: Shape, mode: str) -> Any:
    """The transpose of `extend`."""
    shape = tiling.padded_shape(array.shape, tiling.negated(pad))
    if fast.worthwhile(array.size, array):
        out = fast.empty(shape, array.dtype)
        _run(_fold, out, contiguous(array), pad, mode)
        return out
    for dim, front, back in _sides(shape, pad, mode):
        keys = tiling.spans_of_lengths(dim, [len(front), shape[dim], len(back)])
        head, middle, tail = (array[key] for key in keys)
        array = gathering.add_slices(xp, middle.copy(), dim, xp.asarray(front), head)
        array = gathering.add_slices(xp, array, dim, xp.asarray(back), tail)
    return array


def _run(loop: Any, plain: Any, padded: Any, pad: Shape, mode: str) -> None:
    (_, front, back), *outer = _sides(plain.shape, pad, mode)
    rows, height = np.zeros(1, np.int64), 1  # for each padded row of a plane, the one it repeats
    for dim, above, below in outer:
        picks = np.concatenate([above, np.arange(plain.shape[dim]), below])
        rows, height = (picks[:, None] * height + rows).ravel(), height * plain.shape[dim]
    plain = plain.reshape(-1, height, plain.shape[-1])
    padded = padded.reshape(len(plain), len(rows), -1)
    fast.split(loop, len(plain), plain, padded, rows, front, back, work=padded.size)


@fast.loop
def _extend(start: int, stop: int, plain: Any, out: Any, rows: Any, front: Any, back: Any) -> None:
    for plane in range(start, stop):
        for row in range(len(rows)):
            source, line = plain[plane, rows[row]], out[plane, row]
            middle, tail = line[len(front) :], line[len(front) + len(source) :]
            for at in range(len(front)):
                line[at] = source[front[at]]
            for at in range(len(source)):
                middle[at] = source[at]
            for at in range(len(back)):
                tail[at] = source[back[at]]


@fast.loop
def _fold(start: int, stop: int, out: Any, padded: Any, rows: Any, front: Any, back: Any) -> None:
    for plane in range(start, stop):
        out[plane].fill(0)
        for row in range(len(rows)):
            total, line = out[plane, rows[row]], padded[plane, row]
            middle, tail = line[len(front) :], line[len(front) + len(total) :]
            for at in range(len(total)):
                total[at] += middle[at]
            for at in range(len(front)):
                total[front[at]] += line[at]
            for at in range(len(back)):
                total[back[at]] += tail[at]
