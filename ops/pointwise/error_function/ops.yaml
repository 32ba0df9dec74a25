# The error function and the normal distribution.
imports:
  - cupyx.scipy.special
  - scipy.special
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.kernels.pointwise.special_loops as special_loops

templates:
  - &common {family: pointwise, dtype: float, variants: [method, in_place, out]}
  - &special {family: pointwise, dtype: float, variants: [out]}

ops:
  - op: erf(Tensor input) -> Tensor
    doc: The error function.
    <<: *common
    aliases: [special.erf]
    sparse: values
    stands_for: [math.erf, scipy.special.erf]
    kernel: scipy.special.erf(input)
    reference: 2 * scipy.special.ndtr(input * 2**0.5) - 1

  - op: erfc(Tensor input) -> Tensor
    doc: 1 - erf(input), accurate for large input.
    <<: *common
    aliases: [special.erfc]
    stands_for: [math.erfc, scipy.special.erfc]
    kernel: scipy.special.erfc(input)
    reference: 1 - scipy.special.erf(input)

  - op: erfinv(Tensor input) -> Tensor
    doc: The inverse of the error function.
    <<: *common
    aliases: [special.erfinv]
    domain: {input: [-0.9, 0.9]}
    sparse: values
    stands_for: scipy.special.erfinv
    large: special_loops.erfinv(input)
    kernel: {CPU: scipy.special.erfinv(input), CUDA: cupyx.scipy.special.erfinv(input)}
    reference: scipy.special.ndtri((input + 1) / 2) / 2**0.5

  - op: special.erfcx(Tensor input) -> Tensor
    doc: exp(input ** 2) * erfc(input), without overflow for large input.
    <<: *special
    domain: {input: [-1, 5]}
    stands_for: scipy.special.erfcx
    large: special_loops.erfcx(input)
    kernel: {CPU: scipy.special.erfcx(input), CUDA: cupyx.scipy.special.erfcx(input)}
    reference: np.exp(input**2) * scipy.special.erfc(input)

  - op: special.ndtr(Tensor input) -> Tensor
    doc: The probability that a standard normal variable is below each element.
    <<: *special
    stands_for: scipy.special.ndtr
    kernel: scipy.special.ndtr(input)
    reference: (1 + scipy.special.erf(input / 2**0.5)) / 2

  - op: _log_ndtr_slope(Tensor input) -> Tensor
    family: pointwise
    kernel: math.sqrt(2 / math.pi) / special_loops.erfcx(input * -math.sqrt(0.5))
    composite: |
      below, above = clamp_max(input, 0), clamp_min(input, 0)
      left = math.sqrt(2 / pi) / special.erfcx(below * -math.sqrt(0.5))
      return where(input < 0, left, normal_density(above) / special.ndtr(above))

  - op: special.log_ndtr(Tensor input) -> Tensor
    doc: The logarithm of `ndtr`, accurate in both tails.
    <<: *special
    stands_for: scipy.special.log_ndtr
    large: blocks.apply(scipy.special.log_ndtr, input)
    kernel: {CPU: scipy.special.log_ndtr(input), CUDA: cupyx.scipy.special.log_ndtr(input)}
    reference: np.log(scipy.special.ndtr(input))

  - op: special.ndtri(Tensor input) -> Tensor
    doc: The inverse of `ndtr`.
    <<: *special
    domain: {input: [0.05, 0.95]}
    stands_for: scipy.special.ndtri
    kernel: {CPU: scipy.special.ndtri(input), CUDA: cupyx.scipy.special.ndtri(input)}
    reference: scipy.special.erfinv(2 * input - 1) * 2**0.5
