imports:
  - opgrad_runtime.kernels.spatial.resampling_padding as resampling_padding
  - opgrad_runtime.kernels.spatial.resampling_weights as resampling_weights
  - opgrad_runtime.kernels.spatial.resampling as resampling
  - opgrad_runtime.kernels.shape.tiling as tiling

ops:
  - op: _resample(Tensor input, Any maps) -> Tensor
    doc: Apply a sparse matrix along each of the last dimensions.
    dtype: keep
    shape: resampling.shape_after(input.shape, maps)
    kernel: resampling.resample(xp, input, maps)
    on_arrays: kernel
    batch: _resample(input, maps)

  - op: _extend_borders(Tensor input, int[] pad, str mode) -> Tensor
    complex: true
    shape: tiling.padded_shape(input.shape, pad)
    kernel: resampling_padding.extend(xp, input, pad, mode)
    batch: _extend_borders(input, pad, mode)

  - op: _fold_borders(Tensor input, int[] pad, str mode) -> Tensor
    complex: true
    shape: tiling.padded_shape(input.shape, tiling.negated(pad))
    widen: true
    kernel: resampling_padding.fold(xp, input, pad, mode)
    on_arrays: kernel
    batch: _fold_borders(input, pad, mode)

  - op: nn.functional.pad(Tensor input, int[] pad, str mode="constant", Scalar? value=None) -> Tensor
    doc: >-
      Extend the last dimensions. `pad` has the amounts before and after, from the last dimension
      backwards; a negative one crops. The modes are 'constant', 'reflect', 'replicate' and
      'circular'.
    module:
      ZeroPad1d(int[2] padding): pad=padding, value=0
      ZeroPad2d(int[4] padding): pad=padding, value=0
      ZeroPad3d(int[6] padding): pad=padding, value=0
      ConstantPad1d(int[2] padding, Scalar value): pad=padding
      ConstantPad2d(int[4] padding, Scalar value): pad=padding
      ConstantPad3d(int[6] padding, Scalar value): pad=padding
      ReflectionPad1d(int[2] padding): pad=padding, mode="reflect"
      ReflectionPad2d(int[4] padding): pad=padding, mode="reflect"
      ReflectionPad3d(int[6] padding): pad=padding, mode="reflect"
      ReplicationPad1d(int[2] padding): pad=padding, mode="replicate"
      ReplicationPad2d(int[4] padding): pad=padding, mode="replicate"
      ReplicationPad3d(int[6] padding): pad=padding, mode="replicate"
      CircularPad1d(int[2] padding): pad=padding, mode="circular"
      CircularPad2d(int[4] padding): pad=padding, mode="circular"
      CircularPad3d(int[6] padding): pad=padding, mode="circular"
    check:
      len(pad) % 2 == 0 and len(pad) <= 2 * input.ndim: >-
        expected a pair of amounts for each of at most {input.ndim} dimensions, got {pad}
      mode == "constant" or not value: mode {mode} takes no value
    composite: |
      if mode == "constant":
          return constant_pad_nd(input, pad, 0 if value is None else value)
      resampling_padding.check(input.shape, pad, mode)
      if builtins.min(pad) >= 0:
          return _extend_borders(input, pad, mode)
      # Circular padding wraps what cropping leaves; the other modes crop what padding gives.
      added, cut = [builtins.max(n, 0) for n in pad], [builtins.min(n, 0) for n in pad]
      if mode == "circular":
          return _extend_borders(constant_pad_nd(input, cut), added, mode)
      return constant_pad_nd(_extend_borders(input, added, mode), cut)
    samples:
      - t(2, 3), (1, 2, 0, 1), value=2
      - t(2, 3, 4), (3, 1, 0, 2), 'reflect'
      - t(2, 1, 3), (4, 1), 'replicate'
      - t(1, 2, 2, 3), (1, 3, 2, 0), 'circular'
    reference: |
      widths = [(0, 0)] * (input.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))
      if mode == "constant":
          return np.pad(input, widths, constant_values=value or 0)
      return np.pad(input, widths, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))
    invalid: ["t(3), (1,)", "t(1, 3), (3, 0), 'reflect'", "t(1, 3), (1, 1), 'mirror'"]

  - op: >-
      nn.functional.interpolate(Tensor input, Any size=None, Any scale_factor=None,
      str mode="nearest", bool? align_corners=None, bool? recompute_scale_factor=None,
      bool antialias=False) -> Tensor
    doc: >-
      Resize the dimensions after (N, C) to `size`, or by `scale_factor`. The modes are 'nearest',
      'nearest-exact', 'area', 'linear', 'bilinear', 'trilinear', 'bicubic' and 'lanczos'.
      `align_corners` lines up the centres of the outer samples, not their edges. `antialias`
      widens the filter when shrinking.
    module:
      Upsample(size, scale_factor, mode, align_corners, recompute_scale_factor):
      UpsamplingNearest2d(size, scale_factor): mode="nearest", align_corners=None
      UpsamplingBilinear2d(size, scale_factor): mode="bilinear", align_corners=True
    aliases: [nn.functional.upsample]
    composite: |
      picks = mode.startswith("nearest")
      if not (input.is_floating_point() or input.dtype is uint8):
          raise NotImplementedError(f"expected a floating or uint8 tensor, got {input.dtype}")
      if isinstance(size, str) or isinstance(scale_factor, str):
          raise TypeError(f"`size` and `scale_factor` must be numbers, got {size!r} and {scale_factor!r}")
      maps = resampling_weights.maps(
          input.shape, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
      )
      if input.dtype is uint8 and not picks:
          return clamp(_resample(input.float(), maps) + 0.5, 0, 255).to(uint8)
      return _resample(input, maps)
    samples:
      - t(2, 2, 3), scale_factor=1.7
      - t(1, 2, 4, 3), (3, 5), mode='nearest-exact'
      - t(1, 2, 5), 3, mode='area'
      - t(1, 2, 3), 5, mode='linear', align_corners=True
      - t(1, 1, 3, 4), scale_factor=(2, 0.6), mode='bilinear'
      - t(1, 1, 5, 4), (2, 5), mode='bicubic', antialias=True
      - t(1, 1, 3, 3), 4, mode='bicubic'
      - t(1, 1, 2, 3, 2), 3, mode='trilinear'
    invalid:
      - t(1, 1, 3)
      - t(1, 1, 3), 2, 2.0
      - t(1, 1, 3), 2, mode='bilinear'
      - t(1, 1, 3), 2, align_corners=True

  - op: nn.functional.pixel_shuffle(Tensor input, int upscale_factor) -> Tensor
    doc: Move channels into blocks of pixels, from (..., C * r * r, H, W) to (..., C, H * r, W * r).
    module: PixelShuffle
    aliases: [pixel_shuffle]
    check:
      input.ndim >= 3: &planes expected at least 3 dimensions, got shape {input.shape}
      upscale_factor > 0 and input.shape[-3] % upscale_factor**2 == 0: >-
        {input.shape[-3]} channels cannot form blocks with a side of {upscale_factor}
    composite: |
      *batch, channels, height, width = input.shape
      side = upscale_factor
      blocks = reshape(input, (*batch, channels // side**2, side, side, height, width))
      pixels = _row_major(movedim(blocks, (-4, -3), (-3, -1)))
      return reshape(pixels, (*batch, channels // side**2, height * side, width * side))
    samples: ["t(2, 8, 2, 3), 2", "t(2, 1, 2), 1"]
    invalid: ["t(3, 2, 2), 2", "t(4, 2), 2"]
    reference: |
      r = upscale_factor
      c, h, w = np.indices((input.shape[-3] // r**2, input.shape[-2] * r, input.shape[-1] * r))
      return input[..., (c * r + h % r) * r + w % r, h // r, w // r]

  - op: nn.functional.pixel_unshuffle(Tensor input, int downscale_factor) -> Tensor
    doc: Move blocks of pixels into channels, which undoes `pixel_shuffle`.
    module: PixelUnshuffle
    aliases: [pixel_unshuffle]
    check:
      input.ndim >= 3: *planes
      downscale_factor > 0 and math.gcd(*input.shape[-2:]) % downscale_factor == 0: >-
        shape {input.shape} cannot be cut into blocks with a side of {downscale_factor}
    composite: |
      *batch, channels, height, width = input.shape
      side = downscale_factor
      pixels = reshape(input, (*batch, channels, height // side, side, width // side, side))
      blocks = _row_major(movedim(pixels, (-3, -1), (-4, -3)))
      return reshape(blocks, (*batch, channels * side**2, height // side, width // side))
    samples: ["t(2, 2, 4, 2), 2", "t(1, 3, 6), 3"]
    reference: |
      r = downscale_factor
      c, h, w = np.indices((input.shape[-3] * r**2, input.shape[-2] // r, input.shape[-1] // r))
      return input[..., c // r**2, h * r + c // r % r, w * r + c % r]
    invalid: ["t(1, 3, 2), 2"]

  - op: nn.functional.channel_shuffle(Tensor input, int groups) -> Tensor
    doc: Split the channels of (N, C, ...) into groups, and interleave those.
    module: ChannelShuffle
    aliases: [channel_shuffle]
    check:
      input.ndim >= 3: *planes
      groups > 0 and input.shape[1] % groups == 0: >-
        {input.shape[1]} channels cannot be split into {groups} groups
    composite: |
      split = reshape(input, (input.shape[0], groups, input.shape[1] // groups, *input.shape[2:]))
      return reshape(_row_major(transpose(split, 1, 2)), input.shape)
    samples: ["t(2, 6, 2), 2", "t(1, 6, 2, 2), 3"]
    reference: input[:, np.arange(input.shape[1]).reshape(groups, -1).T.ravel()]
    invalid: ["t(1, 3, 2), 2"]
