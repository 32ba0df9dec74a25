imports: [opgrad_runtime.kernels.reductions.scans as scans]

templates:
  - &running
    family: along
    dtype: accumulate
    complex: true
    variants: [method, in_place, out]
    samples: ["t(3, 4), 0", "t(2, 7), -1", "t(2, 5) * mask(2, 5), 1", "t(0, 2), 0"]
    invalid: ["t(3), 1"]
  - &running_extreme
    variants: [method, out]
    samples: ["t(3, 4), 0", "t(2, 5), -1", "t(), 0"]
    invalid: ["t(3), 1"]

ops:
  - op: cumsum(Tensor input, int dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running sum along `dim`. Integers are summed as int64.
    <<: *running
    lowering: reductions.running_sum
    kernel: scans.accumulate(xp, input, dim, "add")
    on_arrays: xp.cumsum(input, dim, dtype)
    reference: np.cumsum(input, dim)

  - op: _cumsum_from_end(Tensor input, int dim) -> Tensor
    family: along
    complex: true
    lowering: reductions.running_sum_from_end
    kernel: scans.accumulate(xp, input, dim, "add", True)
    on_arrays: kernel

  - op: cumprod(Tensor input, int dim, *, ScalarType? dtype=None) -> Tensor
    doc: The running product along `dim`. Integers are multiplied as int64.
    <<: *running
    kernel: scans.accumulate(xp, input, dim, "multiply")
    reference: np.cumprod(input, dim)

  # Closed under differentiation, which gives `cumprod` and `logcumsumexp` every order.
  - op: _recurrence(Tensor factors, Tensor terms, int dim, bool reverse) -> Tensor
    doc: >-
      h[i] = factors[i] * h[i - 1] + terms[i], or in reverse h[i] = factors[i + 1] * h[i + 1] +
      terms[i]. The first factor is not used.
    family: along
    complex: true
    kernel: scans.recurrence(xp, factors, terms, dim, reverse)
    on_arrays: kernel

  - op: logcumsumexp(Tensor input, int dim) -> Tensor
    doc: log(cumsum(exp(input))) along `dim`, without overflow.
    <<: *running
    dtype: inexact
    variants: [method, out]
    widen: true
    kernel: scans.logcumsumexp(xp, input, dim)
    process: exp(result)  # a complex logarithm has many values
    reference: np.log(np.cumsum(np.exp(input), dim))

  - op: _running_extreme(Tensor input, int dim, bool largest) -> (Tensor values, Tensor indices)
    family: along
    dtype: {indices: int64}
    shape: (input.shape, input.shape)
    kernel: scans.running_extreme(xp, input, dim, largest)

  - op: cummax(Tensor input, int dim) -> (Tensor values, Tensor indices)
    doc: The largest element so far along `dim`, and where it last occurred.
    <<: *running_extreme
    composite: _running_extreme(input, dim, True)

  - op: cummin(Tensor input, int dim) -> (Tensor values, Tensor indices)
    doc: The smallest element so far along `dim`, and where it last occurred.
    <<: *running_extreme
    composite: _running_extreme(input, dim, False)
