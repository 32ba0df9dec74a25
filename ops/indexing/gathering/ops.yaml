imports:
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.arrays.copies as copies
  - opgrad_runtime.kernels.indexing.gathering as gathering
  - opgrad_runtime.base.patterns as patterns

templates:
  - &indexed {family: along, dtype: {inputs: same, index: index}, complex: true}

helpers:
  as_vector(input): input if input.ndim else reshape(input, 1)

  # `src` has the shape of `index`. Without `include_self`, the places reached forget the input.
  combined(input, dim, index, src, reduce, include_self): |
    if reduce in ("amax", "amin"):
        how = "maximum" if reduce == "amax" else "minimum"
        return _scatter_extreme(input, dim, index, src, how, include_self)
    if not include_self:
        input = _scatter(input, dim, index, src.new_full((), reduce == "prod").expand(src.shape), False)
    if reduce == "prod":
        return _scatter_product(input, dim, index, src)
    total = _scatter(input, dim, index, src, reduce != "assign")
    if reduce != "mean":
        return total
    arrivals = _scatter_sum(ones_like(index, dtype=int64), dim, index, input.shape)
    count = arrivals + 1 if include_self else clamp(arrivals, 1)
    inexact = total.is_floating_point() or total.is_complex()
    return total / count if inexact else (total // count).to(total.dtype)

  # Like `combined`, for the part of `src` that `index` covers, and with shapes checked.
  scattered(input, dim, index, src, reduce, include_self=True): |
    if src.dtype is not input.dtype:
        raise RuntimeError(f"the tensors must have one dtype, got {input.dtype} and {src.dtype}")
    if not index.numel():
        return clone(input)
    target, index, src = as_vector(input), as_vector(index), as_vector(src)
    gathering.check_fit(index.shape, target.shape, "input", dim)
    if src.shape != index.shape:
        gathering.check_fit(index.shape, src.shape, "src")
        src = src[tuple([builtins.slice(length) for length in index.shape])]
    result = combined(target, dim, index, src, reduce, include_self)
    return result if input.ndim else reshape(result, ())

  reduction_named(reduce): |
    names = {None: "assign", "add": "sum", "multiply": "prod"}
    if reduce not in names:
        raise RuntimeError(f'`reduce` must be "add" or "multiply", got "{reduce}"')
    return names[reduce]

ops:
  - op: _gather(Tensor input, int dim, Tensor index) -> Tensor
    raises: true
    <<: *indexed
    shape: index.shape
    lowering: indexing.gather
    kernel: gathering.gather(xp, input, dim, index)
    on_arrays: kernel

  - op: _scatter_sum(Tensor input, int dim, Tensor index, int[] size) -> Tensor
    doc: Zeros of the given size, with `input` added at `index`.
    raises: true
    dims: dim
    dtype: {inputs: keep, index: index}
    complex: true
    shape: size
    widen: true
    lowering: indexing.scatter_sum
    kernel: gathering.scatter(xp, blocks.zeros(xp, size, input.dtype), dim, index, input, "add")
    on_arrays: kernel
    batch: _scatter_sum(input, dim + 1, index, (batch_size, *size))

  - op: _scatter(Tensor input, int dim, Tensor index, Tensor src, bool accumulate) -> Tensor
    raises: true
    <<: *indexed
    widen: true
    lowering: indexing.scatter
    kernel: gathering.scatter(xp, copies.row_major(xp, input), dim, index, src, "add" if accumulate else "assign")
    on_arrays: kernel

  - op: _scatter_product(Tensor input, int dim, Tensor index, Tensor src) -> Tensor
    raises: true
    <<: *indexed
    kernel: gathering.scatter(xp, copies.row_major(xp, input), dim, index, src, "multiply")

  - op: >-
      _scatter_extreme(Tensor input, int dim, Tensor index, Tensor src, str how, bool include_self)
      -> Tensor
    raises: true
    <<: *indexed
    complex: false
    kernel: |
      start = copies.row_major(xp, input)
      if not include_self:
          gathering.scatter(xp, start, dim, index, src, "assign")
      return gathering.scatter(xp, start, dim, index, src, how)

  - op: _unscatter(Tensor input, int dim, Tensor index) -> (Tensor rest, Tensor taken)
    doc: The transpose of `_scatter`. Of values written to one place, only the last is taken back.
    <<: *indexed
    shape: (input.shape, index.shape)
    kernel: gathering.unscatter(xp, input, dim, index)
    on_arrays: kernel

  - op: gather(Tensor input, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
    doc: >-
      A tensor shaped like `index`, whose elements come from the same place in the input, except
      that `index` gives the position along `dim`. The gradient is always dense.
    dims: dim
    variants: [method, out]
    composite: |
      if not index.numel():
          return reshape(reshape(input, input.numel())[:0], index.shape).clone()
      source, positions = as_vector(input), as_vector(index)
      gathering.check_fit(positions.shape, source.shape, "input", dim)
      picked = _gather(source, dim, positions)
      return picked if index.ndim else reshape(picked, ())
    on_arrays: gathering.gather(xp, input, dim, index)
    samples: ["t(3, 4), 1, index(4, 3, 6)", "t(3, 4), -2, index(3, 5, 2)", "t(3), 0, index(3)"]
    invalid: ["t(3), 0, tensor([3])", "t(3), 0, tensor([-1])", "t(2, 2), 0, index(2, 2, 3)"]
    reference: |
      places = list(xp.indices(index.shape)) or [0]
      places[dim] = index
      return input[tuple(places)]

  - op: take_along_dim(Tensor input, Tensor indices, int? dim=None) -> Tensor
    doc: Like `gather`, but the other dimensions broadcast. Without `dim`, both tensors are flattened.
    dims: dim
    variants: [method, out]
    check:
      indices.dtype is int64: the indices must be int64, got {indices.dtype}
      dim is None or input.ndim == indices.ndim:
        the input has {input.ndim} dimensions, but the indices have {indices.ndim}
    composite: |
      if dim is None:
          return take(input, flatten(indices))
      source, indices = as_vector(input), as_vector(indices)
      length = source.shape[dim]
      common = patterns.broadcast_shapes(*[gathering.with_length(x.shape, dim, 1) for x in (source, indices)])
      positions = _in_range(indices, length, "indices", True)
      positions = positions.expand(gathering.with_length(common, dim, -1))
      picked = _gather(source.expand(gathering.with_length(common, dim, length)), dim, positions)
      return picked if input.ndim else reshape(picked, ())
    samples: ["t(3, 4), index(4, 1, 5) - 2, 1", "t(2, 3), index(6, 2, 2)"]
    invalid: ["t(3, 4), index(3, 2), 0"]
    reference: np.take_along_axis(input, indices.ravel() if dim is None else indices, dim)

  - op: scatter(Tensor input, int dim, Tensor index, Tensor src, *, str? reduce=None) -> Tensor
    doc: >-
      The input with the elements of `src` at the places that `gather` would read. The last of
      repeated indices wins, unless `reduce` is "add" or "multiply".
    dims: dim
    variants: [method, in_place, out]
    composite: scattered(input, dim, index, src, reduction_named(reduce))
    samples:
      - t(3, 4), 1, index(4, 3, 5), t(3, 5)
      - t(3, 4), 0, index(3, 2, 3), t(3, 4), reduce="add"
      - t(3, 2), 0, index(3, 5, 2), t(5, 2), reduce="multiply"
    invalid: ["t(3), 0, tensor([3]), t(1)", "t(3), 0, index(3, 2), t(1)"]
    reference: |
      result = input.copy()
      for place in np.ndindex(index.shape):
          to = (*place[:dim], index[place], *place[dim + 1 :])
          old = {None: 0, "add": result[to], "multiply": 0}[reduce]
          result[to] = result[to] * src[place] if reduce == "multiply" else old + src[place]
      return result

  - op: scatter.value(Tensor input, int dim, Tensor index, Scalar value, *, str? reduce=None) -> Tensor
    doc: The same, with one number for every index.
    dims: dim
    variants: [method, in_place, out]
    composite: >-
      scattered(input, dim, index, input.new_full((), value).expand(index.shape),
      reduction_named(reduce))
    samples: ["t(3, 4), 1, index(4, 3, 2), 2", "t(4), 0, index(4, 6), 2, reduce='multiply'"]

  - op: scatter_add(Tensor input, int dim, Tensor index, Tensor src) -> Tensor
    doc: The input with the elements of `src` added at the places that `gather` would read.
    dims: dim
    variants: [method, in_place, out]
    composite: scattered(input, dim, index, src, "sum")
    in_place: scatter_add(input, dim, index, src)
    samples: ["t(3, 4), 1, index(4, 3, 6), t(3, 6)", "t(3, 4), 0, index(3, 2, 4), t(5, 4)"]
    invalid: ["t(3), 0, tensor([-1]), t(1)", "t(3), 0, t(2), t(2)"]
    reference: |
      result, places = input.copy(), list(np.indices(index.shape))
      added = src[tuple(places)]
      places[dim] = index
      np.add.at(result, tuple(places), added)
      return result

  - op: >-
      scatter_reduce(Tensor input, int dim, Tensor index, Tensor src, str reduce, *,
      bool include_self=True) -> Tensor
    doc: >-
      Like `scatter`, but what meets at one place is reduced by "sum", "prod", "mean", "amax" or
      "amin". Without `include_self`, the input's own element takes no part where others arrive.
    dims: dim
    variants: [method, in_place, out]
    check:
      reduce in ("sum", "prod", "mean", "amax", "amin"):
        "`reduce` must be sum, prod, mean, amax or amin, got {reduce}"
    widen: true
    composite: scattered(input, dim, index, src, reduce, include_self)
    samples:
      - t(4), 0, index(3, 6), t(6), "sum", include_self=False
      - t(4), 0, index(3, 6), t(6) * mask(6), "prod"
      - t(4), 0, index(3, 6), t(6), "mean"
      - t(4), 0, index(3, 6), t(6), "mean", include_self=False
      - t(4), 0, index(3, 6), t(6), "amax"
      - t(4), 0, index(3, 6), t(6), "amin", include_self=False
    invalid: ["t(4), 0, index(3, 6), t(6), 'median'"]
    reference: |
      met = [[own] * (include_self or at not in index) + list(src[index == at]) for at, own in enumerate(input)]
      reduced = np.array([getattr(np, reduce)(values) for values in met])
      return np.floor(reduced) if input.dtype.kind in "iu" else reduced
