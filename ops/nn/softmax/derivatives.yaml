# The Jacobian is symmetric, so one operator serves both modes.
softmax:
  backward:
    input: _softmax_backward(grad, result, dim, 1.0)
  forward: _softmax_backward(input_t, result, dim, 1.0)

log_softmax:
  backward:
    input: _log_softmax_backward(grad, result, dim)
  forward: input_t - sum(input_t * exp(result), dim, True)

_softmax_backward: composite
_log_softmax_backward: composite
