imports: [opgrad_runtime.kernels.reducing as reducing]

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
  - op: _var(Tensor input, int[1]? dim, bool keepdim, float correction) -> Tensor
    <<: *spread
    kernel: reducing.variance(xp, input, dim, keepdim, correction)

  - op: _std(Tensor input, int[1]? dim, bool keepdim, float correction) -> Tensor
    <<: *spread
    kernel: xp.sqrt(reducing.variance(xp, input, dim, keepdim, correction))

  - op: >-
      var(Tensor input, int[1]? dim=None, bool? unbiased=None, bool keepdim=False, *,
      float? correction=None) -> Tensor
    doc: >-
      The variance over the given dimensions, or over all. The divisor is the count less
      `correction`, which is 1 by default, and 0 if `unbiased` is False.
    <<: *over_dims
    variants: [method, out]
    composite: _var(input, dim, keepdim, correction_from(unbiased, correction))
    reference: np.var(input, dim, ddof=correction or int(unbiased is None), keepdims=keepdim)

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
    reference: np.std(input, dim, ddof=correction or int(unbiased is None), keepdims=keepdim)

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
