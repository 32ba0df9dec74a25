imports: [opgrad_runtime.kernels.reductions.reductions as reductions]

templates:
  - &whole
    variants: [method, out]
    check:
      input.numel() > 0: a tensor of shape {input.shape} has no elements; name a `dim`
    samples: ["t(3, 4)", "t()"]
    invalid: ["t(0, 3)"]
  - &along_dim
    family: reduction
    variants: [method, out]
    check: &not_empty
      not input.ndim or input.shape[dim] > 0:
        IndexError: dimension {dim} of shape {input.shape} holds no elements
    dtype: {indices: int64}
    samples: ["t(3, 4), 1", "t(2, 3, 4), -3, True"]
    invalid: ["t(0, 3), 0", "t(3), 1"]
  - &pairwise
    variants: [method, out]
    samples: ["t(3, 4), t(4)"]
  - &position
    variants: [method, out]
    dtype: {refuse: bool}
    samples: ["t(3, 4)", "t(3, 4), 0", "t(2, 3, 4), -1, True", "t(2, 3), None, True"]
    invalid: ["t(0)", "t(3, 0), 1"]

helpers:
  position_of(input, dim, keepdim, largest): |
    if dim is not None:
        return _extreme_at(input, dim, keepdim, largest)
    position = _extreme_at(reshape(input, input.numel()), 0, False, largest)
    return reshape(position, (1,) * input.ndim) if keepdim else position

ops:
  - op: max(Tensor input) -> Tensor
    doc: The largest element. Ties share its derivative equally.
    <<: *whole
    composite: amax(input)
    reference: np.max(input)

  - op: max.dim(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The largest element along `dim` and its first position, which gets the whole derivative.
    <<: *along_dim
    lowering: reductions.largest_with_place
    kernel: reductions.extreme(xp, input, dim, keepdim, True)
    reference: (np.max(input, dim, keepdims=keepdim), np.argmax(input, dim, keepdims=keepdim))

  - op: max.other(Tensor input, Tensor other) -> Tensor
    doc: The same as `maximum`.
    <<: *pairwise
    composite: maximum(input, other)
    reference: np.maximum(input, other)

  - op: min(Tensor input) -> Tensor
    doc: The smallest element. Ties share its derivative equally.
    <<: *whole
    composite: amin(input)
    reference: np.min(input)

  - op: min.dim(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The smallest element along `dim` and its first position, which gets the whole derivative.
    <<: *along_dim
    lowering: reductions.smallest_with_place
    kernel: reductions.extreme(xp, input, dim, keepdim, False)
    reference: (np.min(input, dim, keepdims=keepdim), np.argmin(input, dim, keepdims=keepdim))

  - op: min.other(Tensor input, Tensor other) -> Tensor
    doc: The same as `minimum`.
    <<: *pairwise
    composite: minimum(input, other)
    reference: np.minimum(input, other)

  - op: _extreme_at(Tensor input, int dim, bool keepdim, bool largest) -> Tensor
    family: reduction
    dtype: int64
    check: *not_empty
    lowering: reductions.extreme_at
    kernel: (input.argmax if largest else input.argmin)(dim, keepdims=keepdim)

  - op: argmax(Tensor input, int? dim=None, bool keepdim=False) -> Tensor
    doc: The first position of the largest element along `dim`, or in the flattened tensor.
    <<: *position
    composite: position_of(input, dim, keepdim, True)
    reference: np.argmax(input, dim, keepdims=keepdim)

  - op: argmin(Tensor input, int? dim=None, bool keepdim=False) -> Tensor
    doc: The first position of the smallest element along `dim`, or in the flattened tensor.
    <<: *position
    composite: position_of(input, dim, keepdim, False)
    reference: np.argmin(input, dim, keepdims=keepdim)

  - op: aminmax(Tensor input, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
    doc: The smallest and the largest element along `dim`, or over all.
    variants: [method, out]
    composite: |
      dims = () if dim is None else dim
      return amin(input, dims, keepdim), amax(input, dims, keepdim)
    samples: ["t(3, 4)", "t(3, 4), dim=1, keepdim=True"]
    invalid: ["t(0)"]
    reference: (np.min(input, dim, keepdims=keepdim), np.max(input, dim, keepdims=keepdim))
