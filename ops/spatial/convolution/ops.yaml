imports:
  - opgrad_runtime.kernels.spatial.convolution as convolving
  - opgrad_runtime.kernels.spatial.sliding as sliding

templates:
  - &product {dtype: {inputs: same, refuse: bool}, complex: true, on_arrays: kernel}

helpers:
  shape_of(bias): None if bias is None else tuple(bias.shape)

  convolved(rank, input, weight, bias, stride, padding, dilation, groups): |
    if type(padding) is not str:
        padding = tuple(padding) if isinstance(padding, (tuple, list)) else (padding,)
        if not builtins.all(hasattr(each, "__index__") for each in padding):
            raise TypeError(f"`padding` must be 'valid', 'same' or integers, got {padding}")
    window = convolving.window(
        rank, input.shape, weight.shape, shape_of(bias), stride, padding, dilation, groups
    )
    if input.ndim == rank + 1:
        return _convolve(input[None], weight, bias, window, groups)[0]
    return _convolve(input, weight, bias, window, groups)

  deconvolved(rank, input, weight, bias, stride, padding, extra, groups, dilation): |
    window = convolving.transposed_window(
        rank, input.shape, weight.shape, shape_of(bias), stride, padding, extra, dilation, groups
    )
    if input.ndim == rank + 1:
        return _deconvolve(input[None], weight, bias, window, groups)[0]
    return _deconvolve(input, weight, bias, window, groups)

  # Under vmap, samples that have weights of their own become further groups of channels.
  into_channels(input): flatten(transpose(input, 0, 1), 1, 2)

  out_of_channels(input, count, channels): >-
    transpose(reshape(input, (input.shape[0], count, channels, *input.shape[2:])), 0, 1)

  with_batch(tensor, batched, count): tensor if batched else tensor.expand(count, *tensor.shape)

  with_bias(result, bias, rank): >-
    result if bias is None else
    result + reshape(bias, (*bias.shape[:-1], 1, bias.shape[-1], *(1,) * rank))

ops:
  # Three bilinear maps between an input, a weight and an output. Each one's gradients are the
  # other two.
  - op: _convolve(Tensor input, Tensor weight, Tensor? bias, Any window, int groups) -> Tensor
    <<: *product
    shape: (input.shape[0], weight.shape[0], *window.target)
    kernel: convolving.convolve(xp, input, weight, bias, window, groups)
    batch: |
      if not batch_size:
          return NotImplemented
      input = with_batch(input, input_batched, batch_size)
      if weight_batched:
          kernels = flatten(weight, 0, 1)
          joint = _convolve(into_channels(input), kernels, None, window, groups * batch_size)
          result = out_of_channels(joint, batch_size, joint.shape[1] // batch_size)
      else:
          joint = _convolve(flatten(input, 0, 1), weight, None, window, groups)
          result = reshape(joint, (*input.shape[:2], *joint.shape[1:]))
      return with_bias(result, bias, input.ndim - 3)

  - op: _deconvolve(Tensor input, Tensor weight, Tensor? bias, Any window, int groups) -> Tensor
    <<: *product
    shape: (input.shape[0], weight.shape[1] * groups, *window.source)
    kernel: convolving.transpose(xp, input, weight, bias, window, groups)
    batch: |
      if not batch_size:
          return NotImplemented
      input = with_batch(input, input_batched, batch_size)
      if weight_batched:
          kernels = flatten(weight, 0, 1)
          joint = _deconvolve(into_channels(input), kernels, None, window, groups * batch_size)
          result = out_of_channels(joint, batch_size, joint.shape[1] // batch_size)
      else:
          joint = _deconvolve(flatten(input, 0, 1), weight, None, window, groups)
          result = reshape(joint, (*input.shape[:2], *joint.shape[1:]))
      return with_bias(result, bias, input.ndim - 3)

  - op: _correlate(Tensor input, Tensor output, Any window, int groups) -> Tensor
    <<: *product
    shape: (output.shape[1], input.shape[1] // groups, *window.kernel)
    kernel: convolving.correlate(xp, input, output, window, groups)
    batch: |
      if not batch_size:
          return NotImplemented
      joint = _correlate(into_channels(input), into_channels(output), window, groups * batch_size)
      return reshape(joint, (batch_size, output.shape[2], *joint.shape[1:]))

  - op: >-
      nn.functional.conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1,
      Any padding=0, int[1] dilation=1, int groups=1) -> Tensor
    doc: >-
      Cross-correlate an input ([N,] C, L) with a weight (out, C / groups, *kernel).
      `padding` is the number of zeros on each side, 'valid' for none, or 'same' to keep the size.
    aliases: [conv1d]
    composite: convolved(1, input, weight, bias, stride, padding, dilation, groups)
    samples:
      - t(2, 2, 6), t(3, 2, 3), t(3)
      - t(2, 4, 7), t(6, 2, 2), stride=2, padding=2, dilation=3, groups=2
      - t(2, 5), t(2, 1, 4), t(2), padding='same', groups=2
    invalid:
      - t(1, 2, 3), t(1, 3, 2)
      - t(1, 1, 2), t(1, 1, 3)
      - t(1, 1, 3), t(1, 1, 2), stride=2, padding='same'

  - op: >-
      nn.functional.conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1,
      Any padding=0, int[2] dilation=1, int groups=1) -> Tensor
    doc: >-
      Cross-correlate an input ([N,] C, H, W) with a weight (out, C / groups, *kernel).
      `padding` is the number of zeros on each side, 'valid' for none, or 'same' to keep the size.
    aliases: [conv2d]
    composite: convolved(2, input, weight, bias, stride, padding, dilation, groups)
    samples:
      - t(2, 2, 4, 3), t(3, 2, 3, 2), t(3), padding=1
      - t(1, 4, 5, 4), t(2, 2, 2, 2), None, (2, 1), (0, 1), (1, 2), 2
      - t(2, 3, 4), t(2, 1, 2, 3), padding='same', groups=2
      - t(0, 1, 3, 3), t(2, 1, 2, 2), padding='valid'
    invalid:
      - t(1, 2, 3, 3), t(1, 3, 2, 2)
      - t(1, 1, 2, 2), t(1, 1, 3, 3)
      - t(1, 1, 3, 3), t(1, 1, 2, 2), stride=2, padding='same'

  - op: >-
      nn.functional.conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1,
      Any padding=0, int[3] dilation=1, int groups=1) -> Tensor
    doc: >-
      Cross-correlate an input ([N,] C, D, H, W) with a weight (out, C / groups, *kernel).
      `padding` is the number of zeros on each side, 'valid' for none, or 'same' to keep the size.
    aliases: [conv3d]
    composite: convolved(3, input, weight, bias, stride, padding, dilation, groups)
    samples:
      - t(2, 1, 3, 3, 3), t(2, 1, 2, 2, 2), t(2)
      - t(2, 3, 2, 4), t(2, 1, 2, 1, 2), None, (2, 1, 2), (1, 0, 1), (1, 1, 2), 2
    invalid:
      - t(1, 2, 3, 3, 3), t(1, 3, 2, 2, 2)
      - t(1, 1, 2, 2, 2), t(1, 1, 3, 3, 3)
      - t(1, 1, 3, 3, 3), t(1, 1, 2, 2, 2), stride=2, padding='same'

  - op: >-
      nn.functional.conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None,
      int[1] stride=1, int[1] padding=0, int[1] output_padding=0, int groups=1, int[1] dilation=1)
      -> Tensor
    doc: >-
      The transpose of `conv1d` as a map of its input, for a weight (C, out / groups, *kernel).
      `output_padding` lengthens the result at its far end.
    aliases: [conv_transpose1d]
    composite: deconvolved(1, input, weight, bias, stride, padding, output_padding, groups, dilation)
    samples:
      - t(2, 2, 4), t(2, 3, 3), t(3)
      - t(4, 3), t(4, 1, 2), t(2), 3, 1, 2, 2, 2
    invalid:
      - t(1, 2, 3), t(3, 2, 2)
      - t(1, 1, 2), t(1, 1, 2), output_padding=1

  - op: >-
      nn.functional.conv_transpose2d(Tensor input, Tensor weight, Tensor? bias=None,
      int[2] stride=1, int[2] padding=0, int[2] output_padding=0, int groups=1, int[2] dilation=1)
      -> Tensor
    doc: >-
      The transpose of `conv2d` as a map of its input, for a weight (C, out / groups, *kernel).
      `output_padding` lengthens the result at its far end.
    aliases: [conv_transpose2d]
    composite: deconvolved(2, input, weight, bias, stride, padding, output_padding, groups, dilation)
    samples:
      - t(2, 2, 2, 3), t(2, 3, 2, 2), t(3), stride=2
      - t(2, 3, 2), t(2, 2, 2, 3), None, (2, 1), 1, (1, 1), 2, (1, 2)
    invalid:
      - t(1, 2, 3, 3), t(3, 2, 2, 2)
      - t(1, 1, 2, 2), t(1, 1, 2, 2), output_padding=1

  - op: >-
      nn.functional.conv_transpose3d(Tensor input, Tensor weight, Tensor? bias=None,
      int[3] stride=1, int[3] padding=0, int[3] output_padding=0, int groups=1, int[3] dilation=1)
      -> Tensor
    doc: >-
      The transpose of `conv3d` as a map of its input, for a weight (C, out / groups, *kernel).
      `output_padding` lengthens the result at its far end.
    aliases: [conv_transpose3d]
    composite: deconvolved(3, input, weight, bias, stride, padding, output_padding, groups, dilation)
    samples:
      - t(1, 2, 2, 2, 2), t(2, 1, 2, 1, 2), t(1), stride=(1, 2, 2)
      - t(2, 2, 2, 2), t(2, 1, 2, 2, 2), None, 2, 1, 1, 2
    invalid:
      - t(1, 2, 3, 3, 3), t(3, 2, 2, 2, 2)
      - t(1, 1, 2, 2, 2), t(1, 1, 2, 2, 2), output_padding=1

  - op: _patches(Tensor input, Any window) -> Tensor
    complex: true
    shape: (*input.shape[:-len(window.kernel)], *window.kernel, *window.target)
    kernel: sliding.patches(xp, input, window).copy()
    on_arrays: kernel
    batch: _patches(input, window)

  - op: _overlap_add(Tensor input, Any window) -> Tensor
    complex: true
    shape: (*input.shape[:-2 * len(window.kernel)], *window.source)
    kernel: sliding.overlap_add(xp, input, window)
    on_arrays: kernel
    batch: _overlap_add(input, window)

  - op: >-
      nn.functional.unfold(Tensor input, int[2] kernel_size, int[2] dilation=1, int[2] padding=0,
      int[2] stride=1) -> Tensor
    doc: >-
      Each window of images ([N,] C, H, W) as a column, giving ([N,] C * window size, windows).
    module: Unfold
    composite: |
      window = sliding.slide(sliding.filled(input.shape, 2), kernel_size, stride, padding, dilation)
      return flatten(flatten(_patches(input, window), -2), -4, -2)
    samples: ["t(2, 2, 3, 4), 2", "t(2, 4, 3), (2, 1), (2, 1), 1, (1, 2)"]
    invalid: ["t(1, 1, 2, 2), 3", "t(3, 3), 2"]

  - op: >-
      nn.functional.fold(Tensor input, int[2] output_size, int[2] kernel_size, int[2] dilation=1,
      int[2] padding=0, int[2] stride=1) -> Tensor
    doc: The transpose of `unfold`, which adds columns back into images where their windows lie.
    module: Fold
    composite: |
      size = sliding.per_dimension("output_size", output_size, 2, 1)
      window = sliding.slide(size, kernel_size, stride, padding, dilation)
      return _overlap_add(reshape(input, sliding.pieces_shape(input.shape, window)), window)
    samples: ["t(2, 8, 6), (3, 4), 2", "t(2, 12), (4, 3), (2, 1), (2, 1), 1, (1, 2)"]
    invalid: ["t(1, 4, 5), (3, 4), 2", "t(1, 5, 6), (3, 4), 2"]
