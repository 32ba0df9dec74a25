"""An LSTM's steps in compiled loops. Importing this loads LLVM.

The weight is packed once. Each thread then takes some of the sequences through all their steps.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import fast, tiles
from opgrad_runtime.arrays.tiles import Tile
from opgrad_runtime.kernels.linalg import products_loops

_TILES = [Tile(6, 4), Tile(8, 2)] if products_loops.IS_WIDE else [Tile(6, 2)]
_SKEW = (
    16  # elements after each row of a left operand, so that its rows fall in different cache sets
)


def _tile_for(sequences: int) -> Any:
    """The tile that pads one thread's share with the fewest rows."""
    share = -(-sequences // fast.get_num_threads())
    return min(_TILES, key=lambda tile: -share % tile.rows)


def lstm(inputs: Any, hidden: Any, cell: Any, weight: Any) -> tuple[Any, Any, Any]:
    shapes = (len(inputs), *cell.shape), (len(inputs), *cell.shape), inputs.shape
    hiddens, cells, gates = (fast.empty(shape, cell.dtype) for shape in shapes)
    given = [np.ascontiguousarray(each) for each in (inputs, hidden, cell)]
    tile = _tile_for(len(cell))
    panels, work = products_loops.panels(weight.T, tile), inputs.size * cell.shape[1] // 8
    fast.split(_forward, len(cell), *given, panels, tile, hiddens, cells, gates, work=work)
    return hiddens, cells, gates


def lstm_backward(
    to_hiddens: Any, to_cells: Any, cell: Any, weight: Any, cells: Any, gates: Any
) -> tuple[Any, Any, Any]:
    found = [fast.empty(each.shape, cell.dtype) for each in (gates, cell, cell)]
    given = [np.ascontiguousarray(each) for each in (to_hiddens, to_cells, cell, cells, gates)]
    tile = _tile_for(len(cell))
    panels, work = products_loops.panels(weight, tile), gates.size * cell.shape[1] // 8
    fast.split(_backward, len(cell), *given, panels, tile, *found, work=work)
    return found[0], found[1], found[2]


def _scratch(rows: int, panels: Any, tile: Any) -> tuple[Any, Any]:
    """A left operand and a result, padded to whole tiles. The result's last row stays zero."""
    padded = -(-rows // tile.rows) * tile.rows
    left = np.zeros((padded, panels.shape[1] + _SKEW), panels.dtype)
    return left, np.zeros((padded + 1, len(panels) * panels.shape[2]), panels.dtype)


def _multiply(left: Any, panels: Any, tile: Any, out: Any) -> None:
    _, depth, width = panels.shape
    zeros = lanes.view(out[len(left)], 0, (tile.rows, width), (0, 1))
    for index in range(len(panels)):
        panel = panels[index].reshape(depth * width)
        for row in range(0, len(left), tile.rows):
            tiles.product(out[row:, index * width :], zeros, left[row:], panel, depth, tile)


def _quarters(row: Any, size: int) -> tuple[Any, Any, Any, Any]:
    return row[:size], row[size : 2 * size], row[2 * size : 3 * size], row[3 * size : 4 * size]


def _copy(source: Any, target: Any) -> None:
    """Copy between two matrices, either of which may be padded."""
    for j in range(min(len(source), len(target))):
        target[j] = source[j]


def _gate(first: Any, second: Any, out: Any) -> None:
    for j in range(len(out)):
        out[j] = elementary.sigmoid(first[j] + second[j])


@fast.loop(name="lstm")
def _forward(
    start: int, stop: int, inputs: Any, hidden: Any, cell: Any, panels: Any, tile: Any,
    hiddens: Any, cells: Any, gates: Any,
) -> None:  # fmt: skip
    size = cell.shape[1]
    state, fed_back = _scratch(stop - start, panels, tile)
    for i in range(start, stop):
        _copy(hidden[i], state[i - start])
    for step in range(len(inputs)):
        _multiply(state, panels, tile, fed_back)
        for i in range(start, stop):
            own, fed = _quarters(inputs[step, i], size), _quarters(fed_back[i - start], size)
            admit, keep, candidate, emit = _quarters(gates[step, i], size)
            _gate(own[0], fed[0], admit)
            _gate(own[1], fed[1], keep)
            _gate(own[3], fed[3], emit)
            first, second = own[2], fed[2]
            for j in range(size):
                candidate[j] = elementary.tanh(first[j] + second[j])
            before = cells[step - 1, i] if step else cell[i]
            after, out = cells[step, i], hiddens[step, i]
            for j in range(size):
                after[j] = keep[j] * before[j] + admit[j] * candidate[j]
            for j in range(size):
                out[j] = emit[j] * elementary.tanh(after[j])
            _copy(out, state[i - start])


def _through_gate(grad: Any, factor: Any, gate: Any, out: Any) -> None:
    one = out.dtype.type(1)
    for j in range(len(out)):
        out[j] = grad[j] * factor[j] * gate[j] * (one - gate[j])


@fast.loop(name="lstm_backward")
def _backward(
    start: int, stop: int, to_hiddens: Any, to_cells: Any, cell: Any, cells: Any, gates: Any,
    panels: Any, tile: Any, by_inputs: Any, by_hidden: Any, by_cell: Any,
) -> None:  # fmt: skip
    size, one = cell.shape[1], cell.dtype.type(1)
    by_totals, fed_back = _scratch(stop - start, panels, tile)
    shown = np.empty(size, cell.dtype)
    by_cell[start:stop] = 0
    for step in range(len(gates) - 1, -1, -1):
        for i in range(start, stop):
            admit, keep, candidate, emit = _quarters(gates[step, i], size)
            by_admit, by_keep, by_candidate, by_emit = _quarters(by_totals[i - start], size)
            outer, inner, after = fed_back[i - start], by_cell[i], cells[step, i]
            to_hidden, to_cell = to_hiddens[step, i], to_cells[step, i]
            for j in range(size):
                shown[j] = elementary.tanh(after[j])
            for j in range(size):
                outer[j] += to_hidden[j]
            for j in range(size):
                inner[j] += to_cell[j] + outer[j] * emit[j] * (one - shown[j] * shown[j])
            _through_gate(inner, candidate, admit, by_admit)
            _through_gate(inner, cells[step - 1, i] if step else cell[i], keep, by_keep)
            _through_gate(outer, shown, emit, by_emit)
            for j in range(size):
                by_candidate[j] = inner[j] * admit[j] * (one - candidate[j] * candidate[j])
            for j in range(size):
                inner[j] *= keep[j]
            _copy(by_totals[i - start], by_inputs[step, i])
        _multiply(by_totals, panels, tile, fed_back)
    for i in range(start, stop):
        _copy(fed_back[i - start], by_hidden[i])
