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
  leading, lengths = picked.shape[: picked.ndim - grad.ndim + len(indices)], grad.shape[: len(indices)]
  rows, *others = [where(at < 0, at.long() + n, at.long()) for at, n in zip(indices, lengths)]
  for at, length in zip(others, lengths[1:]):
      rows = rows * length + at
  rows = reshape(rows, math.prod(leading))
  survives = _written_last(rows, 0, math.prod(lengths))
  return where(survives.reshape(leading + (1,) * (grad.ndim - len(indices))), picked, 0)

_index_put:
  backward:
    input: >-
      grad if accumulate else
      _index_put(grad, indices, zeros(values.shape, dtype=grad.dtype, device=grad.device), False)
    values: _index(grad, indices) if accumulate else survivors(grad, indices)
  forward: linear
