_index:
  backward:
    input: _index_sum(grad, indices, input.shape)
  forward: linear

_index_sum:
  backward:
    input: _index(grad, indices)
  forward: linear

_index_put:
  backward:
    let: rest, taken = (grad, None) if accumulate else _index_unput(grad, indices)
    input: rest
    values: _index(grad, indices) if accumulate else taken
  forward: linear

_index_unput:
  backward:
    input: _index_put(grad_rest, indices, grad_taken, False)
  forward: linear
