_windows:
  backward:
    input: _sum_windows(grad, input.shape, dim, step)
  forward: linear

_sum_windows:
  backward:
    input: _windows(grad, dim, input.shape[-1], step)
  forward: linear
