imports:
  - opgrad_runtime.patterns as patterns

templates:
  - &reduction {family: reduction, variants: [method, out]}

ops:
  - op: _keep(Tensor input, int[] size, int[1] dim) -> Tensor
    doc: A reduction of a tensor of the given size, with its reduced dimensions back at length 1.
    composite: reshape(input, patterns.reduced_shape(size, dim, True))
    on_arrays: input.reshape(patterns.reduced_shape(size, dim, True))

  - op: sum(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sum over the given dimensions, or over all. Integers are summed as int64.
    <<: *reduction
    dtype: accumulate
    complex: true
    role: sum
    sparse: sparse_sum(input, dim, keepdim)
    kernel: input.sum(dim, "float32" if input.dtype == "float16" else input.dtype, None, keepdim)
    on_arrays: xp.sum(input, shapes.axes(dim), dtype, None, keepdim)

  - op: mean(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The mean over the given dimensions, or over all.
    <<: *reduction
    dtype: inexact
    complex: true
    kernel: |
      total = input.sum(dim, "float32" if input.dtype == "float16" else None, None, keepdim)
      return total / shapes.count(input.shape, dim)

  - op: Tensor.sum_to_size(Tensor input, int[] size) -> Tensor
    doc: The sum over the dimensions along which a tensor of `size` would broadcast to this one.
    variadic: true
    composite: |
      dims = shapes.stretched(size, input.shape)
      return reshape(sum(input, dims), size) if dims else input
    on_arrays: input.sum(shapes.stretched(size, input.shape)).reshape(size)

  - op: amax(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The largest element over the given dimensions, or over all.
    <<: *reduction
    check: &not_empty
      shapes.count(input.shape, dim) > 0:
        IndexError: dimensions {dim} of shape {input.shape} hold no elements
    kernel: input.max(dim, None, keepdim)

  - op: amin(Tensor input, int[1] dim=[], bool keepdim=False) -> Tensor
    doc: The smallest element over the given dimensions, or over all.
    <<: *reduction
    check: *not_empty
    kernel: input.min(dim, None, keepdim)
