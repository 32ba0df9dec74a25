cdist:
  backward:
    let: first, second = _cdist_backward(grad, x1, x2, result, p)
    x1: first
    x2: second
  forward: _cdist_tangent(x1, x2, x1_t, x2_t, result, p)

_cdist_backward: composite
_cdist_tangent: composite

_above_diagonal:
  backward:
    input: _place_above_diagonal(grad, input.shape[-1])
  forward: linear

_place_above_diagonal:
  backward:
    input: _above_diagonal(grad)
  forward: linear
