_blend_picks:
  backward:
    planes: _unblend(grad, positions, weights, planes.shape[-1])
    weights: _unweigh(planes, positions, grad)
  forward: multilinear

_unblend:
  backward:
    values: _blend_picks(grad, positions, weights)
    weights: _unweigh(grad, positions, values)
  forward: multilinear

_unweigh:
  backward:
    planes: _unblend(values, positions, grad, planes.shape[-1])
    values: _blend_picks(planes, positions, grad)
  forward: multilinear
