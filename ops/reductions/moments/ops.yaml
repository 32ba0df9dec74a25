imports: [opgrad_runtime.arrays.sums as sums, opgrad_runtime.kernels.reductions.reductions as reductions]

templates:
  - &spread
    family: reduction
    dtype: {inputs: inexact, result: real}
    complex: true
  - &over_dims
    samples: ["t(3, 4)", "t(3, 4), 1, False", "t(2, 3, 2), (0, 2), keepdim=True, correction=2"]
    invalid: ["index(3, 4)", "t(3), 1", "t(3), 0, True, correction=1"]
  - &over_all
    samples: ["t(3, 4), False"]

helpers:
  correction_from(unbiased, correction): |
    if unbiased is not None and correction is not None:
        raise TypeError("give `unbiased` or `correction`, not both")
    return correction if correction is not None else 0 if unbiased is False else 1

ops:
  - op: _centre(Tensor input, int[] dim) -> Tensor
    doc: The mean, in a form that backward formulas can also run on arrays.
    composite: mean(input, dim, True)
    on_arrays: sums.along(reductions.widened(input), dim, True, None) / shapes.count(input.shape, dim)

  - op: _var(Tensor input, int[1]? dim, bool keepdim, float correction) -> Tensor
    <<: *spread
    widen: true
    lowering: reductions.variance
    kernel: reductions.variance(xp, input, dim, keepdim, correction)

  - op: _std(Tensor input, int[1]? dim, bool keepdim, float correction) -> Tensor
    <<: *spread
    widen: true
    lowering: reductions.deviation
    kernel: reductions.deviation(xp, input, dim, keepdim, correction)

  - op: >-
      var(Tensor input, int[1]? dim=None, bool? unbiased=None, bool keepdim=False, *,
      float? correction=None) -> Tensor
    doc: >-
      The variance over the given dimensions, or over all. The divisor is the count less
      `correction`, which is 1 by default, and 0 if `unbiased` is False.
    <<: *over_dims
    variants: [method, out]
    composite: _var(input, dim, keepdim, correction_from(unbiased, correction))
    reference: np.var(input, dim, ddof=correction or int(unbiased is not False), keepdims=keepdim)

  - op: var.all(Tensor input, bool unbiased) -> Tensor
    doc: The variance of all elements.
    <<: *over_all
    variants: [method]
    composite: var(input, None, unbiased)
    reference: np.var(input, ddof=int(unbiased))

  - op: >-
      std(Tensor input, int[1]? dim=None, bool? unbiased=None, bool keepdim=False, *,
      float? correction=None) -> Tensor
    doc: The standard deviation, which is the square root of `var`.
    <<: *over_dims
    variants: [method, out]
    composite: _std(input, dim, keepdim, correction_from(unbiased, correction))
    reference: np.std(input, dim, ddof=correction or int(unbiased is not False), keepdims=keepdim)

  - op: std.all(Tensor input, bool unbiased) -> Tensor
    doc: The standard deviation of all elements.
    <<: *over_all
    variants: [method]
    composite: std(input, None, unbiased)
    reference: np.std(input, ddof=int(unbiased))

  - op: >-
      var_mean(Tensor input, int[1]? dim=None, bool? unbiased=None, bool keepdim=False, *,
      float? correction=None) -> (Tensor, Tensor)
    doc: The results of `var` and of `mean`.
    <<: *over_dims
    composite: (var(input, dim, unbiased, keepdim, correction=correction), mean(input, dim, keepdim))

  - op: var_mean.all(Tensor input, bool unbiased) -> (Tensor, Tensor)
    doc: The variance and the mean of all elements.
    <<: *over_all
    composite: var_mean(input, None, unbiased)
    reference: (np.var(input, ddof=int(unbiased)), np.mean(input))

  - op: >-
      std_mean(Tensor input, int[1]? dim=None, bool? unbiased=None, bool keepdim=False, *,
      float? correction=None) -> (Tensor, Tensor)
    doc: The results of `std` and of `mean`.
    <<: *over_dims
    composite: (std(input, dim, unbiased, keepdim, correction=correction), mean(input, dim, keepdim))

  - op: std_mean.all(Tensor input, bool unbiased) -> (Tensor, Tensor)
    doc: The standard deviation and the mean of all elements.
    <<: *over_all
    composite: std_mean(input, None, unbiased)
    reference: (np.std(input, ddof=int(unbiased)), np.mean(input))

  - op: cov(Tensor input, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor
    doc: >-
      The covariances between the rows of a matrix whose columns are observations. `fweights` says
      how often each observation occurred, and `aweights` how much it counts.
    variants: [method]
    check:
      input.ndim <= 2: expected at most 2 dimensions, got {input.ndim}
      input.dtype is not bool_: bool input is not supported
      fweights is None or fweights.dtype in (uint8, int8, int16, int32, int64): "`fweights` must be integers"
      aweights is None or aweights.is_floating_point(): "`aweights` must be floating"
    widen: true
    composite: |
      rows, weights = atleast_2d(input), None
      for each in (fweights, aweights):
          if each is not None:
              if each.ndim > 1 or each.numel() != rows.shape[1]:
                  raise RuntimeError(
                      f"weights of shape {tuple(each.shape)} do not fit {rows.shape[1]} observations"
                  )
              _ensure(~(each < 0), "weights cannot be negative")
              weights = each if weights is None else weights * each
      if weights is None:
          centred = rows - sum(rows, 1, True) / rows.shape[1]
          return squeeze(centred @ centred.mH / builtins.max(rows.shape[1] - correction, 0))
      total = sum(weights)
      _ensure((total != 0) | (rows.shape[1] == 0), "the weights add up to zero")
      centred = rows - sum(rows * weights, 1, True) / total
      lost = correction if aweights is None else correction * sum(weights * aweights) / total
      return squeeze(centred @ (centred * weights).mH / clamp(total - lost, 0))
    samples:
      - t(3, 5)
      - t(4), correction=0
      - t(2, 4), fweights=index(3, 4) + 1, aweights=t(4, low=0.5, high=2)
    invalid: ["t(2, 2, 2)", "t(2, 2), fweights=tensor([1, -1])", "t(2, 3), fweights=tensor([1, 1])"]
    reference: np.cov(input, ddof=correction, fweights=fweights, aweights=aweights)

  - op: corrcoef(Tensor input) -> Tensor
    doc: The correlations between the rows of a matrix whose columns are observations.
    variants: [method]
    widen: true
    composite: |
      covariance = cov(input)
      if not covariance.ndim:
          return covariance / covariance
      spread = sqrt(real(diagonal(covariance)))
      ratios = covariance / spread / unsqueeze(spread, 1)
      # Rounding may leave [-1, 1]. Moving back by a constant keeps the derivative.
      parts = view_as_real(ratios) if ratios.is_complex() else ratios
      parts = parts + (clamp(parts, -1, 1) - parts).detach()
      return view_as_complex(parts) if ratios.is_complex() else parts
    samples: ["t(3, 5)"]
    reference: np.corrcoef(input)
