helpers:
  check_channels(input, weight, bias, running_mean=None, running_var=None): |
    if input.ndim < 2:
        raise RuntimeError(f"the input must have shape (N, C, ...), got {tuple(input.shape)}")
    given = dict(weight=weight, bias=bias, running_mean=running_mean, running_var=running_var)
    for name, each in given.items():
        if each is not None and each.shape != input.shape[1:2]:
            raise RuntimeError(
                f"`{name}` must have one value for each of {input.shape[1]} channels, "
                f"got shape {tuple(each.shape)}"
            )
    return None

  move_towards(running, value, momentum, correction=1.0): >-
    None if running is None else
    running.copy_(_blend(running, 1 - momentum, value, momentum * correction))

  by_running_statistics(input, running_mean, running_var, weight, bias, eps): |
    if running_mean is None or running_var is None:
        raise RuntimeError("evaluation needs both running_mean and running_var")
    scale = scaled_and_shifted((running_var + eps) ** -0.5, weight, None)
    # The copy lets a later training step move the mean before this call's backward pass.
    return _channel_affine(input, clone(running_mean), scale, bias)

  # Applies `_layer_norm` to the trailing dimensions, merged into one.
  over_trailing(input, size, weight, bias, eps, centre): |
    if not size or input.shape[-len(size) :] != size:
        raise RuntimeError(
            f"normalized_shape must be the end of the shape {tuple(input.shape)}, got {size}"
        )
    if len(size) == 1:
        return _layer_norm(input, weight, bias, eps, centre)
    for each in (weight, bias):
        if each is not None and each.shape != size:
            raise RuntimeError(f"weight and bias must have shape {size}, got {tuple(each.shape)}")
    affine = flat_or_none(weight), flat_or_none(bias)
    rows = _layer_norm(flatten(input, -len(size)), *affine, eps, centre)
    return reshape(rows, input.shape)

  with_channel_weights(input, weight, bias): |
    if weight is None:
        return input if bias is None else input + by_channel(bias.to(input.dtype), input.ndim)
    return _channel_affine(input, zeros_like(weight), weight, bias)

ops:
  - op: _blend(Tensor first, float first_share, Tensor second, float second_share) -> Tensor
    doc: A weighted sum that is a constant, as running statistics are.
    family: pointwise
    dtype: {inputs: keep, result: first}
    kernel: first * first_share + second * second_share

  - op: >-
      nn.functional.batch_norm(Tensor input, Tensor? running_mean, Tensor? running_var,
      Tensor? weight=None, Tensor? bias=None, bool training=False, float momentum=0.1,
      float eps=1e-05) -> Tensor
    doc: >-
      Standardise each channel of an (N, C, ...) input, then scale and shift it. Training uses the
      batch's statistics and moves the running ones towards them by `momentum`, in place.
      Evaluation uses the running ones.
    check:
      eps > 0 or not training and eps == 0: {ValueError: "eps must be positive, got {eps}"}
    composite: |
      if input.shape == (0,):  # an empty batch, as an empty list gives
          return clone(input)
      check_channels(input, weight, bias, running_mean, running_var)
      if not training:
          return by_running_statistics(input, running_mean, running_var, weight, bias, eps)
      count = input.shape[0] * math.prod(input.shape[2:])
      if count == 1:
          raise ValueError(f"training needs more than 1 value per channel, got {tuple(input.shape)}")
      if not input.numel():
          return with_channel_weights(clone(input), weight, bias)
      output, average, variance = _batch_norm(input, weight, bias, eps)
      move_towards(running_mean, average, momentum)
      move_towards(running_var, variance, momentum, count / (count - 1))
      return output
    samples:
      - t(4, 3), None, None, t(3), t(3), True
      - t(2, 3, 2, 2), None, None, training=True, eps=0.1
      - t(2, 3, 4), None, None, None, t(3), True
      - t(2, 3, 2), t(3), t(3, low=0.5, high=2), t(3), t(3), const(False)
      - t(1, 3), t(3), t(3, low=0.5, high=2)
    invalid:
      - t(4, 3), None, None
      - t(1, 3), None, None, training=True
      - t(4, 3), None, None, t(2), training=True
      - t(4), t(4), t(4)
    reference: |
      x = np.moveaxis(input, 1, -1)
      flat = x.reshape(-1, x.shape[-1])
      centre, spread = (flat.mean(0), flat.var(0)) if training else (running_mean, running_var)
      x = (x - centre) / np.sqrt(spread + eps) * (1 if weight is None else weight)
      return np.moveaxis(x + (0 if bias is None else bias), -1, 1)

  - op: >-
      nn.functional.instance_norm(Tensor input, Tensor? running_mean=None,
      Tensor? running_var=None, Tensor? weight=None, Tensor? bias=None, bool use_input_stats=True,
      float momentum=0.1, float eps=1e-05) -> Tensor
    doc: >-
      Standardise each channel of each sample of an (N, C, ...) input, then scale and shift it.
      Running statistics move towards the samples' average, or are used without `use_input_stats`.
    composite: |
      check_channels(input, weight, bias, running_mean, running_var)
      if not use_input_stats:
          return by_running_statistics(input, running_mean, running_var, weight, bias, eps)
      pairs, count = input.shape[:2], math.prod(input.shape[2:])
      if count == 1:
          raise ValueError(f"each channel needs more than 1 value, got {tuple(input.shape)}")
      if not input.numel():
          return with_channel_weights(clone(input), weight, bias)
      tiled = [None if each is None else flatten(each.expand(pairs)) for each in (weight, bias)]
      output, average, variance = _batch_norm(reshape(input, (1, -1, count)), *tiled, eps)
      if running_mean is not None or running_var is not None:
          move_towards(running_mean, mean(reshape(average, pairs), 0), momentum)
          move_towards(running_var, mean(reshape(variance, pairs), 0), momentum, count / (count - 1))
      return reshape(output, input.shape)
    samples:
      - t(2, 3, 4)
      - t(2, 2, 2, 3), weight=t(2), bias=t(2)
      - t(2, 3, 2), t(3), t(3, low=0.5, high=2), t(3), use_input_stats=False
    invalid: ["t(2, 3, 1)", "t(2, 3, 4), weight=t(2)", "t(2, 3, 4), use_input_stats=False"]
    reference: |
      x, dims = np.moveaxis(input, 1, -1), tuple(range(1, input.ndim - 1))
      centre, spread = x.mean(dims, keepdims=True), x.var(dims, keepdims=True)
      if not use_input_stats:
          centre, spread = running_mean, running_var
      x = (x - centre) / np.sqrt(spread + eps) * (1 if weight is None else weight)
      return np.moveaxis(x + (0 if bias is None else bias), -1, 1)

  - op: >-
      nn.functional.layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None,
      Tensor? bias=None, float eps=1e-05) -> Tensor
    doc: >-
      Standardise the input over its last dimensions, which have `normalized_shape`, then scale and
      shift each element.
    aliases: [layer_norm]
    composite: over_trailing(input, normalized_shape, weight, bias, eps, True)
    samples:
      - t(3, 4), (4,), t(4), t(4)
      - t(5), (5,), eps=0.1
      - t(2, 2, 3), (2, 3), t(2, 3)
      - t(2, 2, 3), (3,), None, t(3)
      - t(0, 3), (3,), t(3), t(3)
    invalid: ["t(3, 4), (3,)", "t(3, 4), ()", "t(3, 4), (4,), t(3)", "t(2, 3), (2, 3), t(3, 2)"]
    reference: |
      dims = tuple(range(-len(normalized_shape), 0))
      x = (input - input.mean(dims, keepdims=True)) / np.sqrt(input.var(dims, keepdims=True) + eps)
      return x * (1 if weight is None else weight) + (0 if bias is None else bias)

  - op: >-
      nn.functional.rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None,
      float? eps=None) -> Tensor
    doc: >-
      Divide the input by its root mean square over its last dimensions, which have
      `normalized_shape`, then scale each element. `eps` defaults to the resolution of the arithmetic.
    aliases: [rms_norm]
    composite: |
      if eps is None:
          eps = 2.0**-52 if input.dtype in (float64, complex128) else 2.0**-23
      if not input.is_complex():
          return over_trailing(input, normalized_shape, weight, None, eps, False)
      if not normalized_shape or input.shape[-len(normalized_shape) :] != normalized_shape:
          raise RuntimeError(f"the shape {tuple(input.shape)} does not end in {normalized_shape}")
      unit, _ = standardised(input, tuple(range(-len(normalized_shape), 0)), eps, False)
      return scaled_and_shifted(unit, weight, None)
    samples: ["t(3, 4), (4,), t(4)", "t(2, 2, 3), (2, 3), eps=0.1"]
    invalid: ["t(3, 4), (3,)", "t(3, 4), ()"]
    reference: |
      squares = (input**2).mean(tuple(range(-len(normalized_shape), 0)), keepdims=True)
      return input / np.sqrt(squares + (eps or 0)) * (1 if weight is None else weight)

  - op: >-
      nn.functional.group_norm(Tensor input, int num_groups, Tensor? weight=None,
      Tensor? bias=None, float eps=1e-05) -> Tensor
    doc: >-
      Standardise each sample of an (N, C, ...) input over each of `num_groups` runs of channels,
      then scale and shift each channel.
    aliases: [group_norm]
    composite: |
      check_channels(input, weight, bias)
      if num_groups < 1 or input.shape[1] % num_groups:
          raise RuntimeError(f"{input.shape[1]} channels do not split into {num_groups} groups")
      return _group_norm(input, weight, bias, num_groups, eps)
    samples: ["t(2, 4, 3), 2, t(4), t(4)", "t(2, 6), 2", "t(1, 2, 2, 2), 1, None, t(2)"]
    invalid: ["t(4), 2", "t(2, 3, 2), 2", "t(2, 4), 2, t(2)"]
    reference: |
      x = input.reshape(len(input), num_groups, -1)
      x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
      x = np.moveaxis(x.reshape(input.shape), 1, -1) * (1 if weight is None else weight)
      return np.moveaxis(x + (0 if bias is None else bias), -1, 1)

  - op: >-
      nn.functional.local_response_norm(Tensor input, int size, float alpha=0.0001,
      float beta=0.75, float k=1.0) -> Tensor
    doc: >-
      Divide each element by (k + alpha * m) ** beta, where m is the mean square over `size`
      neighbouring channels, with zeros beyond the ends.
    module: LocalResponseNorm
    check:
      input.ndim >= 3: {ValueError: "the input needs at least 3 dimensions, got {input.ndim}"}
      size > 0: size must be positive, got {size}
    composite: |
      if not input.numel():
          return clone(input)
      margin = input.new_zeros((len(input), size // 2, *input.shape[2:]))
      squares, channels = cat([margin, input * input, margin], 1), input.shape[1]
      total = narrow(squares, 1, 0, channels)
      for start in range(1, size):
          total = total + narrow(squares, 1, start, channels)
      return input * (total * (alpha / size) + k) ** -beta
    samples: ["t(2, 5, 2), 3, 0.5", "t(1, 4, 2, 2), 2, 1.0, 0.5, 2.0"]
    invalid: ["t(2, 3), 2", "t(2, 3, 2), 0"]
    reference: >-
      input / (k + alpha * scipy.ndimage.uniform_filter1d(input**2, size, 1, mode="constant")) ** beta
