_scale_derivative:
  partials:
    input: where(scale == 0, 0, scale)
    scale: non_differentiable

_sum_rows:
  backward:
    input: _sum_rows(grad, groups, picks, input.shape[0])
  forward: linear
