"""An LSTM over all its steps. Sequences are (time, batch, features)."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.arrays import fast


def lstm(xp: Any, inputs: Any, hidden: Any, cell: Any, weight: Any) -> tuple[Any, Any, Any]:
    """The hidden states, the cell states and the activated gates of every step."""
    if fast.worthwhile(inputs.size, inputs, hidden, cell, weight):
        from opgrad_runtime.kernels.nn import recurrent_loops

        return recurrent_loops.lstm(inputs, hidden, cell, weight)
    size, shape = cell.shape[1], (len(inputs), *cell.shape)
    hiddens, cells = xp.empty(shape, cell.dtype), xp.empty(shape, cell.dtype)
    gates = xp.empty(inputs.shape, cell.dtype)
    for step in range(len(inputs)):
        total = inputs[step] + hidden.dot(weight.T)
        gates[step] = 1 / (1 + xp.exp(-total))
        admit, keep, candidate, emit = _quarters(gates[step], size)
        candidate[...] = xp.tanh(total[:, 2 * size : 3 * size])
        cells[step] = cell = keep * cell + admit * candidate
        hiddens[step] = hidden = emit * xp.tanh(cell)
    return hiddens, cells, gates


def lstm_backward(
    xp: Any, to_hiddens: Any, to_cells: Any, cell: Any, weight: Any, cells: Any, gates: Any
) -> tuple[Any, Any, Any]:
    """The gradients of the inputs, of the first hidden state and of the first cell state."""
    arrays = to_hiddens, to_cells, cell, weight, cells, gates
    if fast.worthwhile(gates.size, *arrays):
        from opgrad_runtime.kernels.nn import recurrent_loops

        return recurrent_loops.lstm_backward(*arrays)
    size, by_inputs = cell.shape[1], xp.empty(gates.shape, gates.dtype)
    by_hidden, by_cell = xp.zeros_like(cell), xp.zeros_like(cell)
    for step in reversed(range(len(gates))):
        admit, keep, candidate, emit = _quarters(gates[step], size)
        by_admit, by_keep, by_candidate, by_emit = _quarters(by_inputs[step], size)
        shown, by_hidden = xp.tanh(cells[step]), by_hidden + to_hiddens[step]
        by_cell = by_cell + to_cells[step] + by_hidden * emit * (1 - shown * shown)
        by_admit[...] = by_cell * candidate * admit * (1 - admit)
        by_keep[...] = by_cell * (cells[step - 1] if step else cell) * keep * (1 - keep)
        by_candidate[...] = by_cell * admit * (1 - candidate * candidate)
        by_emit[...] = by_hidden * shown * emit * (1 - emit)
        by_hidden, by_cell = by_inputs[step].dot(weight), by_cell * keep
    return by_inputs, by_hidden, by_cell


def _quarters(rows: Any, size: int) -> list[Any]:
    return [rows[:, part * size : (part + 1) * size] for part in range(4)]
