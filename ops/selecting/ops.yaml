imports: [opgrad_runtime.kernels.gathering as gathering]

helpers:
  # A vector of indices along `dim` (or a batch of them), repeated to `shape` for `gather`.
  spread_along(index, dim, shape): |
    lengths = (*index.shape[:-1], *(1,) * (dim + 1 - index.ndim), index.shape[-1])
    return reshape(index, (*lengths, *(1,) * (len(shape) - 1 - dim))).expand(shape)

  # The three tensors with at least one dimension, if `source` has a slice for each index.
  matched_slices(input, dim, index, source): |
    if index.ndim > 1:
        raise IndexError(f"the index must be a vector, got shape {tuple(index.shape)}")
    target, index, slices = as_vector(input), as_vector(index), as_vector(source)
    wanted = gathering.with_length(target.shape, dim, index.shape[0])
    if slices.shape != wanted:
        raise RuntimeError(
            f"for {index.shape[0]} indices along dimension {dim} of shape {tuple(input.shape)}, "
            f"`source` must have shape {wanted}, got {tuple(source.shape)}"
        )
    return target, index, slices

ops:
  - op: _index_select(Tensor input, int dim, Tensor index) -> Tensor
    dtype: {inputs: keep, index: index}
    complex: true
    shape: gathering.with_length(input._data.shape, dim, index._data.size)
    kernel: gathering.select_slices(xp, input, dim, index)
    on_arrays: kernel
    batch: |
      if not index_batched:
          return _index_select(input, dim + 1, index)
      shape = gathering.with_length(input.shape, dim + 1, index.shape[1])
      return _gather(input, dim + 1, spread_along(index, dim + 1, shape))

  - op: _index_total(Tensor input, int dim, Tensor index, int[] size) -> Tensor
    doc: Zeros of the given size, with the slices of `input` added at `index`.
    dtype: {inputs: keep, index: index}
    complex: true
    shape: size
    kernel: gathering.add_slices(xp, xp.zeros(size, input.dtype), dim, index, input)
    on_arrays: kernel
    batch: |
      if not index_batched:
          return _index_total(input, dim + 1, index, (batch_size, *size))
      return _scatter_sum(input, dim + 1, spread_along(index, dim + 1, input.shape), (batch_size, *size))

  - op: _index_add(Tensor input, int dim, Tensor index, Tensor source) -> Tensor
    dtype: {inputs: same, index: index}
    complex: true
    shape: input._data.shape
    kernel: gathering.add_slices(xp, input.copy(), dim, index, source)
    batch: |
      if not index_batched:
          return _index_add(input, dim + 1, index, source)
      return _scatter(input, dim + 1, spread_along(index, dim + 1, source.shape), source, True)

  - op: index_select(Tensor input, int dim, Tensor index) -> Tensor
    doc: The slices along `dim` at a vector of positions. Gradients of repeated positions add up.
    dims: dim
    variants: [method, out]
    check:
      index.ndim <= 1: {IndexError: "the index must be a vector, got shape {index.shape}"}
      input.ndim or index.numel() == 1: a 0-d tensor takes one index, got {index.numel()}
    composite: |
      picked = _index_select(as_vector(input), dim, as_vector(index))
      return picked if input.ndim else reshape(picked, ())
    on_arrays: gathering.select_slices(xp, input, dim % input.ndim, index.reshape(-1))
    samples: ["t(3, 4), 0, index(3, 5)", "t(2, 3, 2), -2, index(3, 4)", "t(3), 0, index(3, 0)"]
    invalid: ["t(3), 0, tensor([3])", "t(3), 0, tensor([-1])", "t(3), 0, index(3, 2, 2)"]
    reference: np.moveaxis(np.moveaxis(input, dim, 0)[index], 0, dim)

  - op: index_add(Tensor input, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor
    doc: The input with alpha times each slice of `source` added at `index`. Repeats add up.
    dims: dim
    variants: [method, in_place, out]
    in_place: index_add(input, dim, index, source, alpha=alpha)
    composite: |
      target, index, slices = matched_slices(input, dim, index, source)
      scaled = slices if alpha == 1 else slices * slices.new_full((), alpha)
      result = _index_add(target, dim, index, scaled)
      return result if input.ndim else reshape(result, ())
    samples: ["t(3, 4), 0, index(3, 5), t(5, 4)", "t(2, 3, 2), 1, index(3, 4), t(2, 4, 2), alpha=2"]
    invalid: ["t(3), 0, tensor([3]), t(1)", "t(3, 2), 0, index(3, 2), t(2, 3)"]
    reference: |
      result = input.copy()
      np.add.at(np.moveaxis(result, dim, 0), index, alpha * np.moveaxis(source, dim, 0))
      return result
