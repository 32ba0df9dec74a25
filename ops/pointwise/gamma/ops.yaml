# The gamma function and its relatives.
imports:
  - cupyx.scipy.special
  - scipy.special
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.kernels.pointwise.gamma as gamma_functions
  - opgrad_runtime.kernels.pointwise.special_loops as special_loops

templates:
  - &positive
    family: pointwise
    dtype: float
    variants: [method, in_place, out]
    domain: {input: [0.3, 5]}
  - &incomplete {<<: *positive, domain: {input: [0.3, 5], other: [0.3, 5]}}

ops:
  - op: lgamma(Tensor input) -> Tensor
    doc: The logarithm of the magnitude of the gamma function.
    <<: *positive
    aliases: [special.gammaln]
    stands_for: [math.lgamma, scipy.special.gammaln]
    large: special_loops.lgamma(input)
    lowering: pointwise.lgamma
    kernel: {CPU: gamma_functions.lgamma(input), CUDA: cupyx.scipy.special.gammaln(input)}
    reference: np.log(abs(scipy.special.gamma(input)))

  - op: _gamma(Tensor input) -> Tensor
    family: pointwise
    dtype: float
    domain: {input: [0.3, 5]}
    stands_for: [math.gamma, scipy.special.gamma]
    kernel: scipy.special.gamma(input)
    reference: np.exp(scipy.special.gammaln(input))

  - op: digamma(Tensor input) -> Tensor
    doc: The derivative of `lgamma`.
    <<: *positive
    aliases: [special.digamma, special.psi]
    stands_for: [scipy.special.psi, scipy.special.digamma]
    lowering: pointwise.digamma
    kernel: {CPU: scipy.special.digamma(input), CUDA: cupyx.scipy.special.digamma(input)}
    reference: scipy.special.loggamma(input + 1e-20j * np.ones(())).imag * 1e20

  - op: polygamma(int n, Tensor input) -> Tensor
    doc: The n-th derivative of `digamma`.
    <<: *positive
    variants: [out]
    aliases: [special.polygamma]
    check:
      n >= 0: n must not be negative, got {n}
    large: special_loops.polygamma(n, input)
    kernel:
      CPU: gamma_functions.polygamma(n, input)
      CUDA: |
        if n == 0:
            return cupyx.scipy.special.digamma(input)
        factor = (-1) ** (n + 1) * cupyx.scipy.special.gamma(xp.asarray(n + 1.0))
        return factor * cupyx.scipy.special.zeta(n + 1.0, input.astype("float64"))
    samples: ["0, t(3, low=0.5, high=5)", "1, t(3, 4, low=0.5, high=5)", "3, t(3, low=1, high=5)"]
    invalid: ["-1, t(3)"]
    reference: scipy.special.polygamma(n, input)

  - op: Tensor.polygamma(Tensor input, int n) -> Tensor
    doc: The n-th derivative of `digamma`.
    variants: [in_place]
    composite: polygamma(n, input)
    samples: ["t(3, low=0.5, high=5), 1"]
    reference: scipy.special.polygamma(n, input)

  - op: mvlgamma(Tensor input, int p) -> Tensor
    doc: The logarithm of the multivariate gamma function of dimension `p`.
    <<: *positive
    aliases: [special.multigammaln]
    check:
      p >= 1: p must be at least 1, got {p}
    composite: |
      offsets = _steps(0, 0.5, p, input.dtype, input.device)
      return sum(lgamma(unsqueeze(input, -1) - offsets), -1) + p * (p - 1) / 4 * math.log(pi)
    samples: ["t(3, 4, low=2, high=5), 3", "t(low=1, high=5), 1"]
    invalid: ["t(3), 0"]
    reference: scipy.special.multigammaln(input, p)

  - op: igamma(Tensor input, Tensor other) -> Tensor
    doc: The regularised lower incomplete gamma function, of shape `input`, up to `other`.
    numbers: none
    <<: *incomplete
    aliases: [special.gammainc]
    stands_for: scipy.special.gammainc
    large: blocks.apply(scipy.special.gammainc, input, other)
    kernel: scipy.special.gammainc(input, other)
    reference: 1 - scipy.special.gammaincc(input, other)

  - op: igammac(Tensor input, Tensor other) -> Tensor
    doc: 1 - igamma(input, other), accurate for large `other`.
    numbers: none
    <<: *incomplete
    aliases: [special.gammaincc]
    stands_for: scipy.special.gammaincc
    large: blocks.apply(scipy.special.gammaincc, input, other)
    kernel: scipy.special.gammaincc(input, other)
    reference: 1 - scipy.special.gammainc(input, other)

  - op: _gamma_density(Tensor a, Tensor x) -> Tensor
    family: pointwise
    kernel: gamma_functions.density(a, x)

  - op: _gamma_density_at_zero(Tensor a, Tensor x, int power, int order) -> Tensor
    family: pointwise
    kernel: gamma_functions.density_at_zero(np.broadcast_arrays(a, x)[0], power, order)

  - op: _gamma_tail_moment(Tensor a, Tensor x, int power) -> Tensor
    family: pointwise
    kernel: gamma_functions.tail_moment(a, x, power)

  - op: special.zeta(Tensor input, Tensor other) -> Tensor
    doc: The Hurwitz zeta function, the sum of (other + k) ** -input over k = 0, 1, 2 and so on.
    numbers: not_all
    family: pointwise
    dtype: float
    variants: [out]
    domain: {input: [2, 5], other: [0.7, 5]}
    stands_for: scipy.special.zeta
    kernel: scipy.special.zeta(input, other)
    reference: >-
      np.sum([(other + k + 0.0) ** -(input + 0.0) for k in range(2000)], 0)
      + (other + 1999.5) ** (1.0 - input) / (input - 1)
