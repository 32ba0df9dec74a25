# Backward finds the statistics afresh, while the data is in the cache anyway. So they depend on
# the input at every order.
_layer_norm:
  backward:
    let: by_input, by_weight, by_bias = _layer_norm_backward(grad, input, weight, eps, centre)
    input: by_input
    weight: by_weight
    bias: by_bias
  forward:
    let: |
      unit, factor = standardised(input, -1, eps, centre)
      through = through_standardising(input_t, unit, factor, -1, centre)
      total = scaled_and_shifted(through, weight, bias_t)
    result: total if weight_t is None else total + unit * weight_t

_batch_norm:
  constant_results: [average, variance]
  backward:
    let: by_input, by_weight, by_bias = _batch_norm_backward(grad_output, input, weight, eps)
    input: by_input
    weight: by_weight
    bias: by_bias
  forward:
    let: |
      rank, dims = input.ndim, normalisation.outside_channels(input.ndim)
      unit, factor = standardised(input, dims, eps, True)
      through = through_standardising(input_t, unit, factor, dims, True)
      total = scaled_and_shifted(through, by_channel(weight, rank), by_channel(bias_t, rank))
    output: total if weight_t is None else total + unit * by_channel(weight_t, rank)

_group_norm:
  backward:
    let: by_input, by_weight, by_bias = _group_norm_backward(grad, input, weight, groups, eps)
    input: by_input
    weight: by_weight
    bias: by_bias
  forward:
    let: |
      rank, size = input.ndim, input.shape
      unit, factor = standardised(in_groups(input, groups), -1, eps, True)
      through = reshape(through_standardising(in_groups(input_t, groups), unit, factor, -1, True), size)
      total = scaled_and_shifted(through, by_channel(weight, rank), by_channel(bias_t, rank))
    result: total if weight_t is None else total + reshape(unit, size) * by_channel(weight_t, rank)

_channel_affine:
  backward:
    let: by_input, by_scale, by_shift = _channel_affine_backward(grad, input, centre, scale)
    input: by_input
    centre: -(by_shift * scale)
    scale: by_scale
    shift: by_shift
  forward:
    let: total = _channel_affine(input_t, centre_t, scale, shift_t)
    result: total if scale_t is None else total + _channel_affine(input, centre, scale_t, None)

_layer_norm_backward: composite
_batch_norm_backward: composite
_group_norm_backward: composite
_channel_affine_backward: composite
