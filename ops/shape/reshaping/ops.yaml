imports:
  - opgrad_runtime.base.patterns as patterns

ops:
  - op: unflatten(Tensor input, int dim, int[] sizes) -> Tensor
    doc: The dimension `dim` split into several, of which one length may be -1.
    module:
      Unflatten(dim, int[] unflattened_size): sizes=unflattened_size
    dims: dim
    variants: [method]
    check:
      input.ndim > 0: a 0-d tensor has no dimension to split
      len(sizes) > 0: "`sizes` is empty"
    composite: |
      shape = input.shape
      return reshape(input, (*shape[:dim], *shapes.resolved(sizes, (shape[dim],)), *shape[dim + 1 :]))
    samples: ["t(2, 6), 1, (2, -1)", "t(4, 2), 0, (2, 1, 2)"]
    invalid: ["t(2, 6), 1, (4, -1)"]
    reference: input.reshape(*input.shape[:dim], *sizes, *input.shape[dim + 1 :])

  - op: Tensor.expand_as(Tensor input, Tensor other) -> Tensor
    doc: A view expanded to the shape of `other`.
    composite: input.expand(other.shape)
    samples: ["t(3, 1), t(2, 3, 4)"]
    invalid: ["t(3), t(4)"]
    reference: np.broadcast_to(input, other.shape)

  - op: Tensor.reshape_as(Tensor input, Tensor other) -> Tensor
    doc: The tensor reshaped to the shape of `other`.
    composite: reshape(input, other.shape)
    samples: ["t(2, 3), t(6)"]
    reference: input.reshape(other.shape)

  - op: Tensor.view_as(Tensor input, Tensor other) -> Tensor
    doc: A view with the shape of `other`.
    composite: input.view(other.shape)
    samples: ["t(6), t(2, 3)"]
    reference: input.reshape(other.shape)

  - op: broadcast_tensors(Tensor[] tensors=[]) -> Tensor[]
    doc: Views of the tensors, all expanded to their common shape.
    variadic: true
    composite: |
      shape = patterns.broadcast_shapes(*[each.shape for each in tensors])
      return tuple([each if each.shape == shape else each.expand(shape) for each in tensors])
    samples: ["[t(3, 1), t(4), t()]"]
    invalid: ["[t(3), t(4)]"]
    reference: np.broadcast_arrays(*tensors)

  - op: numel(Tensor input) -> int
    doc: The number of elements.
    composite: input.numel()
    samples: ["t(2, 3)", "t()"]
    reference: input.size

  - op: ravel(Tensor input) -> Tensor
    doc: The elements as a contiguous vector. A view where that is possible.
    variants: [method]
    composite: flatten(input).contiguous()
    samples: ["t(2, 3)", "t()"]
    reference: input.ravel()

  - op: Tensor.H(Tensor input) -> Tensor
    doc: The conjugate transpose of a matrix.
    variants: [property]
    check:
      input.ndim in (0, 2): expected a matrix, got shape {input.shape}; `mH` takes batches
    composite: input.mH
    samples: ["t(2, 3)"]
    invalid: ["t(2, 2, 2)"]
    reference: input.conj().T

  - op: adjoint(Tensor input) -> Tensor
    doc: The conjugate transpose over the last two dimensions.
    variants: [method]
    composite: input.mH
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: input.conj().swapaxes(-1, -2)

  - op: fliplr(Tensor input) -> Tensor
    doc: A copy with the second dimension reversed.
    variants: [method]
    check:
      input.ndim >= 2: expected at least 2 dimensions, got {input.ndim}
    composite: flip(input, 1)
    samples: ["t(2, 3)"]
    invalid: ["t(3)"]
    reference: input[:, ::-1]

  - op: flipud(Tensor input) -> Tensor
    doc: A copy with the first dimension reversed.
    variants: [method]
    check:
      input.ndim >= 1: a 0-d tensor has no dimension to reverse
    composite: flip(input, 0)
    samples: ["t(3, 2)"]
    invalid: ["t()"]
    reference: input[::-1]

  - op: rot90(Tensor input, int k=1, int[] dims=[0, 1]) -> Tensor
    doc: A copy turned by `k` quarter turns, from the first of `dims` towards the second.
    dims: dims
    variants: [method]
    check:
      len(dims) == 2: a turn takes two dimensions, got {dims}
    composite: |
      turned = flip(input, [(), dims[1:], dims, dims[:1]][k % 4])
      return transpose(turned, *dims) if k % 2 else turned
    samples: ["t(2, 3)", "t(2, 3), 2", "t(2, 3, 4), -1, (2, 0)", "t(2, 3), 4"]
    invalid: ["t(2, 3), 1, (0, 0)", "t(3)"]
    reference: np.rot90(input, k, dims)

  - op: unravel_index(Tensor indices, int[1] shape) -> Tensor[]
    doc: For positions in a flattened tensor of `shape`, the position along each dimension.
    check:
      indices.dtype in (uint8, int8, int16, int32, int64):
        TypeError: the indices must be integers, got {indices.dtype}
      builtins.min(shape, default=0) >= 0: {ValueError: "the shape {shape} has a negative length"}
    composite: |
      wide = indices.long()
      return tuple([wide // math.prod(shape[dim + 1 :]) % length for dim, length in enumerate(shape)])
    samples: ["index(24, 2, 3), (2, 3, 4)"]
    invalid: ["index(3, 2), (-1, 3)"]
    reference: np.unravel_index(indices, shape)
