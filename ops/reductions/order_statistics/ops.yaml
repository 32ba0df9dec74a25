# Order statistics. Each finds a position and reads it, so that position gets the derivative.
imports:
  - opgrad_runtime.kernels.indexing.gathering as gathering
  - opgrad_runtime.kernels.reductions.sorting as sorting

templates:
  - &position
    family: along
    dtype: int64
    shape: gathering.with_length(input.shape, dim, 1)
    check:
      not input.ndim or input.shape[dim] > 0:
        IndexError: dimension {dim} of shape {input.shape} holds no elements
  - &along_dim
    dims: dim
    variants: [method, out]
  - &quantiles
    dims: dim
    variants: [method, out]
    invalid: ["t(3), 1.5", "t(0), 0.5", "t(3), 0.5, interpolation='cubic'"]

helpers:
  read_at(input, dim, indices, keepdim): |
    values = _gather(input, dim, indices)
    return (values, indices) if keepdim else (squeeze(values, dim), squeeze(indices, dim))

  quantiles_of(input, q, dim, keepdim, interpolation, skip_nan): |
    if interpolation not in ("linear", "lower", "higher", "midpoint", "nearest"):
        raise RuntimeError(
            f"`interpolation` must be linear, lower, higher, midpoint or nearest, got {interpolation}"
        )
    if input.dtype not in (float32, float64) or not input.numel():
        raise RuntimeError(
            f"the input must be float32 or float64 and not empty, got {input.dtype} of shape "
            f"{tuple(input.shape)}"
        )
    if q.dtype is not input.dtype or q.ndim > 1:
        raise RuntimeError(
            f"`q` must be a number or a vector of {input.dtype}, got {q.dtype} of shape {tuple(q.shape)}"
        )
    _ensure((q >= 0) & (q <= 1), "`q` must lie between 0 and 1")
    dims = tuple(range(input.ndim)) if dim is None or not input.ndim else (dim,)
    rows = merged_last(input, dims)
    order, last, gaps = argsort(rows), rows.shape[-1] - 1, sum(isnan(rows), -1, True)
    # In double precision, a rank can name each of more than 2 ** 24 elements.
    share = as_vector(q).to(input.device, float64)
    ranks = share * clamp(last - gaps, 0) if skip_nan else where(gaps > 0, last, share * last)
    if input.dtype is float32 and last < 2**24:
        ranks = ranks.float()
    if interpolation in ("lower", "higher", "nearest"):
        whole = {"lower": floor, "higher": ceil, "nearest": round}[interpolation](ranks)
        found = _gather(rows, -1, _gather(order, -1, whole.long()))
    else:
        below = ranks.long()
        weight = (ranks - below).to(input.dtype) if interpolation == "linear" else 0.5
        ends = _gather(rows, -1, _gather(order, -1, cat([below, ceil(ranks).long()], -1)))
        found = lerp(ends[..., : len(share)], ends[..., len(share) :], weight)
    kept = [1 if axis in dims else n for axis, n in enumerate(input.shape) if keepdim or axis not in dims]
    return reshape(movedim(found, -1, 0), (*q.shape, *kept))

ops:
  - op: _ensure(Tensor holds, str message) -> Tensor
    doc: Raise unless every element holds. A composite checks values with this, as it cannot read them.
    raises: true
    dtype: bool
    shape: holds.shape
    kernel: |
      if not holds.all():
          raise RuntimeError(message)
      return holds
    batch: _ensure(holds, message)

  - op: _top_at(Tensor input, int k, int dim, bool largest) -> Tensor
    family: along
    dtype: int64
    shape: gathering.with_length(input.shape, dim, k)
    kernel: sorting.top_at(xp, input, k, dim, largest)

  - op: _kth_at(Tensor input, int rank, int dim) -> Tensor
    <<: *position
    kernel: sorting.kth_at(xp, input, rank, dim)

  - op: _median_at(Tensor input, int dim, bool skip_nan) -> Tensor
    <<: *position
    kernel: sorting.median_at(xp, input, dim, skip_nan)

  - op: _mode_at(Tensor input, int dim) -> Tensor
    <<: *position
    kernel: sorting.mode_at(xp, input, dim)

  - op: _median(Tensor input, bool skip_nan) -> Tensor
    shape: (..., n) -> (...)
    widen: true
    kernel: sorting.median(xp, input, skip_nan)

  - op: >-
      topk(Tensor input, int k, int dim=-1, bool largest=True, bool sorted=True)
      -> (Tensor values, Tensor indices)
    doc: The `k` largest or smallest elements along `dim`, always in order, and their positions.
    <<: *along_dim
    check:
      0 <= k <= (input.shape[dim] if input.ndim else 1):
        dimension {dim} of shape {input.shape} does not have {k} elements
    composite: read_at(input, dim, _top_at(input, k if input.ndim else 1, dim, largest), True)
    samples: ["t(3, 5), 2", "t(5, 2), 3, 0, False", "t(4), 4", "t(4), 0"]
    invalid: ["t(3), 4"]
    reference: |
      order = np.argsort(-1.0 * input if largest else input, dim).take(range(k), dim)
      return np.take_along_axis(input, order, dim), order

  - op: kthvalue(Tensor input, int k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The k-th smallest element along `dim`, counting from 1, and its position.
    <<: *along_dim
    check:
      1 <= k <= (input.shape[dim] if input.ndim else 1):
        dimension {dim} of shape {input.shape} has no element number {k}
    composite: read_at(input, dim, _kth_at(input, k - 1, dim), keepdim)
    samples: ["t(3, 5), 2", "t(4, 2), 4, 0"]
    invalid: ["t(3), 0", "t(3), 4"]
    reference: (np.sort(input, dim).take(k - 1, dim), np.argsort(input, dim).take(k - 1, dim))

  - op: mode(Tensor input, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The smallest of the most frequent values along `dim`, and its last position.
    <<: *along_dim
    composite: read_at(input, dim, _mode_at(input, dim), keepdim)
    samples: ["t(3, 5)", "index(3, 9, 2), 0, True"]
    invalid: ["t(2, 0)"]

  - op: median(Tensor input) -> Tensor
    doc: The lower median of all elements, or NaN if any is. Ties share its derivative equally.
    variants: [method]
    composite: _median(flatten(input), False)
    samples: ["t(3, 3)", "t(6)"]
    reference: np.sort(input, None)[(input.size - 1) // 2]

  - op: median.dim(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The lower median along `dim`, and its position.
    <<: *along_dim
    composite: read_at(input, dim, _median_at(input, dim, False), keepdim)
    samples: ["t(3, 4), 1", "t(5, 2), 0"]
    invalid: ["t(2, 0), 1"]
    reference: &middle |
      middle = (input.shape[dim] - 1) // 2
      return np.sort(input, dim).take(middle, dim), np.argsort(input, dim).take(middle, dim)

  - op: nanmedian(Tensor input) -> Tensor
    doc: The lower median of the elements that are not NaN.
    variants: [method]
    composite: _median(flatten(input), True)
    samples: ["t(3, 4)"]
    reference: np.sort(input, None)[(np.count_nonzero(input == input) - 1) // 2]

  - op: nanmedian.dim(Tensor input, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    doc: The lower median along `dim` of the elements that are not NaN, and its position.
    <<: *along_dim
    composite: read_at(input, dim, _median_at(input, dim, True), keepdim)
    samples: ["t(3, 4), 1"]
    reference: *middle

  - op: >-
      quantile(Tensor input, Tensor q, int? dim=None, bool keepdim=False, *,
      str interpolation="linear") -> Tensor
    doc: >-
      The values below which the shares `q` of the elements lie, along `dim` or over all. Between two
      elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
    <<: *quantiles
    invalid: ["t(3), t(2, 2, low=0, high=1)"]
    composite: quantiles_of(input, q, dim, keepdim, interpolation, False)
    samples: ["t(3, 4), t(2, low=0.1, high=0.9)", "t(3, 4), t(low=0.1, high=0.9), 1, True"]
    reference: np.quantile(input, q, dim, method=interpolation, keepdims=keepdim)

  - op: >-
      quantile.scalar(Tensor input, float q, int? dim=None, bool keepdim=False, *,
      str interpolation="linear") -> Tensor
    doc: The same, for one share.
    <<: *quantiles
    composite: quantiles_of(input, input.new_full((), q), dim, keepdim, interpolation, False)
    samples:
      - t(3, 4), 0.3, 0
      - t(6), 0.3, interpolation='midpoint'
      - t(6), 0.35, interpolation='nearest'
    reference: np.quantile(input, q, dim, method=interpolation, keepdims=keepdim)

  - op: >-
      nanquantile(Tensor input, Tensor q, int? dim=None, bool keepdim=False, *,
      str interpolation="linear") -> Tensor
    doc: >-
      Like `quantile`, over the elements that are not NaN.
    <<: *quantiles
    invalid: ["t(3), t(2, 2, low=0, high=1)"]
    composite: quantiles_of(input, q, dim, keepdim, interpolation, True)
    samples: ["t(3, 4), t(2, low=0.1, high=0.9)", "t(3, 4), t(low=0.1, high=0.9), 1, True"]
    reference: np.nanquantile(input, q, dim, method=interpolation, keepdims=keepdim)

  - op: >-
      nanquantile.scalar(Tensor input, float q, int? dim=None, bool keepdim=False, *,
      str interpolation="linear") -> Tensor
    doc: The same, for one share.
    <<: *quantiles
    composite: quantiles_of(input, input.new_full((), q), dim, keepdim, interpolation, True)
    samples:
      - t(3, 4), 0.3, 0
      - t(6), 0.3, interpolation='midpoint'
      - t(6), 0.35, interpolation='nearest'
    reference: np.nanquantile(input, q, dim, method=interpolation, keepdims=keepdim)
