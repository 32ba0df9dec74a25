imports: [opgrad_runtime.kernels.reductions.reductions as reductions]

templates:
  - &truth
    variants: [method, out]
    samples: ["mask(3, 4)", "mask(3, 2), 1", "t(2, 3) * mask(2, 3), (0, -1), True", "t(0, 2), 0"]
    invalid: ["mask(3), 1"]

helpers:
  # Unlike in other reductions, an empty `dim` reduces nothing.
  truth_of(input, dim, keepdim, every): |
    truth = input != 0 if dim == () else _truth(input, dim, keepdim, every)
    return truth.to(uint8) if input.dtype is uint8 else truth

  without_nan(input): >-
    where(isnan(input), 0, input) if input.dtype.is_floating_point or input.is_complex() else input

  # The dimensions in `dims` as one, at the end.
  merged_last(input, dims): |
    kept = [axis for axis in range(input.ndim) if axis not in dims]
    lengths = [input.shape[axis] for axis in kept]
    return reshape(permute(input, (*kept, *dims)), (*lengths, shapes.count(input.shape, tuple(dims))))

ops:
  - op: _truth(Tensor input, int[1]? dim, bool keepdim, bool every) -> Tensor
    family: reduction
    dtype: bool
    complex: true
    lowering: reductions.truth
    kernel: (input.all if every else input.any)(dim, keepdims=keepdim)

  - op: any(Tensor input, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether some element is nonzero, over the given dimensions or over all.
    <<: *truth
    composite: truth_of(input, dim, keepdim, False)
    on_arrays: xp.any(input, shapes.axes(dim), keepdims=keepdim)
    reference: np.any(input, dim, keepdims=keepdim)

  - op: all(Tensor input, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether every element is nonzero, over the given dimensions or over all.
    <<: *truth
    composite: truth_of(input, dim, keepdim, True)
    on_arrays: xp.all(input, shapes.axes(dim), keepdims=keepdim)
    reference: np.all(input, dim, keepdims=keepdim)

  - op: _count(Tensor mask, int[1]? dim, bool keepdim) -> Tensor
    family: reduction
    dtype: {result: int64}
    lowering: reductions.count
    kernel: reductions.count_true(xp, mask, dim, keepdim)

  - op: count_nonzero(Tensor input, int[1]? dim=None) -> Tensor
    doc: How many elements are nonzero, over the given dimensions or over all.
    variants: [method]
    composite: _count(input != 0, dim, False)
    samples: ["t(3, 4) * mask(3, 4)", "mask(3, 4), 1"]
    reference: np.count_nonzero(input, dim)

  - op: prod(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The product over the given dimensions, or over all. Integers are multiplied as int64.
    family: reduction
    dtype: accumulate
    complex: true
    variants: [method, out]
    lowering: reductions.product
    kernel: reductions.product(xp, input, dim, keepdim)
    on_arrays: xp.prod(input, shapes.axes(dim), dtype, None, keepdim)
    samples: ["t(3, 2)", "t(2, 3, 2), 1, True", "t(3, 4) * mask(3, 4), 0", "t(2, 0), 1", "t()"]
    reference: np.prod(input, dim or None, keepdims=keepdim)

  - op: _product_of_others(Tensor input) -> Tensor
    doc: For each element, the product of the others along the last dimension.
    shape: (..., n) -> (..., n)
    complex: true
    kernel: reductions.product_of_others(xp, input)
    on_arrays: kernel
    composite: |
      before = cumprod(constant_pad_nd(input, (1, -1), 1), -1)
      return before * flip(cumprod(constant_pad_nd(flip(input, -1), (1, -1), 1), -1), -1)

  - op: logsumexp(Tensor input, int[1] dim, bool keepdim=False) -> Tensor
    doc: log(sum(exp(input))) over the given dimensions, without overflow.
    family: reduction
    dtype: float
    complex: true
    variants: [method, out]
    aliases: [special.logsumexp]
    lowering: reductions.logsumexp
    kernel: reductions.logsumexp(xp, input, dim, keepdim)
    samples: ["t(3, 4), 1", "t(2, 3, 2), (0, -1), True", "t(), 0"]
    invalid: ["t(3), 1"]
    reference: np.log(np.exp(input).sum(dim if input.ndim else None, keepdims=keepdim))

  - op: _logsumexp_backward(Tensor change, Tensor input, Tensor output, int[] dim) -> Tensor
    dtype: inexact
    complex: true
    shape: input.shape
    lowering: reductions.logsumexp_backward
    kernel: reductions.logsumexp_backward(xp, change, input, output, dim)
    on_arrays: kernel
    composite: _keep(change, input.shape, dim) * conj(shares_of_sum(input, output, dim))

  - op: _sum_of_numbers(Tensor input, int[1]? dim, bool keepdim) -> Tensor
    family: reduction
    complex: true
    kernel: reductions.sum_of_numbers(xp, input, dim, keepdim)
    composite: sum(without_nan(input), dim, keepdim)

  - op: nansum(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sum of the elements that are not NaN, over the given dimensions or over all.
    variants: [method, out]
    composite: |
      if dtype is None and input.is_floating_point():
          return _sum_of_numbers(input, dim, keepdim)
      return sum(without_nan(input), dim, keepdim, dtype=dtype)
    samples: &with_gaps
      - t(3, 4)
      - t(2, 3).masked_fill(tensor([True, False, False]), float("nan")), 1, True
    reference: np.nansum(input, dim, keepdims=keepdim)

  - op: nanmean(Tensor input, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The mean of the elements that are not NaN, over the given dimensions or over all.
    dtype: inexact
    complex: true
    variants: [method, out]
    widen: true
    composite: _sum_of_numbers(input, dim, keepdim) / _count(input == input, dim, keepdim)
    samples: *with_gaps
    invalid: ["index(3, 4)"]
    reference: np.nanmean(input, dim, keepdims=keepdim)

  - op: equal(Tensor input, Tensor other) -> bool
    doc: Whether two tensors have the same shape and equal elements.
    variants: [method]
    composite: input.shape == other.shape and bool(all(input == other))
    samples: ["t(3), t(3)", "t(3), t(1, 3)", "tensor([1, 2]), tensor([1.0, 2.0])"]
    reference: np.array_equal(input, other)

  - op: >-
      allclose(Tensor input, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False)
      -> bool
    doc: Whether `isclose` holds for every element.
    variants: [method]
    composite: bool(all(isclose(input, other, rtol, atol, equal_nan)))
    samples: ["t(3), t(3)", "t(2, 3), t(3), 0, 100"]
    reference: np.allclose(input, other, rtol, atol)
