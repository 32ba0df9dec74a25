_scale_derivative:
  partials:
    input: where(scale == 0, 0, scale)
    scale: non_differentiable
