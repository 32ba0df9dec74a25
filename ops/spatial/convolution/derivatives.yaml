joint_tangent(from_input, from_weight, from_bias, shape): |
  first, *rest = [term for term in (from_input, from_weight, from_bias) if term is not None]
  return builtins.sum(rest, first).expand(shape)

_convolve:
  backward:
    input: _deconvolve(grad, conj(weight), None, window, groups)
    weight: _correlate(conj(input), grad, window, groups)
    bias: sum(grad, (0, *range(2, grad.ndim)))
  forward: >-
    joint_tangent(
    None if input_t is None else _convolve(input_t, weight, None, window, groups),
    None if weight_t is None else _convolve(input, weight_t, None, window, groups),
    None if bias_t is None else reshape(bias_t, (*bias_t.shape, *(1,) * (input.ndim - 2))),
    result.shape)

_deconvolve:
  backward:
    input: _convolve(grad, conj(weight), None, window, groups)
    weight: _correlate(grad, conj(input), window, groups)
    bias: sum(grad, (0, *range(2, grad.ndim)))
  forward: >-
    joint_tangent(
    None if input_t is None else _deconvolve(input_t, weight, None, window, groups),
    None if weight_t is None else _deconvolve(input, weight_t, None, window, groups),
    None if bias_t is None else reshape(bias_t, (*bias_t.shape, *(1,) * (input.ndim - 2))),
    result.shape)

_correlate:
  backward:
    input: _deconvolve(conj(output), grad, None, window, groups)
    output: _convolve(conj(input), grad, None, window, groups)
  forward: multilinear

_patches:
  backward:
    input: _overlap_add(grad, window)
  forward: linear

_overlap_add:
  backward:
    input: _patches(grad, window)
  forward: linear
