"""Walking broadcast and strided arrays together, in rows that are as long as can be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.copies import copy

Array: TypeAlias = np.ndarray[Any, Any]
_SHORTEST_ROW = 16  # one vector


class Walk:
    """The inputs in rows, along which each is either contiguous or constant.

    Outputs are dense, with their axes in the order of the largest input's, as NumPy's are.
    """

    def __init__(self, shape: tuple[int, ...], inputs: Sequence[Array]) -> None:
        self.shape, self.inputs, self.size = shape, list(inputs), math.prod(shape)
        self.order: list[int] | None = None  # of the axes, outermost first, unless as they come
        # The axes beyond the row, innermost first. Each is a length, then each input's stride.
        self.outer: list[list[int]] = []
        self.length = self.size
        self.moving = tuple([each.size > 1 for each in inputs])
        if not all(x.size == 1 or (x.size == self.size and x.flags.c_contiguous) for x in inputs):
            self._arrange()

    def _arrange(self) -> None:
        shape = self.shape
        full = [_strides(each, shape) for each in self.inputs]
        axes = [axis for axis, length in enumerate(shape) if length > 1]
        leader = next((s for s in full if all(s[axis] for axis in axes)), None)
        if leader and (ordered := sorted(axes, key=lambda axis: -abs(leader[axis]))) != axes:
            self.order = [axis for axis, length in enumerate(shape) if length == 1] + ordered
            axes = ordered
        row, *outer = _merged([[shape[axis], *[s[axis] for s in full]] for axis in axes])
        too_short = bool(outer) and row[0] < _SHORTEST_ROW
        awkward = [
            i
            for i, each in enumerate(self.inputs)
            if row[1 + i] not in (0, each.itemsize) or (too_short and any(full[i]))
        ]
        if awkward:
            for i in awkward:
                full[i] = self._make_dense(i)
            row, *outer = _merged([[shape[axis], *[s[axis] for s in full]] for axis in axes])
        self.length, self.outer = row[0], outer
        self.moving = tuple([stride != 0 for stride in row[1:]])

    def _make_dense(self, position: int) -> Sequence[int]:
        each = self.inputs[position]
        order = self.order or range(len(self.shape))
        if each.size != self.size:
            each = np.broadcast_to(each, self.shape)
        each = each.reshape(self.shape).transpose(order)
        dense = each if each.flags.c_contiguous else copy(each)
        self.inputs[position] = dense.transpose(np.argsort(order))
        return self.inputs[position].strides

    def output(self, dtype: Any) -> Array:
        if self.order is None:
            return empty(self.shape, dtype)
        dense = empty(tuple([self.shape[axis] for axis in self.order]), dtype)
        return dense.transpose(np.argsort(self.order))

    def axes(self) -> list[int]:
        """The outer axes end to end, with their strides in elements."""
        found = []
        for length, *strides in self.outer:
            found += [length, *[n // x.itemsize for n, x in zip(strides, self.inputs, strict=True)]]
        return found


def _strides(array: Array, shape: tuple[int, ...]) -> Sequence[int]:
    own = [stride * (n > 1) for n, stride in zip(array.shape, array.strides, strict=True)]
    return [0] * (len(shape) - array.ndim) + own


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
