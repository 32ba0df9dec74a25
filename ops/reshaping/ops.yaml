imports:
  - opgrad_runtime.patterns as patterns

ops:
  - op: unflatten(Tensor input, int dim, int[] sizes) -> Tensor
    doc: The dimension `dim` split into several, of which one length may be -1.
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

  - op: broadcast_tensors(Tensor[] tensors) -> Tensor[]
    doc: Views of the tensors, all expanded to their common shape.
    variadic: true
    composite: |
      shape = patterns.broadcast_shapes(*[each.shape for each in tensors])
      return tuple([each if each.shape == shape else each.expand(shape) for each in tensors])
    samples: ["[t(3, 1), t(4), t()]"]
    invalid: ["[t(3), t(4)]"]
    reference: np.broadcast_arrays(*tensors)
