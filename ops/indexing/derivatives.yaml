_index:
  backward:
    input: _index_sum(grad, indices, input.shape)
  forward: linear

_index_sum:
  backward:
    input: _index(grad, indices)
  forward: linear

# Of values written to one place, only the last reaches the result.
survivors(grad, indices): |
  picked = _index(grad, indices)
  leading = picked.shape[: picked.ndim - grad.ndim + len(indices)]
  order = arange(math.prod(leading), device=grad.device).reshape(leading)
  board = zeros(grad.shape[: len(indices)], dtype=int64, device=grad.device)
  survives = _index(_index_put(board, indices, order, False), indices) == order
  return where(survives.reshape(leading + (1,) * (grad.ndim - len(indices))), picked, 0)

_index_put:
  backward:
    input: >-
      grad if accumulate else
      _index_put(grad, indices, zeros(values.shape, dtype=grad.dtype, device=grad.device), False)
    values: _index(grad, indices) if accumulate else survivors(grad, indices)
  forward: linear
