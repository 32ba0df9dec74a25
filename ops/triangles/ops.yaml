templates:
  - &triangle
    shape: (..., m, n) -> (..., m, n)
    complex: true
    variants: [method, in_place, out]
    on_arrays: kernel
    samples: ["t(3, 4)", "t(2, 4, 3), -1", "t(3, 3), 5"]
    invalid: ["t(3)"]

ops:
  - op: tril(Tensor input, int diagonal=0) -> Tensor
    doc: Each matrix with zeros above a diagonal. A positive `diagonal` lies above the main one.
    <<: *triangle
    kernel: xp.tril(input, max(min(diagonal, input.shape[-1]), -input.shape[-2]))
    reference: input * np.tri(*input.shape[-2:], diagonal, dtype=bool)

  - op: triu(Tensor input, int diagonal=0) -> Tensor
    doc: Each matrix with zeros below a diagonal. A positive `diagonal` lies above the main one.
    <<: *triangle
    kernel: xp.triu(input, max(min(diagonal, input.shape[-1]), -input.shape[-2]))
    reference: input * ~np.tri(*input.shape[-2:], diagonal - 1, dtype=bool)

  - op: diag_embed(Tensor input, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
    doc: Square matrices in `dim1` and `dim2`, with the input's last dimension on a diagonal.
    dims: {dim1: input.ndim + 1, dim2: input.ndim + 1}
    variants: [method]
    check:
      input.ndim > 0: {IndexError: a 0-d tensor has no dimension to put on a diagonal}
      dim1 != dim2: dim1 and dim2 are both {dim1}
    composite: |
      size = list(input.shape[:-1])
      for dim in sorted((dim1, dim2)):
          size.insert(dim, input.shape[-1] + builtins.abs(offset))
      return _undiagonal(input, size, offset, dim1, dim2)
    samples: ["t(3)", "t(2, 3), 1", "t(2, 3), -1, 2, 0"]
    invalid: ["t(3), 0, 1, 1"]
    reference: |
      matrices = np.apply_along_axis(np.diag, -1, input, offset)
      return np.moveaxis(matrices, (-2, -1), (dim1, dim2))
