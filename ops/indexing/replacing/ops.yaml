# Copies of a tensor with a part replaced.
imports: [opgrad_runtime.arrays.copies as copies]

helpers:
  fitted(src, part): |
    if src.shape != part.shape:
        raise RuntimeError(f"`src` must have shape {tuple(part.shape)}, got {tuple(src.shape)}")
    return src

  # `part` is a view of `copy`.
  overwritten(copy, part, src): |
    part.copy_(fitted(src, part))
    return copy

ops:
  - op: _with_slice(Tensor input, Tensor src, Any key) -> Tensor
    dtype: same
    complex: true
    shape: input.shape
    lowering: joining.with_slice
    kernel: |
      result = copies.row_major(xp, input)
      result[key] = src
      return result
    batch: _with_slice(input, src, (builtins.slice(None), *key))

  - op: select_scatter(Tensor input, Tensor src, int dim, int index) -> Tensor
    doc: A copy with `src` in place of what `select` would give.
    variants: [method]
    composite: |
      copy = clone(input)
      return overwritten(copy, select(copy, dim, index), src)
    samples: ["t(3, 4), t(3), 1, -2"]
    invalid: ["t(3, 4), t(4), 1, 0"]
    reference: |
      result = input.copy()
      np.moveaxis(result, dim, 0)[index] = src
      return result

  - op: >-
      slice_scatter(Tensor input, Tensor src, int dim=0, int? start=None, int? end=None, int step=1)
      -> Tensor
    doc: A copy with `src` in place of the slice start:end:step along `dim`.
    dims: dim
    variants: [method]
    check:
      step > 0: "`step` must be positive, got {step}"
    composite: |
      key = shapes.key_along(dim, builtins.slice(start, end, step))
      return _with_slice(input, fitted(src, _slice(input, key)).to(input.device, input.dtype), key)
    samples: ["t(2, 5), t(2, 2), 1, 1, None, 2"]
    invalid: ["t(4), t(3), 0, 0, 2"]
    reference: |
      result = input.copy()
      np.moveaxis(result, dim, 0)[start:end:step] = np.moveaxis(src, dim, 0)
      return result

  - op: diagonal_scatter(Tensor input, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor
    doc: A copy with `src` in place of what `diagonal` would give.
    variants: [method]
    composite: |
      copy = clone(input)
      return overwritten(copy, diagonal(copy, offset, dim1, dim2), src)
    samples: ["t(3, 4), t(3)", "t(3, 4), t(2), -1"]
    invalid: ["t(3, 3), t(2)"]
    reference: |
      result = input.copy()
      result[np.eye(*input.shape, offset, dtype=bool)] = src
      return result

  - op: Tensor.fill_diagonal_(Tensor input, Scalar fill_value, bool wrap=False) -> Tensor
    doc: >-
      Set the elements whose indices are all equal. With `wrap`, the diagonal of a tall matrix
      starts again after each gap of one row.
    check:
      input.ndim == 2 or (input.ndim > 2 and len(set(input.shape)) == 1):
        expected a matrix, or more dimensions all of one length, got shape {input.shape}
    composite: |
      starts = range(0, len(input), input.shape[1] + 1) if wrap else [0]
      for start in starts:
          line = input[start:]
          while line.ndim > 1:
              line = diagonal(line, 0, -2, -1)
          line.fill_(fill_value)
      return input
    samples: ["t(3, 4) * 1, 2", "t(6, 2) * 1, 2, True", "t(2, 2, 2) * 1, 3"]
    invalid: ["t(3), 1"]
    reference: |
      result = input.copy()
      np.fill_diagonal(result, fill_value, wrap)
      return result

  - op: masked_scatter(Tensor input, Tensor mask, Tensor source) -> Tensor
    doc: A copy with the elements of `source`, taken in turn, where `mask` holds.
    dtype: {inputs: same, mask: bool}
    complex: true
    variants: [method, in_place]
    composite: |
      input, mask = broadcast_tensors(input, mask)
      _ensure(sum(mask) <= source.numel(), "`source` has fewer elements than the mask selects")
      if not source.numel():
          return clone(input)
      turns = clamp(cumsum(flatten(mask), 0) - 1, 0)
      return where(mask, reshape(_index_select(flatten(source), 0, turns), mask.shape), input)
    samples: ["t(2, 3), mask(2, 3), t(7)", "t(2, 3), mask(3), t(3, 2)"]
    invalid: ["t(2), tensor([True, True]), t(1)"]
    reference: |
      result, chosen = input.copy(), np.broadcast_to(mask, input.shape)
      result[chosen] = source.ravel()[: chosen.sum()]
      return result
