imports:
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.arrays.sums as sums
  - opgrad_runtime.kernels.shape.views as views
  - opgrad_runtime.kernels.reductions.reductions as reductions
  - opgrad_runtime.base.patterns as patterns

templates:
  - &reduction {family: reduction, variants: [method, out]}

ops:
  - op: _keep(Tensor input, int[] size, int[1] dim) -> Tensor
    doc: A reduction of a tensor of the given size, with its reduced dimensions back at length 1.
    composite: reshape(input, patterns.reduced_shape(size, dim, True))
    on_arrays: input.reshape(patterns.reduced_shape(size, dim, True))

  - op: _unreduce(Tensor input, int[] size, int[1] dim) -> Tensor
    doc: The same, repeated along those dimensions.
    composite: _keep(input, size, dim).expand(size)
    on_arrays: views.spread(input, size, dim)

  - op: sum(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sum over the given dimensions, or over all. Integers are summed as int64.
    <<: *reduction
    dtype: accumulate
    complex: true
    role: sum
    sparse: sparse_sum(input, dim, keepdim)
    lowering: reductions.total
    kernel: sums.total(xp, input, dim, keepdim)
    on_arrays: sums.along(input, dim, keepdim, dtype)
    samples: ["t(3, 4), 0, dtype=complex128"]
    invalid: ["t(3), 1", "t(3, 4), (0, 0)"]
    reference: np.sum(input, dim, keepdims=keepdim)

  - op: mean(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The mean over the given dimensions, or over all.
    <<: *reduction
    dtype: inexact
    complex: true
    lowering: reductions.mean
    kernel: reductions.mean(xp, input, dim, keepdim)
    invalid: ["t(3), 1", "index(5, 3)"]
    reference: np.mean(input, dim, keepdims=keepdim)

  - op: Tensor.sum_to_size(Tensor input, int[] size) -> Tensor
    doc: The sum over the dimensions along which a tensor of `size` would broadcast to this one.
    variadic: true
    composite: |
      dims = shapes.stretched(size, input.shape)
      return reshape(sum(input, dims), size) if dims else input
    on_arrays: sums.total(xp, input, tuple(shapes.stretched(size, input.shape))).reshape(size)
    samples: ["t(2, 3, 4), 3, 1", "t(3), 3", "t(3), ()"]
    invalid: ["t(3, 4), 2, 4"]
    reference: |
      total = input.sum(tuple(range(input.ndim - len(size))))
      return total.sum(tuple(i for i, n in enumerate(size) if n == 1), keepdims=True)

  - op: amax(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The largest element over the given dimensions, or over all.
    <<: *reduction
    check: &not_empty
      shapes.count(input.shape, dim) > 0:
        IndexError: dimensions {dim} of shape {input.shape} hold no elements
    widen: true
    lowering: reductions.largest
    kernel: input.max(dim, None, keepdim)
    large: blocks.reduce(np.maximum, input, dim, keepdim)
    samples: ["tensor([[1.0, 3.0, 3.0], [1.0, 1.0, 2.0]]), 1"]
    invalid: ["t(3, 0), 1"]
    reference: np.max(input, dim, keepdims=keepdim)

  - op: amin(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The smallest element over the given dimensions, or over all.
    <<: *reduction
    check: *not_empty
    widen: true
    lowering: reductions.smallest
    kernel: input.min(dim, None, keepdim)
    large: blocks.reduce(np.minimum, input, dim, keepdim)
    samples: ["tensor([[1.0, 3.0, 3.0], [1.0, 1.0, 2.0]]), 1"]
    invalid: ["t(3, 0), 1"]
    reference: np.min(input, dim, keepdims=keepdim)
