imports:
  - opgrad_runtime.kernels.spatial.max_pooling as max_pooling
  - opgrad_runtime.kernels.spatial.pooling as pooling
  - opgrad_runtime.kernels.spatial.sliding as sliding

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

  # Each plane has windows of its own, spaced evenly but for a random offset.
  fractional_max_pooled(rank, input, kernel, size, ratio, return_indices, offsets): |
    source, planes = sliding.filled(input.shape, rank), input.shape[:-rank]
    kernel = sliding.per_dimension("kernel_size", kernel, rank, 1)
    size = pooling.fractional_size(source, kernel, size, ratio)
    if offsets is None:
        offsets = rand((*planes, rank), dtype=input.dtype, device=input.device)
    offsets = reshape(offsets.detach(), (*planes, rank, 1))
    corners, taps = zeros((*planes, 1), dtype=int64, device=input.device), (0,)
    for axis, (length, width, count) in enumerate(zip(source, kernel, size)):
        # In two dimensions, the width's offset comes first.
        offset, last = offsets[..., 1 - axis if rank == 2 else axis, :], length - width
        outputs, step = arange(count, device=input.device), last / builtins.max(count - 1, 1)
        starts = ((outputs + offset) * step).long() - (offset * step).long()
        starts = where(outputs == count - 1, last, clamp(starts, 0, last))
        corners = flatten(corners[..., None] * length + starts[..., None, :], -2)
        taps = tuple([tap * length + further for tap in taps for further in range(width)])
    flat = flatten(input, -rank)
    chosen = _best_taps(flat.detach(), corners, taps)
    values = reshape(_pick(flat, chosen), (*planes, *size))
    return (values, reshape(chosen, values.shape)) if return_indices else values

  unpooled(rank, input, indices, kernel, stride, padding, size): |
    size = pooling.unpooled_size(rank, input.shape, kernel, stride, padding, size)
    if indices.shape != input.shape or indices.dtype is not int64:
        raise RuntimeError(
            f"the indices must be int64 of shape {tuple(input.shape)}, "
            f"got {indices.dtype} of shape {tuple(indices.shape)}"
        )
    planes = input.shape[:-rank]
    blank = zeros((*planes, math.prod(size)), dtype=input.dtype, device=input.device)
    places = _in_range(flatten(indices, -rank), math.prod(size), "indices")
    filled = scatter(blank, -1, places, flatten(input, -rank))
    return reshape(filled, (*planes, *size))

ops:
  # Each table lists, for one of the last dimensions, the positions in every window.
  - op: _window_maxima(Tensor input, Any tables) -> (Tensor values, Tensor indices)
    dtype: {inputs: keep, refuse: bool, indices: int64}
    shape: (pooling.shape_after(input.shape, tables),) * 2
    kernel: pooling.maxima(xp, input, tables)
    batch: _window_maxima(input, tables)

  # Gathering and its transpose, for positions that may be shared between channels.
  - op: _best_taps(Tensor input, Tensor corners, int[] taps) -> Tensor
    dtype: {inputs: keep, corners: index, result: int64}
    shape: (..., n), (..., p) -> (..., p)
    kernel: max_pooling.best_taps(xp, input, corners, taps)

  - op: _pick(Tensor input, Tensor positions) -> Tensor
    dtype: {inputs: keep, positions: index}
    shape: (..., n), (..., p) -> (..., p)
    kernel: max_pooling.pick(xp, input, positions)
    on_arrays: kernel

  - op: _unpick(Tensor input, Tensor positions, int length) -> Tensor
    raises: true
    dtype: {inputs: keep, positions: index}
    shape: (..., p), (..., p) -> (..., length)
    kernel: max_pooling.unpick(xp, input, positions, length)
    on_arrays: kernel

  - op: >-
      nn.functional.max_pool1d(Tensor input, int[1] kernel_size, int[1]? stride=None,
      int[1] padding=0, int[1] dilation=1, bool ceil_mode=False, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each window of ([N,] C, L), and with `return_indices` its flat
      position in its channel. The stride defaults to the window's size.
    module: MaxPool1d(kernel_size, stride=kernel_size, padding, dilation, return_indices, ceil_mode)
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
    module: MaxPool2d(kernel_size, stride=kernel_size, padding, dilation, return_indices, ceil_mode)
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
    module: MaxPool3d(kernel_size, stride=kernel_size, padding, dilation, return_indices, ceil_mode)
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
    module: AdaptiveMaxPool1d
    composite: adaptive_max_pooled(1, input, output_size, return_indices)
    samples: ["t(2, 2, 7), 1", "t(2, 7), 3, True"]
    invalid: ["t(7), 1", "t(1, 7), -1"]

  - op: >-
      nn.functional.adaptive_max_pool2d(Tensor input, Any output_size, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each of `output_size` windows that cover ([N,] C, H, W) evenly.
      A size of None keeps the input's.
    module: AdaptiveMaxPool2d
    composite: adaptive_max_pooled(2, input, output_size, return_indices)
    samples: ["t(2, 2, 5, 4), 1", "t(2, 5, 4), (3, None), True"]
    invalid: ["t(5, 4), 1", "t(1, 5, 4), -1"]

  - op: >-
      nn.functional.adaptive_max_pool3d(Tensor input, Any output_size, bool return_indices=False)
      -> Tensor
    doc: >-
      The largest element of each of `output_size` windows that cover ([N,] C, D, H, W) evenly.
      A size of None keeps the input's.
    module: AdaptiveMaxPool3d
    composite: adaptive_max_pooled(3, input, output_size, return_indices)
    samples: ["t(2, 2, 3, 4, 3), 1", "t(2, 3, 4, 3), (2, 3, 4), True"]
    invalid: ["t(3, 4, 3), 1", "t(1, 3, 4, 3), -1"]

  - op: >-
      nn.functional.fractional_max_pool2d(Tensor input, int[2] kernel_size,
      int[2]? output_size=None, float[2]? output_ratio=None, bool return_indices=False,
      Tensor? random_samples=None) -> Tensor
    doc: >-
      The largest element of windows at random steps, so that the result has `output_size`, or
      `output_ratio` times the input's size.
    module:
      FractionalMaxPool2d(int[2] kernel_size, int[2]? output_size=None, float[2]? output_ratio=None, return_indices, Tensor? _random_samples=None):
        random_samples=_random_samples
    composite: >-
      fractional_max_pooled(2, input, kernel_size, output_size, output_ratio, return_indices,
      random_samples)
    samples:
      - t(1, 2, 5, 4), 2, 2, None, True, tensor([[[0.3, 0.8], [0.9, 0.1]]])
    invalid: ["t(1, 5, 4), 2", "t(1, 5, 4), 2, 5"]

  - op: >-
      nn.functional.fractional_max_pool3d(Tensor input, int[3] kernel_size,
      int[3]? output_size=None, float[3]? output_ratio=None, bool return_indices=False,
      Tensor? random_samples=None) -> Tensor
    doc: >-
      The largest element of windows at random steps, so that the result has `output_size`, or
      `output_ratio` times the input's size.
    module:
      FractionalMaxPool3d(int[3] kernel_size, int[3]? output_size=None, float[3]? output_ratio=None, return_indices, Tensor? _random_samples=None):
        random_samples=_random_samples
    composite: >-
      fractional_max_pooled(3, input, kernel_size, output_size, output_ratio, return_indices,
      random_samples)
    samples:
      - t(1, 2, 3, 4, 3), 2, 2, None, True, tensor([[[0.3, 0.8, 0.5], [0.9, 0.1, 0.6]]])
    invalid: ["t(1, 3, 4, 3), 2", "t(1, 3, 4, 3), 2, 5"]

  - op: >-
      nn.functional.max_unpool1d(Tensor input, Tensor indices, int[1] kernel_size,
      int[1]? stride=None, int[1] padding=0, int[]? output_size=None) -> Tensor
    doc: Zeros of the size before `max_pool1d`, with the input at the indices that it returned.
    module:
      MaxUnpool1d(int[1] kernel_size, int[1] stride=kernel_size, int[1] padding=0):
        output_size=...
    composite: unpooled(1, input, indices, kernel_size, stride, padding, output_size)
    samples: ["t(2, 2), index(4, 2, 2), 2"]
    invalid: ["t(2, 2), index(4, 1, 2), 2", "t(1, 2), index(4, 1, 2) + 64, 2"]

  - op: >-
      nn.functional.max_unpool2d(Tensor input, Tensor indices, int[2] kernel_size,
      int[2]? stride=None, int[2] padding=0, int[]? output_size=None) -> Tensor
    doc: Zeros of the size before `max_pool2d`, with the input at the indices that it returned.
    module:
      MaxUnpool2d(int[2] kernel_size, int[2] stride=kernel_size, int[2] padding=0):
        output_size=...
    composite: unpooled(2, input, indices, kernel_size, stride, padding, output_size)
    samples: ["t(2, 2, 2), index(16, 2, 2, 2), 2"]
    invalid: ["t(2, 2, 2), index(4, 1, 2, 2), 2", "t(1, 2, 2), index(4, 1, 2, 2) + 64, 2"]

  - op: >-
      nn.functional.max_unpool3d(Tensor input, Tensor indices, int[3] kernel_size,
      int[3]? stride=None, int[3] padding=0, int[]? output_size=None) -> Tensor
    doc: Zeros of the size before `max_pool3d`, with the input at the indices that it returned.
    module:
      MaxUnpool3d(int[3] kernel_size, int[3] stride=kernel_size, int[3] padding=0):
        output_size=...
    composite: unpooled(3, input, indices, kernel_size, stride, padding, output_size)
    samples: ["t(2, 2, 2, 2), index(64, 2, 2, 2, 2), 2"]
    invalid:
      - t(2, 2, 2, 2), index(4, 1, 2, 2, 2), 2
      - t(1, 2, 2, 2), index(4, 1, 2, 2, 2) + 64, 2
