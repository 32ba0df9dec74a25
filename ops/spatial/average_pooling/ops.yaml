imports:
  - opgrad_runtime.kernels.spatial.pooling as pooling

helpers:
  averaged(rank, input, kernel, stride, padding, ceil_mode, include_padding, divisor): |
    window = pooling.window(rank, input.shape, kernel, stride, padding, (1,), ceil_mode)
    if divisor == 0:
        raise RuntimeError("`divisor_override` must not be 0")
    if input.is_floating_point():
        return _resample(input, pooling.averages(window, include_padding, divisor))
    if input.dtype is not int64:
        raise NotImplementedError(f"expected a floating or int64 tensor, got {input.dtype}")
    return _truncated_averages(input, window, include_padding, divisor)

  adaptive_averaged(rank, input, size): |
    target = pooling.adaptive_size(rank, input.shape, tuple(size) if type(size) is list else size)
    if not input.is_floating_point():
        raise NotImplementedError(f"expected a floating tensor, got {input.dtype}")
    if target == (1,) * rank:
        return mean(input, range(-rank, 0), True)
    return _resample(input, pooling.adaptive_averages(tuple(input.shape[-rank:]), target))

  # A window that overhangs the input is scaled up to a whole one. At 0 the derivative is 0.
  power_pooled(rank, input, power, kernel, stride, ceil_mode): |
    if power == 0:
        raise ValueError("`norm_type` must not be 0")
    if math.isinf(power):
        sign = math.copysign(1, power)
        return sign * max_pooled(rank, sign * abs(input), kernel, stride, (0,), (1,), ceil_mode, False)
    means = averaged(rank, input**power, kernel, stride, (0,), ceil_mode, True, None)
    totals = means * math.prod(kernel) ** (rank // len(kernel))
    if power <= 1:
        return totals ** (1 / power)
    return where(totals == 0, 0, where(totals == 0, 1, totals) ** (1 / power))

ops:
  - op: _truncated_averages(Tensor input, Any window, bool include_padding, int? divisor) -> Tensor
    dtype: int64
    shape: (*input.shape[:-len(window.target)], *window.target)
    kernel: pooling.truncated_averages(xp, input, window, include_padding, divisor)
    batch: _truncated_averages(input, window, include_padding, divisor)

  - op: >-
      nn.functional.avg_pool1d(Tensor input, int[1] kernel_size, int[1]? stride=None,
      int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
    doc: >-
      The mean of each window of ([N,] C, L). The stride defaults to the window's size, and
      padding counts as zeros if `count_include_pad`.
    module: >-
      AvgPool1d(int[1] kernel_size, int[1] stride=kernel_size, int[1] padding=0, ceil_mode,
      count_include_pad)
    aliases: [avg_pool1d]
    composite: >-
      averaged(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)
    samples: ["t(2, 2, 7), 2", "t(2, 7), 3, 2, 1, True, False"]
    invalid: ["t(1, 7), 8", "t(1, 7), 2, padding=2"]

  - op: >-
      nn.functional.avg_pool2d(Tensor input, int[2] kernel_size, int[2]? stride=None,
      int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True,
      int? divisor_override=None) -> Tensor
    doc: >-
      The mean of each window of ([N,] C, H, W). The stride defaults to the window's size, and
      padding counts as zeros if `count_include_pad`.
    module: >-
      AvgPool2d(kernel_size, stride=kernel_size, padding, ceil_mode, count_include_pad,
      divisor_override)
    composite: >-
      averaged(2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    samples:
      - t(2, 2, 5, 4), 2
      - t(2, 5, 4), 3, 2, 1, True, False
      - t(1, 5, 4), 2, 1, divisor_override=3
    invalid: ["t(1, 5, 4), 8", "t(1, 5, 4), 2, padding=2"]

  - op: >-
      nn.functional.avg_pool3d(Tensor input, int[3] kernel_size, int[3]? stride=None,
      int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True,
      int? divisor_override=None) -> Tensor
    doc: >-
      The mean of each window of ([N,] C, D, H, W). The stride defaults to the window's size, and
      padding counts as zeros if `count_include_pad`.
    module: >-
      AvgPool3d(kernel_size, stride=kernel_size, padding, ceil_mode, count_include_pad,
      divisor_override)
    composite: >-
      averaged(3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    samples:
      - t(2, 2, 3, 4, 3), 2
      - t(2, 3, 4, 3), 3, 2, 1, True, False
      - t(1, 3, 4, 3), 2, 1, divisor_override=3
    invalid: ["t(1, 3, 4, 3), 8", "t(1, 3, 4, 3), 2, padding=2"]

  - op: nn.functional.adaptive_avg_pool1d(Tensor input, Any output_size) -> Tensor
    doc: >-
      The mean of each of `output_size` windows that cover ([N,] C, L) evenly. A size of
      None keeps the input's.
    module: AdaptiveAvgPool1d
    aliases: [adaptive_avg_pool1d]
    composite: adaptive_averaged(1, input, output_size)
    samples: ["t(2, 2, 7), 1", "t(2, 7), 3"]
    invalid: ["t(7), 1", "t(1, 7), -1"]

  - op: nn.functional.adaptive_avg_pool2d(Tensor input, Any output_size) -> Tensor
    doc: >-
      The mean of each of `output_size` windows that cover ([N,] C, H, W) evenly. A size of
      None keeps the input's.
    module: AdaptiveAvgPool2d
    composite: adaptive_averaged(2, input, output_size)
    samples: ["t(2, 2, 5, 4), 1", "t(2, 5, 4), (3, None)"]
    invalid: ["t(5, 4), 1", "t(1, 5, 4), -1"]

  - op: nn.functional.adaptive_avg_pool3d(Tensor input, Any output_size) -> Tensor
    doc: >-
      The mean of each of `output_size` windows that cover ([N,] C, D, H, W) evenly. A size of
      None keeps the input's.
    module: AdaptiveAvgPool3d
    composite: adaptive_averaged(3, input, output_size)
    samples: ["t(2, 2, 3, 4, 3), 1", "t(2, 3, 4, 3), (2, 3, 4)"]
    invalid: ["t(3, 4, 3), 1", "t(1, 3, 4, 3), -1"]

  - op: >-
      nn.functional.lp_pool1d(Tensor input, float norm_type, int[1] kernel_size,
      int[1]? stride=None, bool ceil_mode=False) -> Tensor
    doc: The p-th root of the sum of p-th powers in each window of ([N,] C, L).
    module: LPPool1d
    composite: power_pooled(1, input, norm_type, kernel_size, stride, ceil_mode)
    samples: ["t(2, 2, 7), 2, 2", "t(2, 7, low=0.2, high=2), 1.5, 3, 2, True"]
    invalid: ["t(1, 7), 0, 2"]

  - op: >-
      nn.functional.lp_pool2d(Tensor input, float norm_type, int[2] kernel_size,
      int[2]? stride=None, bool ceil_mode=False) -> Tensor
    doc: The p-th root of the sum of p-th powers in each window of ([N,] C, H, W).
    module: LPPool2d
    composite: power_pooled(2, input, norm_type, kernel_size, stride, ceil_mode)
    samples: ["t(2, 2, 5, 4), 2, 2", "t(2, 5, 4, low=0.2, high=2), 1.5, 3, 2, True"]
    invalid: ["t(1, 5, 4), 0, 2"]

  - op: >-
      nn.functional.lp_pool3d(Tensor input, float norm_type, int[3] kernel_size,
      int[3]? stride=None, bool ceil_mode=False) -> Tensor
    doc: The p-th root of the sum of p-th powers in each window of ([N,] C, D, H, W).
    module: LPPool3d
    composite: power_pooled(3, input, norm_type, kernel_size, stride, ceil_mode)
    samples: ["t(2, 2, 3, 4, 3), 2, 2", "t(2, 3, 4, 3, low=0.2, high=2), 1.5, 3, 2, True"]
    invalid: ["t(1, 3, 4, 3), 0, 2"]
