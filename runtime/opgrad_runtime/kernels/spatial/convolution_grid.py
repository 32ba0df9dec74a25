"""The flat layout in which the compiled convolution works.

The padded input is dealt into one grid per phase of the stride, and the output lies on a grid of
the same size. With all samples' grids end to end, each tap reads one phase at a constant distance
from the output's place, whatever the rank, stride and dilation. So the loops need only contiguous
vectors, and no patches.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.spatial.sliding import Window


class Placement(NamedTuple):
    """Where the elements of one channel of one sample lie on some grids."""

    runs: Any  # rows of (first cell, first element, length), in order within each grid
    bounds: Any  # grid g has the runs from bounds[g] to bounds[g + 1]
    step: int  # elements from one cell of a run to the next
    cells: int  # in a grid


def _runs(size: Shape, grid: Shape, stride: Shape, padding: Shape, phase: Shape) -> Any:
    firsts = [(r - p) % s for r, p, s in zip(phase, padding, stride, strict=True)]
    along = [np.arange(*axis) for axis in zip(firsts, size, stride, strict=True)]
    if not all(map(len, along)):
        return np.empty((0, 3), np.int64)
    heads = np.ix_(*along[:-1], along[-1][:1])
    places = [(at + p) // s for at, p, s in zip(heads, padding, stride, strict=True)]
    cells = np.ravel_multi_index(places, grid).ravel()
    elements = np.ravel_multi_index(heads, size).ravel()
    length = len(along[-1])
    continues = (np.diff(cells) == length) & (np.diff(elements) == length * stride[-1])
    kept = np.flatnonzero(np.append(True, ~continues))
    return np.stack([cells[kept], elements[kept], np.diff(kept, append=len(cells)) * length], 1)


class Grid:
    def __init__(self, window: Window) -> None:
        self.window = window
        # The padding in front of a row also serves as that behind the row before.
        self.size = tuple(
            max(count, count + (k - 1) * d // s - p // s, -(-(n + p) // s))
            for n, k, count, s, p, d in window.axes()
        )
        self.cells = math.prod(self.size)
        reach = np.indices(window.kernel).reshape(len(self.size), -1).T * window.dilation
        shifts, phases = np.divmod(reach, window.stride)
        # For each tap, its distance on the grid and which of the phases in use it reads.
        self.distances = shifts @ np.cumprod((1, *self.size[:0:-1]))[::-1]
        self.halo = int(self.distances.max())
        used, which = np.unique(phases, axis=0, return_inverse=True)
        self.phases, self.phase_of_tap = list(map(tuple, used.tolist())), which.ravel()
        ones, zeros = (1,) * len(self.size), (0,) * len(self.size)
        self.output = self._placement(window.target, ones, zeros, [zeros])
        self.input = self._placement(window.source, window.stride, window.padding, self.phases)

    def _placement(
        self, size: Shape, stride: Shape, padding: Shape, phases: list[Shape]
    ) -> Placement:
        runs = [_runs(size, self.size, stride, padding, phase) for phase in phases]
        bounds = np.cumsum([0, *map(len, runs)])
        return Placement(np.concatenate(runs), bounds, stride[-1], self.cells)

    @functools.cached_property
    def each_phase(self) -> list[tuple[Placement, Any]]:
        """Every phase of the input, with the taps that read it, which may be none."""
        window, found = self.window, []
        for phase in itertools.product(*map(range, window.stride)):
            number = self.phases.index(phase) if phase in self.phases else -1
            placement = self._placement(window.source, window.stride, window.padding, [phase])
            found.append((placement, np.flatnonzero(self.phase_of_tap == number)))
        return found


grid_of = functools.lru_cache(128)(Grid)
