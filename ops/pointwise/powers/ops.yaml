# Powers, exponentials and logarithms beyond the elementary ones.
templates:
  - &analytic {family: pointwise, dtype: float, complex: true, variants: [method, in_place, out]}
  - &real {family: pointwise, dtype: float}

helpers:
  # Equal infinities count as a tie.
  log_odds(first, second): where((first == second) & isinf(first), 0, first - second)

ops:
  - op: reciprocal(Tensor input) -> Tensor
    doc: 1 / input.
    <<: *analytic
    domain: {input: [0.2, 5]}
    stands_for: numpy.reciprocal
    kernel: xp.reciprocal(input)
    reference: 1 / input

  - op: square(Tensor input) -> Tensor
    doc: input * input.
    <<: *analytic
    dtype: promote
    stands_for: numpy.square
    composite: _pow_by_number(input.long() if input.dtype is bool_ else input, 2)
    on_arrays: input * input
    reference: input * input

  - op: rsqrt(Tensor input) -> Tensor
    doc: 1 / sqrt(input).
    <<: *analytic
    domain: {input: [0.2, 5]}
    kernel: 1 / xp.sqrt(input)
    reference: input ** -0.5

  - op: _cbrt(Tensor input) -> Tensor
    <<: *real
    domain: {input: [0.2, 5]}
    stands_for: [math.cbrt, numpy.cbrt, scipy.special.cbrt]
    kernel: xp.cbrt(input)
    reference: input ** (1 / 3)

  - op: float_power(Tensor input, Tensor exponent) -> Tensor
    doc: input ** exponent, computed in double precision.
    variants: [method, in_place, out]
    composite: |
      wide = complex128 if input.is_complex() or exponent.is_complex() else float64
      return pow(input.to(wide), exponent.to(wide))
    samples: ["t(3, 4, low=0.2, high=3), t(4)"]
    reference: np.float_power(input, exponent)

  - op: float_power.number(Tensor input, Scalar exponent) -> Tensor
    doc: Each element to the power of a number, computed in double precision.
    variants: [method, in_place, out]
    composite: pow(input.to(complex128 if input.is_complex() else float64), exponent)
    samples: ["t(3, 4, low=0.2, high=3), 0.1"]
    reference: np.float_power(input, exponent)

  - op: float_power.of_number(Scalar input, Tensor exponent) -> Tensor
    doc: A number to the power of each element, computed in double precision.
    variants: [out]
    composite: pow(input, exponent.to(complex128 if exponent.is_complex() else float64))
    samples: ["1.1, t(3, 4)"]
    reference: np.float_power(input, exponent)

  - op: exp2(Tensor input) -> Tensor
    doc: 2 to the power of each element.
    <<: *analytic
    aliases: [special.exp2]
    stands_for: [math.exp2, numpy.exp2, scipy.special.exp2]
    kernel: xp.exp2(input)
    reference: 2.0 ** input

  - op: expm1(Tensor input) -> Tensor
    doc: exp(input) - 1, accurate near zero.
    <<: *analytic
    aliases: [special.expm1]
    sparse: values
    stands_for: [math.expm1, numpy.expm1, scipy.special.expm1]
    kernel: xp.expm1(input)
    reference: np.exp(input) - 1

  - op: log2(Tensor input) -> Tensor
    doc: The logarithm to base 2.
    <<: *analytic
    domain: {input: [0.1, 5]}
    stands_for: [math.log2, numpy.log2]
    kernel: xp.log2(input)
    reference: np.log(input) / np.log(2)

  - op: log10(Tensor input) -> Tensor
    doc: The logarithm to base 10.
    <<: *analytic
    domain: {input: [0.1, 5]}
    stands_for: [math.log10, numpy.log10]
    kernel: xp.log10(input)
    reference: np.log(input) / np.log(10)

  - op: log1p(Tensor input) -> Tensor
    doc: log(1 + input), accurate near zero.
    <<: *analytic
    aliases: [special.log1p]
    domain: {input: [-0.8, 5]}
    sparse: values
    stands_for: [math.log1p, numpy.log1p, scipy.special.log1p]
    kernel: xp.log1p(input)
    reference: np.log(1 + input)

  - op: special.expit(Tensor input) -> Tensor
    doc: >-
      The logistic function. Unlike those of `sigmoid`, its derivatives stay accurate where the
      result rounds to 1, at the cost of another exponential.
    <<: *analytic
    variants: [out]
    stands_for: scipy.special.expit
    kernel: 1 / (1 + xp.exp(-input))
    reference: (1 + np.tanh(input / 2)) / 2

  - op: logit(Tensor input, float? eps=None) -> Tensor
    doc: log(input / (1 - input)), after moving the input into [eps, 1 - eps] if `eps` is given.
    <<: *real
    variants: [method, in_place, out]
    aliases: [special.logit]
    domain: {input: [0.05, 0.95]}
    stands_for: scipy.special.logit
    composite: |
      if eps is None or eps < 0:
          return _logit(input)
      return _logit(where(input < eps, eps, clamp_max(input, 1 - eps)))
    samples: ["t(3, 4)", "t(3, 4), eps=0.3"]
    reference: scipy.special.logit(np.where(input < (eps or 0), eps or 0, np.fmin(input, 1 - (eps or 0))))

  - op: _logit(Tensor input) -> Tensor
    <<: *real
    kernel: xp.where(input < 0.25, xp.log(input / (1 - input)), xp.log1p((2 * input - 1) / (1 - input)))

  - op: logaddexp(Tensor input, Tensor other) -> Tensor
    doc: log(exp(input) + exp(other)), without overflow.
    numbers: none
    <<: *analytic
    variants: [method, out]
    stands_for: numpy.logaddexp
    composite: |
      if not input.is_complex():
          return _logaddexp(input, other)
      first_leads = real(input) >= real(other)
      larger, smaller = where(first_leads, input, other), where(first_leads, other, input)
      return larger + log1p(exp(log_odds(smaller, larger)))
    on_arrays: xp.logaddexp(input, other)
    samples: ["t(3, 4, low=-1, high=1), t(4, low=-1, high=1)"]
    reference: np.log(np.exp(input) + np.exp(other))

  - op: _logaddexp(Tensor input, Tensor other) -> Tensor
    <<: *real
    kernel: >-
      xp.maximum(input, other)
      + xp.log1p(xp.exp(-xp.absolute(xp.where(input == other, 0, input - other))))

  - op: logaddexp2(Tensor input, Tensor other) -> Tensor
    doc: log2(2 ** input + 2 ** other), without overflow.
    numbers: none
    <<: *real
    variants: [method, out]
    stands_for: numpy.logaddexp2
    kernel: xp.logaddexp2(input, other)
    reference: np.log2(2.0**input + 2.0**other)

  - op: xlogy(Tensor input, Tensor other) -> Tensor
    doc: input * log(other), and 0 where `input` is 0 unless `other` is NaN.
    numbers: not_all
    <<: *real
    variants: [method, in_place, out]
    aliases: [special.xlogy]
    domain: {other: [0.1, 5]}
    stands_for: scipy.special.xlogy
    kernel: xp.where((input == 0) & (other == other), 0, input * xp.log(other))
    reference: scipy.special.xlogy(input, other)

  - op: special.xlog1py(Tensor input, Tensor other) -> Tensor
    doc: input * log1p(other), and 0 where `input` is 0 unless `other` is NaN.
    numbers: not_all
    <<: *real
    variants: [out]
    domain: {other: [-0.8, 5]}
    stands_for: scipy.special.xlog1py
    kernel: xp.where((input == 0) & (other == other), 0, input * xp.log1p(other))
    reference: scipy.special.xlog1py(input, other)

  - op: special.entr(Tensor input) -> Tensor
    doc: -input * log(input), which is 0 at 0 and -inf below it.
    <<: *real
    variants: [out]
    domain: {input: [0.1, 5]}
    stands_for: scipy.special.entr
    kernel: xp.where(input <= 0, xp.where(input == 0, input, -math.inf), -input * xp.log(input))
    reference: scipy.special.entr(input)
