# A sparse operator reads entries, computes on them with dense operators, and builds a tensor from
# the outcome. So only reading and building need derivatives.
imports:
  - opgrad_runtime.tensor.creation as creation
  - opgrad_runtime.arrays.coo as coo
  - opgrad_runtime.base.patterns as patterns

helpers:
  entries_of(input): |
    indices = _sparse_indices(input, True)
    return indices, _sparse_at(input, indices)

  with_values(input, compute): |
    indices, values = entries_of(input)
    return _sparse_from(indices, compute(values), input.shape, True)

  elements_at(input, indices): |
    if input.is_sparse:
        return _sparse_at(input.to_sparse(len(indices)), indices)
    return _index(input, unbind(indices)) if len(indices) else input.expand(indices.shape[1], *input.shape)

  densified(input): _to_dense(input, input.sparse_dim()) if input.is_sparse else input

  sparse_expand(input, size): |
    target = shapes.expanded(input.shape, size)
    if target == input.shape:
        return with_values(input, lambda values: values)
    indices, values = entries_of(input)
    split = len(target) - input.dense_dim()
    stretched, source = _stretch(indices, input.shape[: len(indices)], target[:split])
    return _sparse_from(stretched, values[source].expand(len(source), *target[split:]), target, False)

  sparse_add(input, other): |
    shape = patterns.broadcast_shapes(input.shape, other.shape)
    if not (input.is_sparse and other.is_sparse):
        return densified(input) + densified(other)
    first = input.expand(shape)
    parts = [entries_of(first), entries_of(other.expand(shape).to_sparse(first.sparse_dim()))]
    return _sparse_from(cat([i for i, _ in parts], 1), cat([v for _, v in parts]), shape, False)

  # The product has the pattern of a sparse operand; if there is a choice, one that needs no stretching.
  sparse_mul(input, other): |
    shape = patterns.broadcast_shapes(input.shape, other.shape)
    swap = not input.is_sparse or (other.is_sparse and input.shape != shape)
    pattern, factor = (other, input) if swap else (input, other)
    indices, values = entries_of(pattern.expand(shape))
    if factor.ndim or factor.is_sparse:
        factor = elements_at(factor.expand(shape), indices)
    return _sparse_from(indices, values * factor, shape, True)

  sparse_divide(input, other, quotient): |
    if other.is_sparse or other.ndim:
        raise RuntimeError("a sparse tensor can be divided only by a number or a dense 0-d tensor")
    return with_values(input, lambda values: quotient(values, other))

  sparse_permute(input, dims): |
    indices, values = entries_of(input)
    split = len(indices)
    if sorted(dims[:split]) != list(range(split)):
        raise RuntimeError("sparse dimensions cannot change places with dense ones")
    moved = permute(values, [0, *[dim - split + 1 for dim in dims[split:]]])
    return _sparse_from(indices[list(dims[:split])], moved, [input.shape[dim] for dim in dims], False)

  sparse_transpose(input, dim0, dim1): >-
    permute(input, [dim1 if dim == dim0 else dim0 if dim == dim1 else dim for dim in range(input.ndim)])

  sparse_sum(input, dim, keepdim): |
    shape = patterns.reduced_shape(tuple(input.shape), dim, keepdim)
    indices, values = entries_of(input)
    split = len(indices)
    inner = [each - split + 1 for each in dim if each >= split]
    kept = [each for each in range(split) if each not in dim]
    if not kept:
        return sum(values, [0, *inner]).reshape(shape)
    values = sum(values, inner, keepdim) if inner else values
    if keepdim:
        return _sparse_from(stack([indices[each] * (each in kept) for each in range(split)]), values, shape, False)
    return _sparse_from(indices[kept], values, shape, False)

  sparse_matmul(input, other): |
    if not input.is_sparse:
        return sparse_matmul(other.mT, input.mT).mT
    if other.is_sparse or (input.sparse_dim(), input.dense_dim()) != (2, 0):
        raise NotImplementedError("a product takes one sparse matrix and one dense tensor")
    columns = movedim(other, -2, 0)
    product = _sparse_product(*entries_of(input), flatten(columns, 1), input.shape[0])
    return movedim(product.reshape(input.shape[0], *columns.shape[1:]), 0, -2)

  # Under vmap the batch is one more sparse dimension. This gives the entries of all its samples.
  batched_indices(indices): |
    size, rank, count = indices.shape
    samples = arange(size)[None, :, None].expand(1, size, count)
    return cat([samples, movedim(indices, 0, 1).long()]).reshape(rank + 1, size * count)

ops:
  - op: _sparse_from(Tensor indices, Tensor values, int[] size, bool trusted) -> Tensor
    role: sparse
    batch: _sparse_from(batched_indices(indices), flatten(values, 0, 1), (batch_size, *size), trusted)
    dtype: {inputs: keep, indices: index}
    complex: true
    shape: coo.entries_shape(indices.shape, tuple(values.shape), size)
    kernel:
      CPU: coo.from_entries(indices, values, size, trusted)

  - op: _sparse_at(Tensor input, Tensor indices) -> Tensor
    dtype: {inputs: keep, indices: index}
    complex: true
    shape: (indices.shape[1], *input.shape[indices.shape[0] :])
    kernel:
      SparseCPU: coo.values_at(input, indices)
    batch: |
      places = batched_indices(indices)
      found = _sparse_at(input, places if input_batched else places[1:])
      return found.reshape(batch_size, indices.shape[2], *found.shape[1:])

  - op: _sparse_indices(Tensor input, bool coalesced) -> Tensor
    dtype: int64
    complex: true
    kernel:
      SparseCPU: (input.coalesce() if coalesced else input).indices
    batch: _indices_by_sample(_sparse_indices(input, coalesced), batch_size)

  - op: _indices_by_sample(Tensor indices, int size) -> Tensor
    dtype: integral
    kernel:
      CPU: coo.by_sample(indices, size)

  - op: _stored_values(Tensor input) -> Tensor
    complex: true
    kernel:
      SparseCPU: input.values

  - op: _to_sparse(Tensor input, int sparse_dim) -> Tensor
    batch: _to_sparse(input, sparse_dim + 1)
    complex: true
    shape: input.shape
    kernel:
      CPU: coo.from_dense(input, sparse_dim)

  - op: _to_dense(Tensor input, int sparse_dim) -> Tensor
    complex: true
    shape: input.shape
    kernel:
      SparseCPU: coo.to_dense(input)
    batch: _to_dense(input, sparse_dim + 1)

  - op: _coalesce(Tensor input) -> Tensor
    complex: true
    shape: input.shape
    kernel:
      SparseCPU: coo.Coo(input.coalesce().indices, input.coalesce().values, input.shape, True)
    batch: _coalesce(input)

  - op: _stretch(Tensor indices, int[] lengths, int[] target) -> (Tensor stretched, Tensor source)
    dtype: integral
    kernel:
      CPU: coo.stretch(indices, lengths, target)

  - op: _sparse_product(Tensor indices, Tensor values, Tensor dense, int rows) -> Tensor
    dtype: {inputs: same, indices: index}
    complex: true
    shape: (2, e), (e), (k, n) -> (rows, n)
    kernel:
      CPU: coo.product(indices, values, dense, rows)

  - op: _sampled_product(Tensor indices, Tensor left, Tensor right) -> Tensor
    dtype: {inputs: same, indices: index}
    complex: true
    shape: (2, e), (m, n), (k, n) -> (e)
    kernel:
      CPU: coo.sampled_product(indices, left, right)

  - op: >-
      sparse_coo_tensor(Any indices, Any values, int[]? size=None, *, ScalarType? dtype=None,
      Device? device=None, bool? check_invariants=None, bool? is_coalesced=None) -> Tensor
    doc: >-
      A sparse tensor with `values[i]` at `indices[:, i]`. Duplicates add up. The indices are always
      validated. Without `size`, the tensor is just large enough.
    variants: [requires_grad]
    composite: |
      places, entries = creation.as_tensor(indices), creation.as_tensor(values, dtype, device)
      places = places if places.numel() else places.long()
      if size is None:
          lengths = (amax(places, -1) + 1).tolist() if places.numel() else [0] * len(places)
          size = (*(lengths if places.ndim == 2 else ()), *entries.shape[1:])
      built = _sparse_from(places, entries, size, False)
      return _coalesce(built) if is_coalesced else built
    samples: ["tensor([[1, 0, 1], [2, 0, 2]]), t(3), (2, 4)", "tensor([[2, 0]]), t(2, 3)"]
    invalid:
      - tensor([[0, 2]]), t(2), (2,)
      - tensor([[-1, 0]]), t(2), (2,)
      - tensor([[0, 1]]), t(3), (2,)
    process: result.to_dense()

  - op: Tensor.to_sparse(Tensor input, int? sparse_dim=None) -> Tensor
    doc: The nonzero elements as a sparse tensor, in which the first `sparse_dim` dimensions are sparse.
    check:
      sparse_dim is None or builtins.min(1, input.ndim) <= sparse_dim <= input.ndim:
        "{sparse_dim} of {input.ndim} dimensions cannot be sparse"
      not input.is_sparse or sparse_dim in (None, input.sparse_dim()):
        the tensor has {input.sparse_dim()} sparse dimensions, not {sparse_dim}
    composite: input if input.is_sparse else _to_sparse(input, input.ndim if sparse_dim is None else sparse_dim)
    samples: ["t(2, 3) * mask(2, 3)", "t(3, 2), 1", "t()"]
    process: result.to_dense(masked_grad=False)

  - op: Tensor.to_dense(Tensor input, ScalarType? dtype=None, *, bool masked_grad=True) -> Tensor
    doc: The tensor with its zeros filled in. With `masked_grad`, only stored entries have derivatives.
    composite: |
      if input.is_sparse and masked_grad and input.requires_grad and input.sparse_dim():
          indices, values = entries_of(input)  # so that only these are read from the gradient
          blank = zeros(input.shape, dtype=input.dtype)
          return _index_put(blank, list(unbind(indices)), values, False).to(dtype=dtype)
      if input.is_sparse and masked_grad:
          input = with_values(input, lambda values: values)
      return densified(input).to(dtype=dtype)
    samples: ["t(2, 3)"]

  - op: Tensor.coalesce(Tensor input) -> Tensor
    doc: The same sparse tensor with its entries sorted and its duplicates added up.
    composite: input if input.is_coalesced() else _coalesce(input)
    samples: ["sparse_coo_tensor(tensor([[1, 0, 1], [2, 0, 2]]), t(3), (2, 4))"]
    reference: input
    process: result.to_dense()

  - op: Tensor.indices(Tensor input) -> Tensor
    doc: The positions of a coalesced sparse tensor's entries, read-only.
    check: &coalesced
      input.is_coalesced(): the tensor may hold duplicates; call coalesce() first
    composite: _sparse_indices(input, True)
    samples: ["(t(2, 3, low=1) * mask(2, 3)).to_sparse()"]
    invalid: ["sparse_coo_tensor(tensor([[0, 0]]), t(2), (2,))"]
    reference: np.argwhere(input).T

  - op: Tensor.values(Tensor input) -> Tensor
    doc: A coalesced sparse tensor's entries, read-only.
    check: *coalesced
    composite: entries_of(input)[1]
    samples: ["(t(2, 3, low=1) * tensor([True, False, True])).to_sparse()"]
    reference: input[input != 0]

  - op: Tensor._indices(Tensor input) -> Tensor
    composite: _sparse_indices(input, False)

  - op: Tensor._values(Tensor input) -> Tensor
    composite: _stored_values(input.detach())

  - op: Tensor._nnz(Tensor input) -> int
    composite: _sparse_indices(input, False).shape[1]

  - op: Tensor.sparse_mask(Tensor input, Tensor mask) -> Tensor
    doc: The elements at the entries of the sparse tensor `mask`, as a sparse tensor.
    check:
      mask.is_sparse and mask.shape == input.shape: the mask must be sparse, with shape {input.shape}
    composite: |
      indices = _sparse_indices(mask, True)
      return _sparse_from(indices, elements_at(input, indices), input.shape, True)
    samples: ["t(2, 3), mask(2, 3).to_sparse()"]
    process: result.to_dense()

  - op: sparse.mm(Tensor sparse, Tensor dense) -> Tensor
    doc: The product of a sparse and a dense matrix.
    aliases: [spmm, dsmm]
    composite: matmul(sparse, dense)
    samples: ["mask(2, 3).to(t().dtype).to_sparse(), t(3, 4)"]

  - op: sparse.sum(Tensor input, int[1]? dim=None, *, ScalarType? dtype=None) -> Tensor
    doc: The sum of a sparse tensor, which is dense if no sparse dimension remains.
    composite: sum(input, dim, dtype=dtype)
    samples: ["t(2, 3), 1"]
