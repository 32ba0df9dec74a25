"""Compiled direct convolution, over the layout of `convolution_grid`. Importing it loads LLVM.

The grids are cut into strips. A task copies one group's channels of a strip into scratch memory,
unless the last task left them there, and computes one block of channels from them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import machine
from opgrad_runtime.arrays import fast, tiles
from opgrad_runtime.arrays.tiles import Tile
from opgrad_runtime.kernels.spatial.convolution_grid import Placement, grid_of
from opgrad_runtime.kernels.spatial.sliding import Window

_SCRATCH_BYTES = 1 << 18  # to stay in the second-level cache
_ROW_BYTES = 1 << 12  # of a strip, so that a block's rows stay in the first
_LINE_BYTES = 64
_VECTOR_BYTES, _REGISTERS = machine.register_file()


class _Strips(NamedTuple):
    number: int
    length: int
    behind: int  # cells read before a strip
    halo: int  # cells read outside it in all
    pitch: int  # between rows of scratch
    channels: int  # read by each group


def _cut(array: Any, groups: int, placement: Placement, behind: int, halo: int, least: int) -> Any:
    channels, width = array.shape[1] // groups, _VECTOR_BYTES // array.itemsize
    row_bytes = _SCRATCH_BYTES // (channels * (len(placement.bounds) - 1))
    longest = max(max(least, min(row_bytes, _ROW_BYTES)) // array.itemsize, halo)
    cells = len(array) * placement.cells
    number = -(-cells // longest)
    length = -(-cells // number)
    # An odd number of cache lines spreads the rows over the cache's sets.
    line = _LINE_BYTES // array.itemsize
    pitch = (-(-(length + halo + width) // line) | 1) * line
    return _Strips(number, length, behind, halo, pitch, channels)


def _planes(array: Any) -> Any:
    return np.ascontiguousarray(array).reshape(*array.shape[:2], -1)


def _clip(placement: Any, planes: Any, low: int, high: int, pitch: int, found: Any) -> int:
    """List the runs between two cells as (place in scratch, first element, length)."""
    runs, bounds, step, cells = placement
    count = 0
    for grid in range(len(bounds) - 1):
        for sample in range(max(low, 0) // cells, min(planes.shape[0], (high - 1) // cells + 1)):
            origin = sample * cells
            run, end = bounds[grid], bounds[grid + 1]
            while run < end:  # bisect for the first run that ends after `low`
                middle = (run + end) // 2
                if origin + runs[middle, 0] + runs[middle, 2] <= low:
                    run = middle + 1
                else:
                    end = middle
            while run < bounds[grid + 1] and origin + runs[run, 0] < high:
                first = origin + runs[run, 0]
                cut = max(low - first, 0)
                found[count, 0] = grid * pitch + first + cut - low
                found[count, 1] = sample * planes.shape[1] * planes.shape[2] + runs[run, 1]
                found[count, 1] += cut * step
                found[count, 2] = min(runs[run, 2], high - first) - cut
                count += 1
                run += 1
    return count


def _cover(runs: Any, count: int, width: int, starts: Any) -> int:
    """List the starts of as few vectors as cover the runs."""
    vectors, covered = 0, 0
    for run in range(count):
        covered = max(covered, runs[run, 0])
        while covered < runs[run, 0] + runs[run, 2]:
            starts[vectors] = covered
            vectors += 1
            covered += width
    return vectors


def _move(target: Any, to: int, to_step: int, source: Any, at: int, step: int, count: int) -> None:
    if to_step == step == 1:
        tiles.copy(target, to, source, at, count)
    else:
        for i in range(count):
            target[to + i * to_step] = source[at + i * step]


def _transfer(scratch: Any, planes: Any, first: int, runs: Any, step: int, inward: bool) -> None:
    """Copy runs of the planes from `first` on into the rows of scratch, or else back."""
    flat = planes.reshape(planes.size)
    for row in range(len(scratch)):
        for run in range(len(runs)):
            place, element = runs[run, 0], (first + row) * planes.shape[2] + runs[run, 1]
            if inward:
                _move(scratch[row], place, 1, flat, element, step, runs[run, 2])
            else:
                _move(flat, element, step, scratch[row], place, 1, runs[run, 2])


def _begin_strip(scratch: Any, source: Any, reading: Any, strips: Any, low: int, reads: Any) -> Any:
    """Clear the scratch, and list the runs that a strip reads from the cell `low` on."""
    tiles.clear(scratch)
    return _clip(reading, source, low, low + strips.length + strips.halo, strips.pitch, reads)


def _fetch_group(
    scratch: Any, source: Any, reading: Any, strips: Any, group: int, reads: Any
) -> None:
    rows = scratch.reshape(strips.channels, (len(reading.bounds) - 1) * strips.pitch)
    _transfer(rows, source, group * strips.channels, reads, reading.step, True)


@fast.loop(name="convolution.filter", vectorise=False)
def _filter_tasks(
    start: int, stop: int, source: Any, reading: Any, target: Any, writing: Any,
    strips: Any, offsets: Any, weights: Any, bias: Any, tile: Any,
) -> None:  # fmt: skip
    groups, blocks, _ = weights.shape
    rows, columns = tile.rows, tile.columns
    grids, outputs, pitch = len(reading.bounds) - 1, target.shape[1] // groups, strips.pitch
    reads, writes = np.empty((grids * pitch, 3), np.int64), np.empty((pitch, 3), np.int64)
    starts, sums = np.empty(pitch + columns, np.int64), np.empty((rows, pitch), source.dtype)
    scratch = np.empty(strips.channels * grids * pitch, source.dtype)
    read = written = vectors = 0
    for task in range(start, stop):
        strip, group, block = task // (groups * blocks), task // blocks % groups, task % blocks
        if task == start or group == block == 0:
            low = strip * strips.length
            written = _clip(writing, target, low, low + strips.length, pitch, writes)
            vectors = _cover(writes, written, lanes.count(source), starts)
            if vectors:  # the last tile repeats a vector
                for spare in range(columns):
                    starts[vectors + spare] = starts[vectors - 1]
            read = _begin_strip(scratch, source, reading, strips, low - strips.behind, reads)
        if task == start or block == 0:
            _fetch_group(scratch, source, reading, strips, group, reads[:read])
        factors, initial = weights[group, block], bias[group, block]
        for at in range(0, vectors, columns):
            tiles.weighted_sums(sums, scratch, starts[at:], offsets, factors, initial, tile)
        first, count = group * outputs + block * rows, min(rows, outputs - block * rows)
        _transfer(sums[:count], target, first, writes[:written], writing.step, False)


@fast.loop(name="convolution.correlate", vectorise=False)
def _correlate_tasks(
    start: int, stop: int, totals: Any, source: Any, reading: Any, output: Any, placed: Any,
    strips: Any, offsets: Any, tile: Any,
) -> None:  # fmt: skip
    groups, blocks = totals.shape[:2]
    rows, columns = tile.rows, tile.columns
    grids, outputs, pitch = len(reading.bounds) - 1, output.shape[1] // groups, strips.pitch
    reads, places = np.empty((grids * pitch, 3), np.int64), np.empty((pitch, 3), np.int64)
    starts, factors = np.empty(pitch, np.int64), np.empty((rows, pitch), source.dtype)
    scratch = np.empty(strips.channels * grids * pitch, source.dtype)
    read = found = vectors = 0
    for task in range(start, stop):
        strip, group, block = task // (groups * blocks), task // blocks % groups, task % blocks
        if task == start or group == block == 0:
            low = strip * strips.length
            found = _clip(placed, output, low, low + strips.length, pitch, places)
            vectors = _cover(places, found, lanes.count(source), starts)
            read = _begin_strip(scratch, source, reading, strips, low, reads)
            tiles.clear(factors)
        if task == start or block == 0:
            _fetch_group(scratch, source, reading, strips, group, reads[:read])
        first, count = group * outputs + block * rows, min(rows, outputs - block * rows)
        _transfer(factors[:count], output, first, places[:found], placed.step, True)
        total, covered = totals[group, block], starts[:vectors]
        for at in range(0, len(offsets), columns):
            tiles.add_dots(total[:, at:], factors, scratch, offsets[at:], covered, tile)


@fast.loop(name="convolution.pack", vectorise=False)
def _pack(start: int, stop: int, layout: Any, taps: Any, packed: Any) -> None:
    """Interleave the rows of each block of (groups, outputs, inputs, taps), with zeros to fill."""
    (_, blocks, inputs, _, rows), kernels = packed.shape, lanes.view(*layout)
    for task in range(start, stop):
        group, block = divmod(task, blocks)
        count = min(rows, kernels.shape[1] - block * rows)
        source, target = kernels[group, block * rows :], packed[group, block]
        for channel in range(inputs):
            for tap in range(len(taps)):
                for row in range(count):
                    target[channel, tap, row] = source[row, channel, taps[tap]]
                for row in range(count, rows):
                    target[channel, tap, row] = 0


def _offsets(strips: _Strips, grids: int, grid_of_tap: Any, distances: Any) -> Any:
    rows = np.arange(strips.channels)[:, None] * grids + grid_of_tap
    return (rows * strips.pitch + distances).ravel()


def _filter(
    source: Any, reading: Placement, target: Any, writing: Placement, strips: _Strips,
    offsets: Any, kernels: Any, taps: Any, bias: Any, work: int,
) -> None:  # fmt: skip
    groups, outputs, inputs, _ = kernels.shape
    rows = 1 if outputs == 1 else 8 if outputs > 4 and _REGISTERS >= 32 else 4
    blocks, tile = -(-outputs // rows), Tile(rows, 8 if rows == 1 else 3)
    packed = fast.empty((groups, blocks, inputs, len(taps), rows), source.dtype)
    # Given as numbers, any strides compile as one.
    layout = (
        kernels[0, 0, 0, :1],
        0,
        kernels.shape,
        tuple([n // kernels.itemsize for n in kernels.strides]),
    )
    fast.split(_pack, groups * blocks, layout, taps, packed, work=packed.size)
    initial = np.zeros((groups, blocks * rows), source.dtype)
    if bias is not None:
        initial[:, :outputs] = bias.reshape(groups, outputs)
    weights, initial = packed.reshape(groups, blocks, -1), initial.reshape(groups, blocks, rows)
    job = source, reading, target, writing, strips, offsets, weights, initial, tile
    fast.split(_filter_tasks, strips.number * groups * blocks, *job, work=work)


def convolve(input: Any, weight: Any, bias: Any, window: Window, groups: int, work: int) -> Any:
    grid = grid_of(window)
    result = fast.empty((len(input), len(weight), *window.target), input.dtype)
    strips = _cut(input, groups, grid.input, 0, grid.halo, _ROW_BYTES // 2)
    offsets = _offsets(strips, len(grid.phases), grid.phase_of_tap, grid.distances)
    kernels = weight.reshape(groups, len(weight) // groups, strips.channels, -1)
    source, target, taps = _planes(input), _planes(result), np.arange(kernels.shape[3])
    _filter(source, grid.input, target, grid.output, strips, offsets, kernels, taps, bias, work)
    return result


def transpose(input: Any, weight: Any, bias: Any, window: Window, groups: int, work: int) -> Any:
    """Each phase of the result is a convolution with the taps that read it, reversed."""
    grid, outputs = grid_of(window), weight.shape[1]
    result = fast.empty((len(input), groups * outputs, *window.source), input.dtype)
    strips = _cut(input, groups, grid.output, grid.halo, grid.halo, _ROW_BYTES // 2)
    kernels = weight.reshape(groups, strips.channels, outputs, -1).swapaxes(1, 2)
    source, target, share = _planes(input), _planes(result), -(-work // len(grid.each_phase))
    for phase, taps in grid.each_phase:
        offsets = _offsets(strips, 1, 0, grid.halo - grid.distances[taps])
        _filter(source, grid.output, target, phase, strips, offsets, kernels, taps, bias, share)
    return result


def correlate(input: Any, output: Any, window: Window, groups: int, work: int) -> Any:
    grid, outputs = grid_of(window), output.shape[1] // groups
    strips = _cut(input, groups, grid.input, 0, grid.halo, _ROW_BYTES)
    rows, columns = (1, 9) if outputs == 1 else (_REGISTERS // 8, 6)
    blocks, depth = -(-outputs // rows), strips.channels * math.prod(window.kernel)
    offsets = np.zeros(-(-depth // columns) * columns, np.int64)
    offsets[:depth] = _offsets(strips, len(grid.phases), grid.phase_of_tap, grid.distances)
    job = _planes(input), grid.input, _planes(output), grid.output, strips, offsets

    def part(start: int, stop: int) -> Any:
        totals = fast.zeros((groups, blocks, rows, len(offsets)), input.dtype)
        _correlate_tasks(start, stop, totals, *job, Tile(rows, columns))
        return totals

    total, *others = fast.split(part, strips.number * groups * blocks, work=work)
    for other in others:
        total += other
    matrices = total.reshape(groups, blocks * rows, -1)[:, :outputs, :depth]
    return np.ascontiguousarray(matrices).reshape(output.shape[1], -1, *window.kernel)
