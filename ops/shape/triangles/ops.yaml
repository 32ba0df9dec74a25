imports: [opgrad_runtime.kernels.shape.triangles as triangles]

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
    lowering: joining.lower_triangle
    kernel: triangles.triangle(xp, input, diagonal, True)
    on_arrays: kernel
    reference: input * np.tri(*input.shape[-2:], diagonal, dtype=bool)

  - op: triu(Tensor input, int diagonal=0) -> Tensor
    doc: Each matrix with zeros below a diagonal. A positive `diagonal` lies above the main one.
    <<: *triangle
    lowering: joining.upper_triangle
    kernel: triangles.triangle(xp, input, diagonal, False)
    on_arrays: kernel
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

  - op: diag(Tensor input, int diagonal=0) -> Tensor
    doc: A square matrix with a vector on a diagonal, or a copy of a matrix's diagonal.
    variants: [method, out]
    check:
      input.ndim in (1, 2): expected a vector or a matrix, got shape {input.shape}
    composite: diag_embed(input, diagonal) if input.ndim == 1 else clone(input.diagonal(diagonal))
    samples: ["t(3), -1", "t(3, 4), 1"]
    invalid: ["t(2, 2, 2)"]
    reference: np.diag(input, diagonal)

  - op: diagflat(Tensor input, int offset=0) -> Tensor
    doc: A square matrix with all the elements on a diagonal.
    variants: [method]
    composite: diag_embed(flatten(input), offset)
    samples: ["t(2, 2)", "t(3), 1"]
    reference: np.diagflat(input, offset)

  - op: trace(Tensor input) -> Tensor
    doc: The sum of a matrix's diagonal.
    variants: [method]
    check:
      input.ndim == 2: expected a matrix, got shape {input.shape}
    composite: sum(diagonal(input))
    samples: ["t(3, 4)"]
    invalid: ["t(3)"]
    reference: np.trace(input)

  - op: >-
      _triangle_indices(int row, int col, int offset, bool lower, ScalarType? dtype, Device? device)
      -> Tensor
    check:
      row >= 0 and col >= 0: a matrix cannot have {row} rows and {col} columns
    shape: (2, triangles.size(row, col, offset, lower))
    kernel: triangles.indices(xp, row, col, offset, lower)

  - op: >-
      tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: The rows and the columns of the elements that `tril` keeps, as the two rows of the result.
    composite: _triangle_indices(row, col, offset, True, dtype or int64, device)
    samples: &sizes ["3, 4", "4, 3, -1", "3, 3, 5"]
    invalid: ["-1, 2"]
    reference: np.argwhere(np.tril(np.ones((row, col)), offset)).T

  - op: >-
      triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: The rows and the columns of the elements that `triu` keeps, as the two rows of the result.
    composite: _triangle_indices(row, col, offset, False, dtype or int64, device)
    samples: *sizes
    reference: np.argwhere(np.triu(np.ones((row, col)), offset)).T
