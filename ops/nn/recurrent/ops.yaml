imports: [opgrad_runtime.kernels.nn.recurrent as recurrent]

helpers:
  # The state that each step starts from.
  preceding(first, states): cat([first[None], states[:-1]])

  lstm_gates(total): |
    admit, keep, candidate, emit = unbind(unflatten(total, -1, (4, total.shape[-1] // 4)), -2)
    return sigmoid(admit), sigmoid(keep), tanh(candidate), sigmoid(emit)

ops:
  - op: >-
      _lstm(Tensor inputs, Tensor hidden, Tensor cell, Tensor weight)
      -> (Tensor hiddens, Tensor cells, Tensor gates)
    doc: All steps of an LSTM, from projected inputs. The gates are kept for the backward kernel.
    dtype: inexact
    shape: (t, b, g), (b, h), (b, h), (g, h) -> (t, b, h), (t, b, h), (t, b, g)
    check:
      inputs.shape[-1] == 4 * cell.shape[-1]: an LSTM needs four gates for each hidden feature
    kernel: recurrent.lstm(xp, inputs, hidden, cell, weight)
    batch: |
      steps, state = [], (hidden, cell)
      for projected in unbind(inputs, 1):
          admit, keep, candidate, emit = lstm_gates(projected + matmul(state[0], weight.mT))
          memory = keep * state[1] + admit * candidate
          state = emit * tanh(memory), memory
          steps.append((*state, cat([admit, keep, candidate, emit], -1).detach()))
      return tuple([stack(list(each), 1) for each in zip(*steps)])

  - op: >-
      _lstm_backward(Tensor to_hiddens, Tensor to_cells, Tensor inputs, Tensor earlier, Tensor cell,
      Tensor weight, Tensor cells, Tensor gates) -> (Tensor by_inputs, Tensor by_hidden, Tensor by_cell)
    doc: The composite finds the gates afresh from `inputs` and the `earlier` hidden states.
    dtype: inexact
    shape: (inputs.shape, cell.shape, cell.shape)
    kernel: recurrent.lstm_backward(xp, to_hiddens, to_cells, cell, weight, cells, gates)
    composite: |
      totals = inputs + matmul(earlier, weight.mT)
      sequences = to_hiddens, to_cells, totals, preceding(cell, cells), tanh(cells)
      steps = list(zip(*[unbind(each) for each in sequences]))
      found, outer, inner = [], 0, 0
      for to_hidden, to_cell, total, before, shown in steps[::-1]:
          admit, keep, candidate, emit = lstm_gates(total)
          outer = outer + to_hidden
          inner = inner + to_cell + outer * emit * (1 - shown * shown)
          parts = [
              inner * candidate * admit * (1 - admit),
              inner * before * keep * (1 - keep),
              inner * admit * (1 - candidate * candidate),
              outer * shown * emit * (1 - emit),
          ]
          found.append(cat(parts, -1))
          outer, inner = matmul(found[-1], weight), inner * keep
      return stack(found[::-1]), outer, inner
