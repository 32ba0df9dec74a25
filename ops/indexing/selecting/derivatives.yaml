_index_select:
  backward:
    input: _index_total(grad, dim, index, input.shape)
  forward: linear

_index_total:
  backward:
    input: _index_select(grad, dim, index)
  forward: linear

_index_add:
  backward:
    input: grad
    source: _index_select(grad, dim, index)
  forward: linear
