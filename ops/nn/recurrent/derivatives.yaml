_lstm:
  constant_results: [gates]
  backward:
    let: |
      earlier = preceding(hidden, hiddens)
      by_inputs, by_hidden, by_cell = _lstm_backward(
          grad_hiddens, grad_cells, inputs, earlier, cell, weight, cells, gates)
    inputs: by_inputs
    hidden: by_hidden
    cell: by_cell
    weight: _mm(flatten(by_inputs, 0, 1).mT, flatten(earlier, 0, 1))

_lstm_backward: composite
