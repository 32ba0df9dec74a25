imports:
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.autograd.direct_writes as direct_writes
  - opgrad_runtime.kernels.indexing.gathering as gathering
  - opgrad_runtime.kernels.indexing.indexing as indexing
  - opgrad_runtime.kernels.indexing.indexing_keys as indexing_keys

helpers:
  # Index tensors by dimension. A mask stands for the positions of its true elements.
  positions_of(input, indices): |
    found, dim = {}, 0
    for index in indices:
        if index is not None and index.dtype in (bool_, uint8):
            covered = input.shape[dim : dim + index.ndim]
            if covered != index.shape:
                raise IndexError(f"a mask of shape {tuple(index.shape)} does not match {covered}")
            found.update(enumerate(unbind(_nonzero(index), 1), dim))
            dim += index.ndim
        else:
            found.update({} if index is None else {dim: index})
            dim += 1
    if dim > input.ndim:
        raise IndexError(f"{dim} indices are too many for {input.ndim} dimensions")
    if input.device.type == "cpu" and builtins.any(index.is_cuda for index in found.values()):
        raise RuntimeError("an index on cuda cannot select from a tensor on cpu")
    return tuple(found), [index.to(input.device) for index in found.values()]

  # Adjacent indexed dimensions are replaced where they stand; separated ones move to the front.
  landing(dims, rank): |
    start = dims[0] if dims[-1] - dims[0] + 1 == len(dims) else 0
    return range(rank), range(start, start + rank)

  to_front(input, dims): input if dims[-1] == len(dims) - 1 else movedim(input, dims, range(len(dims)))

  # Under vmap, each sample's indices get the same rank, behind the batch dimension.
  aligned(indices, rank): >-
    [each.reshape(each.shape[0], *(1,) * (rank - each.ndim), *each.shape[1:]) for each in indices]

  with_sample_index(indices): |
    rank = builtins.max(each.ndim for each in indices)
    return aligned([arange(len(indices[0]), device=indices[0].device), *indices], rank)

  # Assignment drops a value's leading dimensions of length 1.
  trimmed(value, rank): |
    extra = value.ndim - rank
    return value.reshape(value.shape[extra:]) if extra > 0 and math.prod(value.shape[:extra]) == 1 else value

ops:
  - op: Tensor.__getitem__(Tensor input, Any key) -> Tensor
    doc: Integers, slices, None and Ellipsis give a view; tensors, lists and masks give a copy.
    composite: |
      if type(key) is int:
          return _slice(input, indexing_keys.row_key(key))
      if indexing_keys.picks_rows(input, key):
          return _index(input, [key], "key")
      basic, indices = indexing_keys.split(key, input.ndim)
      view = _slice(input, basic)
      if not indices:
          return view
      dims, positions = positions_of(view, indices)
      picked = _index(to_front(view, dims), positions, "key")
      source, destination = landing(dims, picked.ndim - view.ndim + len(dims))
      return picked if source == destination else movedim(picked, source, destination)
    samples:
      - t(3, 4), 1
      - t(2, 3, 4), (..., None, slice(1, None, 2))
      - t(3, 4), (slice(None, None, -1), slice(None, None, -1))
      - t(5, 4), (slice(3, 0, -2), [1, 1])
      - t(3, 4), index(3, 2, 5)
      - t(3, 4), mask(3, 4)
      - t(3, 4), (slice(None), [0, 3, 3])
      - t(3, 2, 4), (index(3, 5), slice(None), index(4, 5))
      - t(), None
    invalid: ["t(3), 3", "t(3), (0, 0)", "t(3), mask(4)", "t(3), tensor([3])"]
    reference: input[key]

  - op: Tensor.__setitem__(Tensor input, Any key, Tensor value) -> Tensor
    doc: Write `value`, broadcast, to the elements that `key` selects.
    dtype: {value: follow}
    complex: true
    composite: |
      basic, indices = indexing_keys.split(key, input.ndim)
      if not indices and direct_writes.store_directly(input, basic, value):
          return input
      view = _slice(input, basic)
      if not indices:
          view.copy_(trimmed(value, view.ndim))
      elif len(indices) == 1 and indices[0].dtype is bool_ and not value.ndim and indices[0].shape == view.shape:
          view.masked_fill_(indices[0], value)  # this has a static shape, so it works under vmap
      else:
          view.index_put_(indices, value)
      return input
    samples:
      - t(3, 4), 1, t(4)
      - t(3, 4), (slice(None), slice(1, 3)), t(3, 1)
      - t(3, 4), slice(None, None, -2), t(2, 4)
      - t(3, 4), perm(3)[:2], t(2, 4)
      - t(3, 4), mask(3, 4), t()
    invalid: ["t(3), 3, 0", "t(3, 4), 0, t(3)"]
    reference: |
      input[key] = value
      return input

  - op: index_put(Tensor input, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor
    doc: >-
      The input with `values` at `indices`, or added there with `accumulate`. Otherwise the last of
      repeated indices wins.
    dtype: {inputs: same, indices: any}
    complex: true
    variants: [method, in_place]
    in_place: index_put(input, indices, values, accumulate)
    composite: |
      mask = indices[0] if len(indices) == 1 else None
      if mask is not None and mask.dtype is bool_ and mask.ndim and mask.shape == input.shape[: mask.ndim]:
          rest = input.shape[mask.ndim :]
          if values.ndim <= len(rest):  # no shape depends on the mask, so meta and vmap work
              value = values.to(input.device).expand(rest)
              chosen = mask.to(input.device)[(..., *[None] * len(rest))]
              return where(chosen, input + value if accumulate else value, input)
      dims, positions = positions_of(input, indices)
      if not dims:
          raise IndexError("there must be at least one index")
      front = to_front(input, dims)
      picked = shapes.picked(front.shape, [each.shape for each in positions])
      source, destination = landing(dims, len(picked) - input.ndim + len(dims))
      landed = [picked[axis] for axis in shapes.moved(len(picked), source, destination)]
      spread = movedim(trimmed(values, len(landed)).to(input.device).expand(landed), destination, source)
      written = _index_put(front, positions, spread, accumulate, "indices")
      return written if front is input else movedim(written, range(len(dims)), dims)
    samples:
      - t(3, 4), [perm(3)[:2]], t(2, 4)
      - t(3, 4), [index(3, 6), index(4, 6)], t(6), True
      - t(3, 4), [None, perm(4)[:2]], t(3, 1)
      - t(3, 4), [mask(3, 4)], t()
      - t(3, 4), [mask(3)], t(4), True
    invalid: ["t(3), [tensor([3])], t(1)", "t(3), [], t()"]
    reference: |
      key = tuple(slice(None) if each is None else each for each in indices)
      if accumulate:
          np.add.at(input, key, values)
      else:
          input[key] = values
      return input

  - op: _index(Tensor input, Tensor[] indices, str name="index") -> Tensor
    doc: Index the leading dimensions. An error calls the indices `name`.
    raises: true
    dtype: {inputs: keep, indices: index}
    complex: true
    shape: shapes.picked(input.shape, [each.shape for each in indices])
    lowering: indexing.picked
    kernel: indexing.pick(xp, input, indices, name)
    on_arrays: kernel
    batch: |
      if input_batched:
          return _index(input, with_sample_index(indices), name)
      return _index(input, aligned(indices, builtins.max(each.ndim for each in indices)), name)

  - op: >-
      _index_put(Tensor input, Tensor[] indices, Tensor values, bool accumulate, str name="index")
      -> Tensor
    doc: Write at indices of the leading dimensions. `values` has the shape that `_index` gives.
    raises: true
    dtype: {inputs: same, indices: index}
    complex: true
    shape: input.shape
    widen: true
    lowering: indexing.put
    kernel: indexing.put(xp, input.copy("K"), indices, values, accumulate, name)
    batch: _index_put(input, with_sample_index(indices), values, accumulate, name)

  - op: _index_unput(Tensor input, Tensor[] indices) -> (Tensor rest, Tensor taken)
    doc: The transpose of `_index_put`. Of values written to one place, only the last is taken back.
    dtype: {inputs: keep, indices: index}
    complex: true
    shape: (input.shape, shapes.picked(input.shape, [each.shape for each in indices]))
    lowering: indexing.unput
    kernel: indexing.unput(xp, input, indices)
    on_arrays: kernel
    batch: _index_unput(input, with_sample_index(indices))

  - op: _index_sum(Tensor input, Tensor[] indices, int[] size) -> Tensor
    doc: Zeros of the given size, with `input` added at indices of the leading dimensions.
    raises: true
    dtype: {inputs: keep, indices: index}
    complex: true
    shape: size
    widen: true
    lowering: indexing.summed
    kernel: indexing.put(xp, blocks.zeros(xp, size, input.dtype), indices, input, True, "index")
    on_arrays: kernel
    batch: _index_sum(input, with_sample_index(indices), (batch_size, *size))

  - op: _nonzero(Tensor input) -> Tensor
    dtype: int64
    complex: true
    shape: dynamic
    kernel: xp.argwhere(input)

  - op: take(Tensor input, Tensor index) -> Tensor
    doc: The elements at `index`, counting through the input as if it were flat.
    role: take
    variants: [method, out]
    check:
      index.dtype is int64: the index must be int64, got {index.dtype}
    composite: _index(reshape(input, input.numel()), [index])
    samples: ["t(3, 4), index(12, 2, 5)", "t(3), tensor(-1)", "t(3), index(3, 0)"]
    invalid: ["t(3), tensor([3])", "t(3), t(2)"]
    reference: np.take(input, index)

  - op: put(Tensor input, Tensor index, Tensor source, bool accumulate=False) -> Tensor
    doc: The input with `source` at `index`, or added there, counting as if all three were flat.
    role: put
    variants: [method, in_place]
    in_place: put(input, index, source, accumulate)
    check:
      index.dtype is int64: the index must be int64, got {index.dtype}
      index.numel() == source.numel():
        IndexError: there are {index.numel()} indices for {source.numel()} values
    composite: |
      flat, count = reshape(input, input.numel()), index.numel()
      written = _index_put(flat, [reshape(index, count)], reshape(source, count), accumulate)
      return reshape(written, input.shape)
    samples: ["t(3, 4), perm(12)[:5], t(5)", "t(2, 3), index(6, 2, 4), t(8), True"]
    invalid: ["t(3), index(3, 2), t(3)", "t(3), tensor([3]), t(1)"]
    reference: |
      flat = input.flatten()
      (np.add.at if accumulate else np.put)(flat, index.ravel(), source.ravel())
      return flat.reshape(input.shape)
