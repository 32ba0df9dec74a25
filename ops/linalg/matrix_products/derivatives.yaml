dot:
  backward:
    input: grad * conj(tensor)
    tensor: grad * conj(input)
  forward: multilinear

_linear:
  backward:
    input: mm(grad, conj(weight))
    weight: mm(grad.T, conj(input))
    bias: sum(grad, 0)
  forward: >-
    (0 if input_t is None else _linear(input_t, weight, None))
    + (0 if weight_t is None else _linear(input, weight_t, None))
    + (0 if bias_t is None else bias_t.expand(result.shape))
