imports:
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.arrays.copies as copies
  - opgrad_runtime.kernels.indexing.bounds as bounds
  - opgrad_runtime.kernels.indexing.gathering as gathering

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
  - op: _index_select(Tensor input, int dim, Tensor index, str name="index") -> Tensor
    raises: true
    dims: dim
    dtype: {inputs: keep, index: index}
    complex: true
    shape: gathering.with_length(input._data.shape, dim, index._data.size)
    lowering: indexing.select_slices
    kernel: gathering.select_slices(xp, input, dim, index, name)
    on_arrays: kernel
    batch: |
      if not index_batched:
          return _index_select(input, dim + 1, index, name)
      shape = gathering.with_length(input.shape, dim + 1, index.shape[1])
      return _gather(input, dim + 1, spread_along(index, dim + 1, shape))

  - op: _index_total(Tensor input, int dim, Tensor index, int[] size) -> Tensor
    doc: Zeros of the given size, with the slices of `input` added at `index`.
    dims: dim
    dtype: {inputs: keep, index: index}
    complex: true
    shape: size
    widen: true
    lowering: indexing.total_of_slices
    kernel: gathering.add_slices(xp, blocks.zeros(xp, size, input.dtype), dim, index, input)
    on_arrays: kernel
    batch: |
      if not index_batched:
          return _index_total(input, dim + 1, index, (batch_size, *size))
      return _scatter_sum(input, dim + 1, spread_along(index, dim + 1, input.shape), (batch_size, *size))

  - op: _index_add(Tensor input, int dim, Tensor index, Tensor source) -> Tensor
    raises: true
    dims: dim
    dtype: {inputs: same, index: index}
    complex: true
    shape: input._data.shape
    widen: true
    lowering: indexing.add_slices
    kernel: gathering.add_slices(xp, copies.row_major(xp, input), dim, index, source)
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
    on_arrays: gathering.select_slices(xp, input, dim, index.reshape(-1))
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

  - op: _in_range(Tensor index, int length, str name="index", bool wraps=False) -> Tensor
    doc: >-
      The index counted from the front, once it is known to be in range. An error calls it `name`.
      If it `wraps`, it may count from the end.
    raises: true
    dtype: {inputs: integral, refuse: [bool, uint8, int8, int16], result: int64}
    shape: index.shape
    lowering: indexing.in_range
    kernel: |
      from_end = bounds.check(xp, index, length, name, wraps)
      return xp.where(index < 0, index + length, index) if from_end else index
    batch: _in_range(index, length, name, wraps)

  - op: index_copy(Tensor input, int dim, Tensor index, Tensor source) -> Tensor
    doc: The input with each slice of `source` at `index` along `dim`. The last of repeats wins.
    dims: dim
    variants: [method, in_place, out]
    in_place: index_copy(input, dim, index, source)
    composite: |
      target, index, slices = matched_slices(input, dim, index, source)
      positions = [_in_range(index, target.shape[dim])]
      result = _index_put(transpose(target, 0, dim), positions, transpose(slices, 0, dim), False)
      return reshape(transpose(result, 0, dim), input.shape)
    samples: ["t(4, 2), 0, perm(4)[:3], t(3, 2)", "t(2, 3), 1, index(3, 4), t(2, 4)"]
    invalid: ["t(3), 0, tensor([-1]), t(1)", "t(3), 0, index(3, 2), t(3)"]
    reference: |
      result = input.copy()
      np.moveaxis(result, dim, 0)[index] = np.moveaxis(source, dim, 0)
      return result

  - op: index_fill(Tensor input, int dim, Tensor index, Tensor value) -> Tensor
    doc: The input with `value`, a number or a 0-d tensor, in the slices at `index` along `dim`.
    dims: dim
    dtype: {index: index, value: follow}
    complex: true
    variants: [method, in_place]
    check:
      index.ndim <= 1: {IndexError: "the index must be a vector, got shape {index.shape}"}
    composite: |
      untouched = input.new_zeros(as_vector(input).shape[dim], dtype=bool_)
      chosen = _index_put(untouched, [index], ones_like(index, dtype=bool_), False)
      return masked_fill(input, lying_along(chosen, dim, input.ndim) if input.ndim else chosen[0], value)
    samples: ["t(4, 2), 0, index(4, 2), 3", "t(2, 3), 1, index(3, 2) - 3, t()"]
    invalid: ["t(3), 0, tensor([3]), 1"]
    reference: |
      result = input.copy()
      np.moveaxis(result, dim, 0)[index] = value
      return result

  - op: >-
      index_reduce(Tensor input, int dim, Tensor index, Tensor source, str reduce, *,
      bool include_self=True) -> Tensor
    doc: >-
      Like `index_add`, but slices that meet are reduced by "prod", "mean", "amax" or "amin".
      Without `include_self`, the input's own slice takes no part where others arrive.
    dims: dim
    variants: [method, in_place, out]
    check:
      reduce in ("prod", "mean", "amax", "amin"): "`reduce` must be prod, mean, amax or amin, got {reduce}"
    widen: true
    composite: |
      target, index, slices = matched_slices(input, dim, index, source)
      places = spread_along(_in_range(index, target.shape[dim]), dim, slices.shape)
      return reshape(scattered(target, dim, places, slices, reduce, include_self), input.shape)
    samples:
      - t(3, 2), 0, index(3, 4), t(4, 2), "prod"
      - t(3, 2), 0, index(3, 4), t(4, 2), "amax", include_self=False
      - t(3, 2), 0, index(3, 4), t(4, 2), "mean"
    invalid: ["t(3), 0, index(3, 2), t(2), 'sum'"]
    reference: |
      met = [[own] * (include_self or at not in index) + list(source[index == at]) for at, own in enumerate(input)]
      reduced = np.array([getattr(np, reduce)(rows, 0) for rows in met])
      return np.floor(reduced) if input.dtype.kind in "iu" else reduced

  - op: masked_select(Tensor input, Tensor mask) -> Tensor
    doc: A vector of the elements where `mask` holds. The two broadcast.
    dtype: {mask: bool}
    complex: true
    variants: [method, out]
    composite: |
      input, mask = broadcast_tensors(input, mask)
      return _index_select(flatten(input), 0, _nonzero(flatten(mask))[:, 0])
    samples: ["t(3, 4), mask(3, 4)", "t(3), mask(2, 1)"]
    invalid: ["t(3), index(2, 3)"]
    reference: np.extract(*np.broadcast_arrays(mask, input))

  - op: _repeated_positions(Tensor repeats, int? total) -> Tensor
    raises: true
    dtype: {inputs: integral, refuse: [bool, uint8, int8, int16]}
    check:
      repeats.ndim == 1: the repeats must be a vector, got shape {repeats.shape}
    shape: None if total is None else (total,)
    kernel: gathering.repeated_positions(xp, repeats, total)

  - op: repeat_interleave(Tensor input, int repeats, int? dim=None, *, int? output_size=None) -> Tensor
    doc: Each slice along `dim` repeated where it stands. Without `dim`, the input is flattened.
    dims: dim
    variants: [method]
    check:
      repeats >= 0: "`repeats` cannot be negative, got {repeats}"
    composite: |
      items, along = (flatten(input), 0) if dim is None or not input.ndim else (input, dim)
      length = items.shape[along] * repeats
      if output_size not in (None, length):
          raise RuntimeError(f"`output_size` is {output_size}, but the repeats add up to {length}")
      spaced = unsqueeze(items, along + 1)
      copies = spaced.expand(gathering.with_length(spaced.shape, along + 1, repeats))
      return reshape(_row_major(copies), gathering.with_length(items.shape, along, length))
    samples: ["t(2, 3), 2", "t(2, 3), 3, 0"]
    invalid: ["t(3), -1", "t(3), 2, output_size=5"]
    reference: np.repeat(input, repeats, dim)

  - op: >-
      repeat_interleave.each(Tensor input, Tensor repeats, int? dim=None, *, int? output_size=None)
      -> Tensor
    doc: The same, with a count for each slice.
    dims: dim
    variants: [method]
    composite: |
      items, along = (flatten(input), 0) if dim is None or not input.ndim else (input, dim)
      if repeats.shape not in ((), (1,), (items.shape[along],)):
          raise RuntimeError(
              f"repeats of shape {tuple(repeats.shape)} do not fit {items.shape[along]} slices"
          )
      return _index_select(items, along, _repeated_positions(repeats.expand(items.shape[along]), output_size))
    samples: ["t(2, 3), tensor([2, 0, 1]), 1, output_size=3", "t(2, 2), tensor([2]), output_size=8"]
    invalid: ["t(2), tensor([1, -1])", "t(3), tensor([1, 1])"]
    reference: np.repeat(input, repeats, dim)

  - op: repeat_interleave.positions(Tensor repeats, *, int? output_size=None) -> Tensor
    doc: 0, 1, 2 and so on, each as often as `repeats` says.
    composite: _repeated_positions(repeats, output_size)
    samples: ["tensor([2, 0, 1]), output_size=3"]
    reference: np.repeat(np.arange(len(repeats)), repeats)
