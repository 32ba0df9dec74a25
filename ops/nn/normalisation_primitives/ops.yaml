# The primitives under ops/nn/normalisation.
imports: [opgrad_runtime.kernels.nn.normalisation as normalisation]

helpers:
  scaled_and_shifted(input, weight, bias): |
    scaled = input if weight is None else input * weight
    return scaled if bias is None else scaled + bias

  by_channel(values, rank): >-
    None if values is None else reshape(values, (len(values), *(1,) * (rank - 2)))

  in_groups(input, groups): reshape(input, normalisation.grouped(input.shape, groups))

  # The standardised input, and the factor that it was scaled by.
  standardised(input, dims, eps, centre): |
    if centre:
        input = input - mean(input, dims, True)
        input = input - mean(input, dims, True)  # what rounding left of a large mean
    factor = (mean(input * input, dims, True) + eps) ** -0.5
    return input * factor, factor

  # Standardising has a symmetric Jacobian, so this serves both modes.
  through_standardising(change, unit, factor, dims, centre): |
    across = change - unit * mean(change * unit, dims, True)
    return (across - mean(change, dims, True) if centre else across) * factor

  flat_or_none(values): None if values is None else flatten(values)

ops:
  - op: _layer_norm(Tensor input, Tensor? weight, Tensor? bias, float eps, bool centre) -> Tensor
    doc: Standardise the last dimension, without subtracting the mean unless `centre`.
    shape: (..., n), (n), (n) -> (..., n)
    dtype: &input_decides {inputs: inexact, weight: follow, bias: follow}
    widen: true
    kernel: normalisation.layer_norm(xp, input, weight, bias, eps, centre)
    batch: |
      if not (weight_batched or bias_batched):
          return _layer_norm(input, weight, bias, eps, centre)
      spread = (batch_size, *(1,) * (input.ndim - 1 - input_batched), input.shape[-1])
      return scaled_and_shifted(
          _layer_norm(input, None, None, eps, centre),
          reshape(weight, spread) if weight_batched else weight,
          reshape(bias, spread) if bias_batched else bias,
      )

  - op: >-
      _layer_norm_backward(Tensor change, Tensor input, Tensor? weight, float eps, bool centre)
      -> (Tensor, Tensor, Tensor)
    shape: input.shape, input.shape[-1:], input.shape[-1:]
    dtype: inexact
    widen: true
    kernel: normalisation.layer_norm_backward(xp, change, input, weight, eps, centre)
    on_arrays: kernel
    composite: |
      unit, factor = standardised(input, -1, eps, centre)
      weighted, row = scaled_and_shifted(change, weight, None), input.shape[-1:]
      through = through_standardising(weighted, unit, factor, -1, centre)
      return through, (change * unit).sum_to_size(row), change.sum_to_size(row)

  - op: >-
      _batch_norm(Tensor input, Tensor? weight, Tensor? bias, float eps)
      -> (Tensor output, Tensor average, Tensor variance)
    doc: Standardise each channel. The statistics are constants, for running averages.
    shape: input.shape, input.shape[1:2], input.shape[1:2]
    dtype: {inputs: inexact, weight: follow, bias: follow, average: float64, variance: float64}
    widen: true
    kernel: normalisation.batch_norm(xp, input, weight, bias, eps)
    batch: |
      joined = into_channels(input)
      output, *statistics = _batch_norm(joined, flat_or_none(weight), flat_or_none(bias), eps)
      statistics = [reshape(each, (batch_size, input.shape[2])) for each in statistics]
      return out_of_channels(output, batch_size, input.shape[2]), *statistics

  - op: >-
      _batch_norm_backward(Tensor change, Tensor input, Tensor? weight, float eps)
      -> (Tensor, Tensor, Tensor)
    shape: input.shape, input.shape[1:2], input.shape[1:2]
    dtype: inexact
    widen: true
    kernel: normalisation.batch_norm_backward(xp, change, input, weight, eps)
    on_arrays: kernel
    composite: |
      dims = normalisation.outside_channels(input.ndim)
      unit, factor = standardised(input, dims, eps, True)
      scale = scaled_and_shifted(factor, by_channel(weight, input.ndim), None)
      through = through_standardising(change, unit, scale, dims, True)
      return through, sum(change * unit, dims), sum(change, dims)

  - op: _group_norm(Tensor input, Tensor? weight, Tensor? bias, int groups, float eps) -> Tensor
    doc: Standardise each sample's runs of channels, then scale and shift each channel.
    shape: input.shape
    dtype: *input_decides
    widen: true
    kernel: normalisation.group_norm(xp, input, weight, bias, groups, eps)
    batch: |
      affine = flat_or_none(weight), flat_or_none(bias)
      result = _group_norm(into_channels(input), *affine, batch_size * groups, eps)
      return out_of_channels(result, batch_size, input.shape[2])

  - op: >-
      _group_norm_backward(Tensor change, Tensor input, Tensor? weight, int groups, float eps)
      -> (Tensor, Tensor, Tensor)
    shape: input.shape, input.shape[1:2], input.shape[1:2]
    dtype: inexact
    widen: true
    kernel: normalisation.group_norm_backward(xp, change, input, weight, groups, eps)
    on_arrays: kernel
    composite: |
      dims = normalisation.outside_channels(input.ndim)
      unit, factor = standardised(in_groups(input, groups), -1, eps, True)
      weighted = in_groups(scaled_and_shifted(change, by_channel(weight, input.ndim), None), groups)
      through = reshape(through_standardising(weighted, unit, factor, -1, True), input.shape)
      return through, sum(change * reshape(unit, input.shape), dims), sum(change, dims)

  - op: _channel_affine(Tensor input, Tensor centre, Tensor scale, Tensor? shift) -> Tensor
    doc: (input - centre) * scale + shift, with one of each per channel.
    shape: input.shape
    dtype: {inputs: inexact, centre: follow, scale: follow, shift: follow}
    widen: true
    kernel: normalisation.channel_affine(xp, input, centre, scale, shift)
    batch: |
      joined = into_channels(input)
      result = _channel_affine(joined, flatten(centre), flatten(scale), flat_or_none(shift))
      return out_of_channels(result, batch_size, input.shape[2])

  - op: >-
      _channel_affine_backward(Tensor change, Tensor input, Tensor centre, Tensor scale)
      -> (Tensor, Tensor, Tensor)
    shape: input.shape, input.shape[1:2], input.shape[1:2]
    dtype: inexact
    widen: true
    kernel: normalisation.channel_affine_backward(xp, change, input, centre, scale)
    on_arrays: kernel
    composite: |
      dims = normalisation.outside_channels(input.ndim)
      product = change * (input - by_channel(centre, input.ndim))
      return change * by_channel(scale, input.ndim), sum(product, dims), sum(change, dims)
