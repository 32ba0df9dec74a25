imports: [opgrad_runtime.arrays.copies as copies]

ops:
  - op: cat(Tensor[] tensors, int dim=0) -> Tensor
    doc: The tensors joined along a dimension. Those of shape (0,) are passed over.
    dtype: promote
    complex: true
    variants: [out]
    aliases: [concat, concatenate]
    check:
      len(tensors) > 0: {ValueError: there are no tensors to join}
    composite: |
      if not shapes.any_empty(tensors):
          return _cat(tensors, dim)
      kept = [each for each in tensors if each.shape != (0,)]
      if not kept or len(kept) == len(tensors) or not -kept[0].ndim <= dim < kept[0].ndim:
          return _cat(kept, dim) if kept else _cat(tensors, 0)
      # The empty ones stay in the graph, so that they get their (empty) gradients.
      empty = [0 if axis == dim % kept[0].ndim else n for axis, n in enumerate(kept[0].shape)]
      return _cat([each.reshape(empty) if each.shape == (0,) else each for each in tensors], dim)
    samples: ["[t(2, 3), t(4, 3)]", "[t(2, 3), t(2, 0), t(2, 1)], -1", "[t(3)]"]
    invalid: ["[]", "[t(2, 3), t(2, 4)]", "[t(), t()]"]
    reference: np.concatenate(tensors, dim)

  - op: _cat(Tensor[] tensors, int dim) -> Tensor
    complex: true
    dims: {dim: "tensors[0].ndim"}
    shape: shapes.joined(tuple([each._data.shape for each in tensors]), dim)
    lowering: joining.cat
    kernel: copies.joined(xp, tensors, dim)
    batch: along

  - op: stack(Tensor[] tensors, int dim=0) -> Tensor
    doc: Tensors of one shape, joined along a new dimension.
    complex: true
    role: stack
    variants: [out]
    dims: {dim: "tensors[0].ndim + 1 if tensors else 1"}
    shape: shapes.stacked(tensors, dim)
    lowering: joining.stack
    kernel:
      CPU: |
        if not dim and tensors[0].ndim <= 1:
            return xp.array(tensors)
        key = shapes.key_along(dim, None)
        return copies.joined(xp, [each[key] for each in tensors], dim)
      CUDA: xp.stack(tensors, dim)
    batch: along
    samples: ["[t(2, 3), t(2, 3)]", "[t(4), t(4), t(4)], -1", "[t(), t()]"]
    invalid: ["[]", "[t(2), t(3)]"]
    reference: np.concatenate([np.expand_dims(each, dim) for each in tensors], dim)

  - op: unbind(Tensor input, int dim=0) -> Tensor[]
    doc: A view of each position along `dim`.
    dims: dim
    variants: [method]
    check:
      input.ndim > 0: {IndexError: a 0-d tensor has no dimension to unbind}
    composite: tuple([_slice(input, shapes.key_along(dim, at)) for at in range(input.shape[dim])])
    on_arrays: >-
      xp.unstack(input, axis=dim) if dim else tuple([input[at] for at in range(len(input))])
    samples: ["t(3, 4)", "t(2, 3, 4), -2"]
    invalid: ["t()", "t(3), 1"]
    reference: list(np.moveaxis(input, dim, 0))

  - op: flip(Tensor input, int[] dims) -> Tensor
    doc: A copy with the given dimensions reversed.
    complex: true
    dims: dims
    variadic: true
    variants: [method]
    shape: input.shape
    lowering: views.flipped
    kernel: copies.flipped(xp, input, dims)
    batch: flip(input, [dim + 1 for dim in dims if input.ndim > 1])
    samples: ["t(3, 4), [0]", "t(2, 3, 4), [0, -1]", "t(3), []"]
    invalid: ["t(3), [1]", "t(3, 4), [0, 0]"]
    reference: np.flip(input, dims)
