imports: [opgrad_runtime.kernels.indexing.gathering as gathering]

helpers:
  padding_row(weight, padding_idx): |
    if weight.ndim != 2:
        raise RuntimeError(f"the weight must be a matrix, got shape {tuple(weight.shape)}")
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise IndexError(f"`padding_idx` is {padding_idx}, but there are {len(weight)} rows")
    return None if padding_idx is None else padding_idx % len(weight)

  # Shortens the rows at `index` in the weight itself, unseen by differentiation.
  limit_norms(weight, index, max_norm, norm_type): |
    table = weight.detach()
    rows = _index_select(table, 0, index, "input")
    norms = linalg.vector_norm(rows, norm_type, 1, True)
    return table.index_copy_(0, index, where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows))

  # The bag of each index, and the number of bags.
  bags_of(input, offsets, include_last_offset): |
    if offsets is None and input.ndim == 2:
        return repeat_interleave(arange(len(input), device=input.device), input.shape[1]), len(input)
    if offsets is None or input.ndim != 1 or offsets.ndim != 1 or offsets.dtype not in (int32, int64):
        raise ValueError(
            "give a matrix of indices, or a vector of them with a vector of integer offsets"
        )
    _ensure(offsets[:1] == 0, "the first offset must be 0")
    lengths = diff(offsets, append=offsets.new_full((1,), len(input)))
    _ensure(lengths >= 0, "the offsets cannot fall or pass the end")
    bags = _search(offsets[1:], arange(len(input), device=input.device), True)
    return bags, len(offsets) - include_last_offset

ops:
  - op: _scale_derivative(Tensor input, Tensor scale) -> Tensor
    doc: The input as it is, but derivatives that pass through are multiplied by `scale`.
    family: pointwise
    complex: true
    kernel: xp.broadcast_arrays(input, scale)[0].copy()

  - op: _sum_rows(Tensor input, Tensor picks, Tensor groups, int count) -> Tensor
    doc: Row `picks[i]` added into row `groups[i]` of `count` rows of zeros, with no copy between.
    dtype: {inputs: keep, picks: index, groups: index}
    complex: true
    shape: (count, input.shape[1])
    widen: true
    kernel: gathering.sum_rows(xp, input, picks, groups, count)
    on_arrays: kernel
    batch: |
      first = unsqueeze(arange(batch_size, device=input.device), 1)
      length, width = input.shape[-2:]
      picks = _in_range(picks, length, "input") + first * (length if input_batched else 0)
      groups = flatten(groups + first * count)
      totals = _sum_rows(flatten(input, 0, -2), flatten(picks), groups, batch_size * count)
      return reshape(totals, (batch_size, count, width))

  - op: nn.functional.one_hot(Tensor tensor, int num_classes=-1) -> Tensor
    doc: >-
      A new last dimension with 1 at each class and 0 elsewhere. Its length is `num_classes`, or by
      default one more than the largest class.
    check:
      tensor.dtype is int64: the classes must be int64, got {tensor.dtype}
      num_classes > 0 or (num_classes == -1 and tensor.numel() > 0):
        "`num_classes` must be positive, or -1 with some classes to count from, got {num_classes}"
    composite: |
      count = num_classes if num_classes > 0 else builtins.max(int(amax(tensor)) + 1, 1)
      index = unsqueeze(_in_range(tensor, count, "tensor"), -1)
      return _scatter_sum(ones_like(index), tensor.ndim, index, (*tensor.shape, count))
    samples: ["index(4, 2, 3), 5", "index(3), 3"]
    invalid: ["tensor([3]), 3", "tensor([-1])"]
    reference: np.eye(num_classes, dtype=int)[tensor]

  - op: >-
      nn.functional.embedding(Tensor input, Tensor weight, int? padding_idx=None,
      float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False, bool sparse=False)
      -> Tensor
    doc: >-
      The row of `weight` for each index. The row `padding_idx` gets no derivative. `max_norm`
      first shortens the rows that are read, in `weight` itself. `scale_grad_by_freq` divides each
      row's derivative by how often it is read. The gradient is always dense.
    dtype: {input: index}
    complex: true
    composite: |
      padding, index = padding_row(weight, padding_idx), flatten(input)
      if max_norm is not None:
          limit_norms(weight, index, max_norm, norm_type)
      rows = _index_select(weight, 0, index, "input")
      if padding is not None or scale_grad_by_freq:
          scale = ones_like(index, dtype=weight.dtype) if padding is None else (index != padding).to(weight.dtype)
          if scale_grad_by_freq:
              reads = _index_total(ones_like(index), 0, index, (len(weight),))
              scale = scale / _index_select(reads, 0, index)
          rows = _scale_derivative(rows, unsqueeze(scale, 1))
      return reshape(rows, (*input.shape, weight.shape[1]))
    samples:
      # These options make the gradient differ from the derivative, by design.
      - index(4, 2, 3), t(4, 2), const(None), const(None), scale_grad_by_freq=const(False)
      - index(3, 5), t(4, 2), -1
      - perm(3), t(4, 2), scale_grad_by_freq=True
    invalid: ["tensor([4]), t(4, 2)", "index(4, 2), t(4)", "index(4, 2), t(4, 2), 4"]
    reference: weight[input]

  - op: >-
      _pooled_rows(Tensor weight, Tensor index, Tensor bags, Tensor? shares, int count, int? length,
      str mode, bool scale_grad_by_freq) -> Tensor
    doc: Row `index[i]` goes into bag `bags[i]`. `length` is given if every bag has the same.
    widen: true
    composite: |
      if mode == "max" or scale_grad_by_freq or shares is not None:
          rows = nn.functional.embedding(index, weight, scale_grad_by_freq=scale_grad_by_freq)
          if shares is not None:
              rows = rows * reshape(shares, (len(index), 1))
          size = (count + 1, weight.shape[1])
          if mode == "max":
              places = spread_along(bags, 0, rows.shape)
              return scattered(weight.new_zeros(size), 0, places, rows, "amax", False)[:count]
          totals = _index_total(rows, 0, bags, size)[:count]
      else:
          totals = _sum_rows(weight, index, bags, count + 1)[:count]
      if mode == "sum":
          return totals
      if length is not None:
          return totals / builtins.max(length, 1)
      return totals / clamp(_index_total(ones_like(bags), 0, bags, (count + 1,))[:count, None], 1)

  - op: >-
      nn.functional.embedding_bag(Tensor input, Tensor weight, Tensor? offsets=None,
      float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False, str mode="mean",
      bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False,
      int? padding_idx=None) -> Tensor
    doc: >-
      The "sum", "mean" or "max" of the embeddings in each bag, and zeros for an empty one. The bags
      are the rows of a matrix of indices, or the stretches of a vector that start at `offsets`.
      With `include_last_offset`, the last offset ends the last bag. `padding_idx` is left out.
    check:
      mode in ("sum", "mean", "max"): {ValueError: "`mode` must be sum, mean or max, got {mode}"}
      offsets is None or offsets.numel() >= include_last_offset: there is no last offset
      per_sample_weights is None or mode == "sum":
        NotImplementedError: "`per_sample_weights` needs the mode sum, got {mode}"
    composite: |
      if weight.dtype is int64 and input.is_floating_point():  # an older order of the arguments
          input, weight = weight, input
      if not weight.is_floating_point():
          raise RuntimeError(f"the weight must be floating, got {weight.dtype}")
      padding, index = padding_row(weight, padding_idx), flatten(input)
      bags, count = bags_of(input, offsets, include_last_offset)
      if padding is not None:  # one more bag takes what is left out
          bags = masked_fill(bags, index == padding, count)
      if max_norm is not None:
          limit_norms(weight, index, max_norm, norm_type)
      shares = per_sample_weights
      if shares is not None and (shares.shape != input.shape or shares.dtype is not weight.dtype):
          raise ValueError(f"`per_sample_weights` must be {weight.dtype} of shape {tuple(input.shape)}")
      length = input.shape[1] if offsets is None and padding is None else None
      return _pooled_rows(weight, index, bags, shares, count, length, mode, scale_grad_by_freq)
    samples:
      - index(4, 2, 3), t(4, 2), max_norm=const(None), scale_grad_by_freq=const(False)
      - index(4, 5), t(4, 2), tensor([0, 2, 2]), mode="max"
      - index(4, 5), t(4, 2), tensor([0, 1, 5]), include_last_offset=True, padding_idx=1
      - index(4, 2, 3), t(4, 2), mode="sum", per_sample_weights=t(2, 3)
    invalid:
      - index(4, 3), t(4, 2)
      - index(4, 3), t(4, 2), tensor([1])
      - index(4, 3), t(4, 2), tensor([0, 4])
    reference: |
      rows = weight[input] * (1 if per_sample_weights is None else per_sample_weights[..., None])
      bags = zip(*[x if offsets is None else np.split(x, offsets[1:]) for x in (input, rows)])
      kept = [bag[index != padding_idx] for index, bag in bags][: -1 if include_last_offset and offsets is not None else None]
      return np.array([getattr(np, mode)(bag, 0) if len(bag) else 0 * weight[0] for bag in kept])
