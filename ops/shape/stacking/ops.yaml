imports: [opgrad_runtime.kernels.shape.tiling as tiling]

templates:
  - &stack
    variants: [out]
    check:
      len(tensors) > 0: there are no tensors to stack
    samples: ["[t(3), t(3)]", "[t(2, 3), t(2, 3), t(2, 3)]", "[t(), t()]"]
    invalid: ["[t(2, 3), t(3, 2)]"]

ops:
  - op: atleast_1d(Tensor input) -> Tensor
    doc: A view with at least one dimension.
    composite: input if input.ndim else input[None]
    samples: ["t()", "t(3)", "t(2, 3)"]
    reference: np.atleast_1d(input)

  - op: atleast_1d.each(Tensor[] tensors=[]) -> Tensor[]
    doc: The same, for each of several tensors.
    variadic: true
    composite: tuple([atleast_1d(each) for each in tensors])
    samples: ["[t(), t(2, 3)]"]
    reference: np.atleast_1d(*tensors)

  - op: atleast_2d(Tensor input) -> Tensor
    doc: A view with at least two dimensions, in which a vector is a row.
    composite: input if input.ndim > 1 else reshape(input, (1, input.numel()))
    samples: ["t()", "t(3)", "t(2, 3)"]
    reference: np.atleast_2d(input)

  - op: atleast_2d.each(Tensor[] tensors=[]) -> Tensor[]
    doc: The same, for each of several tensors.
    variadic: true
    composite: tuple([atleast_2d(each) for each in tensors])
    samples: ["[t(), t(2, 3)]"]
    reference: np.atleast_2d(*tensors)

  - op: atleast_3d(Tensor input) -> Tensor
    doc: "A view with at least three dimensions: shape (n,) becomes (1, n, 1), and (m, n) becomes (m, n, 1)."
    composite: input if input.ndim > 2 else reshape(input, (*atleast_2d(input).shape, 1))
    samples: ["t()", "t(3)", "t(2, 3)"]
    reference: np.atleast_3d(input)

  - op: atleast_3d.each(Tensor[] tensors=[]) -> Tensor[]
    doc: The same, for each of several tensors.
    variadic: true
    composite: tuple([atleast_3d(each) for each in tensors])
    samples: ["[t(), t(2, 3)]"]
    reference: np.atleast_3d(*tensors)

  - op: hstack(Tensor[] tensors) -> Tensor
    doc: The tensors joined along their second dimension, or vectors along their only one.
    <<: *stack
    composite: cat(atleast_1d(tensors), 1 if tensors[0].ndim > 1 else 0)
    reference: np.hstack(tensors)

  - op: vstack(Tensor[] tensors) -> Tensor
    doc: The tensors joined along their first dimension, with vectors as rows.
    <<: *stack
    aliases: [row_stack]
    composite: cat(atleast_2d(tensors), 0)
    reference: np.vstack(tensors)

  - op: dstack(Tensor[] tensors) -> Tensor
    doc: The tensors joined along their third dimension, after `atleast_3d`.
    <<: *stack
    composite: cat(atleast_3d(tensors), 2)
    reference: np.dstack(tensors)

  - op: column_stack(Tensor[] tensors) -> Tensor
    doc: The tensors joined along their second dimension, with vectors as columns.
    <<: *stack
    composite: cat([each if each.ndim > 1 else reshape(each, (each.numel(), 1)) for each in tensors], 1)
    reference: np.column_stack(tensors)

  - op: _block_diag(Tensor[] blocks) -> Tensor
    doc: Over the last two dimensions. The blocks have the same leading ones.
    complex: true
    shape: tiling.diagonal_extent([each.shape for each in blocks])
    kernel: tiling.block_diagonal(xp, blocks)
    batch: _block_diag(blocks)

  - op: block_diag(Tensor[] tensors=[]) -> Tensor
    doc: A matrix with the given ones along its diagonal and zeros elsewhere. A vector is a row.
    variadic: true
    check:
      builtins.all(each.ndim <= 2 for each in tensors): each block can have at most 2 dimensions
    composite: _block_diag(list(atleast_2d(tensors))) if tensors else zeros(1, 0)
    samples: ["[t(2, 3), t(2), t()]", "[t(2, 2)]", "[t(0, 2), t(2, 1)]"]
    invalid: ["[t(2, 2, 2)]"]
    reference: scipy.linalg.block_diag(*tensors)

  - op: meshgrid(Tensor[] tensors, *, str? indexing=None) -> Tensor[]
    doc: >-
      Views of the vectors, each expanded over the grid that they span. `indexing` is "ij", the
      default, or "xy", which swaps the first two dimensions.
    dtype: same
    complex: true
    variadic: true
    check:
      len(tensors) > 0 and builtins.all(each.ndim <= 1 for each in tensors): expected one or more vectors
      indexing in (None, "ij", "xy"): "`indexing` must be ij or xy, got {indexing}"
    composite: |
      size = [each.numel() for each in tensors]
      grids = [lying_along(flatten(each), dim, len(size)).expand(size) for dim, each in enumerate(tensors)]
      swap = indexing == "xy" and len(size) > 1
      return tuple([transpose(grid, 0, 1) if swap else grid for grid in grids])
    samples: ["[t(2), t(3)]", "[t(2), t(3), t(2)], indexing='xy'"]
    invalid: ["[t(2, 2)]"]
    reference: np.meshgrid(*tensors, indexing=indexing or "ij")

  - op: cartesian_prod(Tensor[] tensors) -> Tensor
    doc: Each way to take one element from every vector, as a row. A lone vector is returned as it is.
    variadic: true
    check:
      builtins.all(each.ndim == 1 for each in tensors): each tensor must be a vector
    composite: tensors[0] if len(tensors) == 1 else flatten(stack(meshgrid(tensors), -1), 0, -2)
    samples: ["[t(2), t(3)]"]
    invalid: ["[t(2, 2), t(2)]"]
    reference: np.array([(a, b) for a in tensors[0] for b in tensors[1]])

  - op: >-
      _combinations(int count, int r, bool with_replacement, ScalarType? dtype, Device? device) ->
      Tensor
    shape: (math.comb(count + (r - 1) * with_replacement, r), r)
    kernel: tiling.combinations(xp, count, r, with_replacement)

  - op: combinations(Tensor input, int r=2, bool with_replacement=False) -> Tensor
    doc: Each way to choose `r` elements of a vector, as a row.
    check:
      input.ndim == 1: the input must be a vector, got shape {input.shape}
      r >= 0: "`r` cannot be negative, got {r}"
    composite: |
      if not r:
          return clone(input[:0])
      return _index(input, [_combinations(len(input), r, with_replacement, int64, input.device)])
    samples: ["t(4)", "t(5), 3", "t(3), 3, True", "t(2), 3"]
    invalid: ["t(2, 2)"]
    reference: |
      rows = [at for at in np.ndindex((len(input),) * r) if (np.diff(at) >= 1 - with_replacement).all()]
      return input[np.array(rows, int).reshape(-1, r)]
