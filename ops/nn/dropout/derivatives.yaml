_keep_scaled:
  backward:
    input: _keep_scaled(grad, keep, scale)
  forward: linear
