"""Walking broadcast and strided arrays together, in rows that are as long as can be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays import buffers
from opgrad_runtime.arrays.copies import copy

Array: TypeAlias = np.ndarray[Any, Any]
SHORTEST_ROW = 16  # one vector


class Walk:
    """Rows, along which each input is either contiguous or constant. It holds no arrays, and
    serves any with the same shapes and strides.

    A last axis of up to `widest` elements is no row, but is written out in each step along one.
    Outputs are dense, with their axes in the order of the largest input's, as NumPy's are.
    """

    def __init__(self, shape: tuple[int, ...], inputs: Sequence[Array], widest: int) -> None:
        self.shape, self.steps = shape, math.prod(shape)
        self.order: list[int] | None = None  # of the axes, outermost first, unless as they come
        self.copied: list[int] = []  # the inputs that must be made `dense` first
        self.length, self.width, self.has_short_rows = self.steps, 1, False
        self.moving = tuple([each.size > 1 for each in inputs])
        self.wide = (False,) * len(inputs)  # whether each varies within a step
        # The axes beyond the row, innermost first. Each is a length, then each input's stride.
        self.outer: list[list[int]] = []
        if not all(x.size == 1 or (x.size == self.steps and x.flags.c_contiguous) for x in inputs):
            self._arrange([_strides(each, shape) for each in inputs], widest)

    def _arrange(self, strides: list[Sequence[int]], widest: int) -> None:
        shape = self.shape
        axes = [axis for axis, length in enumerate(shape) if length > 1]
        leader = next((s for s in strides if all(s[axis] for axis in axes)), None)
        if leader and (ordered := sorted(axes, key=lambda axis: -abs(leader[axis]))) != axes:
            self.order = [axis for axis, length in enumerate(shape) if length == 1] + ordered
            axes = ordered

        def merged() -> list[list[int]]:
            return _merged([[shape[axis], *[s[axis] for s in strides]] for axis in axes])

        row, *outer = merged()
        self.has_short_rows = bool(outer) and row[0] < SHORTEST_ROW
        if not self.has_short_rows:
            fits = [stride in (0, 1) for stride in row[1:]]
        elif row[0] <= widest and outer[0][0] >= SHORTEST_ROW:
            usual = (0, 0), (0, 1), (1, 0), (1, row[0])
            fits = [pair in usual for pair in zip(row[1:], outer[0][1:], strict=True)]
        else:
            fits = [not any(each) for each in strides]
        self.copied = [position for position, is_fit in enumerate(fits) if not is_fit]
        dense = [0] * len(shape)
        for place, axis in enumerate(axes):
            dense[axis] = math.prod([shape[each] for each in axes[place + 1 :]])
        for position in self.copied:
            strides[position] = dense
        row, *outer = merged()
        if outer and row[0] < SHORTEST_ROW:
            self.width, self.wide = row[0], tuple(map(bool, row[1:]))
            self.steps //= self.width
            row, *outer = outer
        self.length, self.moving, self.outer = row[0], tuple(map(bool, row[1:])), outer

    def dense(self, array: Array) -> Array:
        array = np.broadcast_to(array, self.shape).transpose(self.order or range(len(self.shape)))
        return array if array.flags.c_contiguous else copy(array)

    def maker(self, dtype: Any) -> Callable[[], Array]:
        """A function that gives an empty output."""
        if self.order is None:
            return buffers.maker(self.shape, dtype)
        dense = buffers.maker(tuple([self.shape[axis] for axis in self.order]), dtype)
        back = np.argsort(self.order).tolist()
        return lambda: dense().transpose(back)


def _strides(array: Array, shape: tuple[int, ...]) -> Sequence[int]:
    """In elements, and 0 where the array is broadcast."""
    pairs = zip(array.shape, array.strides, strict=True)
    return [0] * (len(shape) - array.ndim) + [step // array.itemsize * (n > 1) for n, step in pairs]


def _merged(axes: list[list[int]]) -> list[list[int]]:
    """Innermost first, with neighbours joined wherever every input steps across them evenly."""
    merged = [axes[-1]]
    for axis in reversed(axes[:-1]):
        length, *strides = inner = merged[-1]
        if axis[1:] == [length * stride for stride in strides]:
            inner[0] *= axis[0]
        else:
            merged.append(axis)
    return merged
