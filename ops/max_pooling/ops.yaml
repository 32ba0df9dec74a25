imports:
  - opgrad_runtime.kernels.pooling as pooling
  - opgrad_runtime.kernels.sliding as sliding

helpers:
  max_pooled(rank, input, kernel, stride, padding, dilation, ceil_mode, return_indices): |
    window = pooling.window(rank, input.shape, kernel, stride, padding, dilation, ceil_mode)
    values, indices = _window_maxima(input, pooling.candidates(window))
    return (values, indices) if return_indices else values

  adaptive_max_pooled(rank, input, size, return_indices): |
    target = pooling.adaptive_size(rank, input.shape, tuple(size) if type(size) is list else size)
    tables = pooling.adaptive_candidates(tuple(input.shape[-rank:]), target)
    values, indices = _window_maxima(input, tables)
    return (values, indices) if return_indices else values

ops:
  # Each table lists, for one of the last dimensions, the positions in every window.
  - op: _window_maxima(Tensor input, Any tables) -> (Tensor values, Tensor indices)
    dtype: {inputs: keep, refuse: bool, indices: int64}
    shape: (pooling.shape_after(input.shape, tables),) * 2
    kernel: pooling.maxima(xp, input, tables)
    batch: _window_maxima(input, tables)

  # Gathering and its transpose, for positions that are known to be in range.
  - op: _pick(Tensor input, Tensor positions) -> Tensor
    dtype: {inputs: keep, positions: index}
    shape: (..., n), (..., p) -> (..., p)
    kernel: pooling.pick(xp, input, positions)
    on_arrays: kernel

  - op: _spread(Tensor input, Tensor positions, int length) -> Tensor
    dtype: {inputs: keep, positions: index}
    shape: (..., p), (..., p) -> (..., length)
    kernel: pooling.spread(xp, input, positions, length)
    on_arrays: kernel

  - op: >-
      nn.functional.max_pool1d(Tensor input, int[1] kernel_size, int[1]? stride=None,
      int[1] padding=0, int[1] dilation=1, bool ceil_mode=False, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each window of ([N,] C, L), and with `return_indices` its flat
      position in its channel. The stride defaults to the window's size.
    aliases: [max_pool1d]
    composite: max_pooled(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    samples: ["t(2, 2, 7), 2", "t(2, 7), 3, 2, 1, 1, True, True", "t(1, 7), 2, 1, 1, 2"]
    invalid: ["t(1, 7), 8", "t(1, 7), 2, padding=2"]

  - op: >-
      nn.functional.max_pool2d(Tensor input, int[2] kernel_size, int[2]? stride=None,
      int[2] padding=0, int[2] dilation=1, bool ceil_mode=False, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each window of ([N,] C, H, W), and with `return_indices` its flat
      position in its channel. The stride defaults to the window's size.
    aliases: [max_pool2d]
    composite: max_pooled(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    samples: ["t(2, 2, 5, 4), 2", "t(2, 5, 4), 3, 2, 1, 1, True, True", "t(1, 5, 4), 2, 1, 1, 2"]
    invalid: ["t(1, 5, 4), 8", "t(1, 5, 4), 2, padding=2"]

  - op: >-
      nn.functional.max_pool3d(Tensor input, int[3] kernel_size, int[3]? stride=None,
      int[3] padding=0, int[3] dilation=1, bool ceil_mode=False, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each window of ([N,] C, D, H, W), and with `return_indices` its flat
      position in its channel. The stride defaults to the window's size.
    aliases: [max_pool3d]
    composite: max_pooled(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    samples:
      - t(2, 2, 3, 4, 3), 2
      - t(2, 3, 4, 3), 3, 2, 1, 1, True, True
      - t(1, 3, 4, 3), 2, 1, 1, 2
    invalid: ["t(1, 3, 4, 3), 8", "t(1, 3, 4, 3), 2, padding=2"]

  - op: >-
      nn.functional.adaptive_max_pool1d(Tensor input, Any output_size, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each of `output_size` windows that cover ([N,] C, L) evenly.
      A size of None keeps the input's.
    composite: adaptive_max_pooled(1, input, output_size, return_indices)
    samples: ["t(2, 2, 7), 1", "t(2, 7), 3, True"]
    invalid: ["t(7), 1", "t(1, 7), -1"]

  - op: >-
      nn.functional.adaptive_max_pool2d(Tensor input, Any output_size, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each of `output_size` windows that cover ([N,] C, H, W) evenly.
      A size of None keeps the input's.
    composite: adaptive_max_pooled(2, input, output_size, return_indices)
    samples: ["t(2, 2, 5, 4), 1", "t(2, 5, 4), (3, None), True"]
    invalid: ["t(5, 4), 1", "t(1, 5, 4), -1"]

  - op: >-
      nn.functional.adaptive_max_pool3d(Tensor input, Any output_size, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each of `output_size` windows that cover ([N,] C, D, H, W) evenly.
      A size of None keeps the input's.
    composite: adaptive_max_pooled(3, input, output_size, return_indices)
    samples: ["t(2, 2, 3, 4, 3), 1", "t(2, 3, 4, 3), (2, 3, 4), True"]
    invalid: ["t(3, 4, 3), 1", "t(1, 3, 4, 3), -1"]
