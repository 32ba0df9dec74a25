imports: [opgrad_runtime.kernels.reductions.sorting as sorting]

ops:
  - op: argsort(Tensor input, int dim=-1, bool descending=False, *, bool? stable=False) -> Tensor
    doc: >-
      The positions that put the elements in order along `dim`. NaN counts as the largest. Equal
      elements keep their order, whatever `stable` says.
    family: along
    dtype: int64
    variants: [method, out]
    kernel: sorting.argsort(xp, input, dim, descending)
    samples: &orders ["t(3, 4)", "t(4, 3), 0, True", "index(3, 2, 8), stable=True"]
    reference: np.argsort(-1.0 * input if descending else input, dim, kind="stable")

  - op: >-
      sort(Tensor input, int dim=-1, bool descending=False, *, bool? stable=False)
      -> (Tensor values, Tensor indices)
    doc: The elements in order along `dim`, and where they came from. See `argsort`.
    variants: [method, out]
    composite: |
      indices = argsort(input, dim, descending)
      return _gather(input, dim, indices), indices
    samples: *orders
    invalid: ["t(3), 1"]
    reference: |
      order = np.argsort(-1.0 * input if descending else input, dim, kind="stable")
      return np.take_along_axis(input, order, dim), order

  - op: msort(Tensor input) -> Tensor
    doc: The elements in order along the first dimension.
    variants: [method, out]
    composite: _gather(input, 0, argsort(input, 0))
    samples: ["t(4, 3)"]
    reference: np.sort(input, 0)

  - op: nonzero(Tensor input, *, bool as_tuple=False) -> Tensor
    doc: The position of each nonzero element as a row, or with `as_tuple` one vector per dimension.
    variants: [method, out]
    composite: >-
      unbind(_nonzero(input if input.ndim else input[None]), 1) if as_tuple else _nonzero(input)
    samples: ["mask(3, 4)", "mask(2, 3), as_tuple=True"]
    reference: np.nonzero(input) if as_tuple else np.argwhere(input)

  - op: argwhere(Tensor input) -> Tensor
    doc: The position of each nonzero element, as a row.
    variants: [method]
    composite: _nonzero(input)
    samples: ["mask(3, 4)"]
    reference: np.transpose(np.nonzero(input))
