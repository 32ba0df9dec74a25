imports: [opgrad_runtime.kernels.pointwise.trigonometry as trigonometry]

templates:
  - &analytic {family: pointwise, dtype: float, complex: true, variants: [method, in_place, out]}
  - &real {family: pointwise, dtype: float, variants: [method, in_place, out]}

ops:
  - op: tan(Tensor input) -> Tensor
    doc: The tangent of an angle in radians.
    <<: *analytic
    domain: {input: [-1.2, 1.2]}
    sparse: values
    stands_for: [math.tan, numpy.tan]
    kernel: xp.tan(input)
    reference: np.sin(input) / np.cos(input)

  - op: asin(Tensor input) -> Tensor
    doc: The inverse sine.
    <<: *analytic
    aliases: [arcsin]
    domain: {input: [-0.9, 0.9]}
    sparse: values
    stands_for: [math.asin, numpy.arcsin]
    kernel: xp.arcsin(input)
    reference: np.arctan(input / np.sqrt(1 - input**2))

  - op: acos(Tensor input) -> Tensor
    doc: The inverse cosine.
    <<: *analytic
    aliases: [arccos]
    domain: {input: [-0.9, 0.9]}
    stands_for: [math.acos, numpy.arccos]
    kernel: xp.arccos(input)
    reference: np.pi / 2 - np.arcsin(input)

  - op: atan(Tensor input) -> Tensor
    doc: The inverse tangent.
    <<: *analytic
    aliases: [arctan]
    domain: {input: [-0.9, 0.9]}
    sparse: values
    stands_for: [math.atan, numpy.arctan]
    kernel: xp.arctan(input)
    reference: np.arcsin(input / np.sqrt(1 + input**2))

  - op: sinh(Tensor input) -> Tensor
    doc: The hyperbolic sine.
    <<: *analytic
    sparse: values
    stands_for: [math.sinh, numpy.sinh]
    kernel: xp.sinh(input)
    reference: (np.exp(input) - np.exp(-input)) / 2

  - op: cosh(Tensor input) -> Tensor
    doc: The hyperbolic cosine.
    <<: *analytic
    stands_for: [math.cosh, numpy.cosh]
    kernel: xp.cosh(input)
    reference: (np.exp(input) + np.exp(-input)) / 2

  - op: asinh(Tensor input) -> Tensor
    doc: The inverse hyperbolic sine.
    <<: *analytic
    aliases: [arcsinh]
    sparse: values
    stands_for: [math.asinh, numpy.arcsinh]
    kernel: xp.arcsinh(input)
    reference: np.log(input + np.sqrt(input**2 + 1))

  - op: acosh(Tensor input) -> Tensor
    doc: The inverse hyperbolic cosine.
    <<: *analytic
    aliases: [arccosh]
    domain: {input: [1.2, 5]}
    stands_for: [math.acosh, numpy.arccosh]
    kernel: xp.arccosh(input)
    reference: np.log(input + np.sqrt(input + 1) * np.sqrt(input - 1))

  - op: atanh(Tensor input) -> Tensor
    doc: The inverse hyperbolic tangent.
    <<: *analytic
    aliases: [arctanh]
    domain: {input: [-0.9, 0.9]}
    sparse: values
    stands_for: [math.atanh, numpy.arctanh]
    kernel: xp.arctanh(input)
    reference: np.log((1 + input) / (1 - input)) / 2

  - op: atan2(Tensor input, Tensor other) -> Tensor
    doc: The angle of the point whose y is `input` and whose x is `other`, between -pi and pi.
    numbers: none
    <<: *real
    aliases: [arctan2]
    stands_for: [math.atan2, numpy.arctan2]
    kernel: xp.arctan2(input, other)
    reference: np.angle(other + 1j * input)

  - op: hypot(Tensor input, Tensor other) -> Tensor
    doc: sqrt(input ** 2 + other ** 2), without overflow.
    numbers: none
    <<: *real
    stands_for: [math.hypot, numpy.hypot]
    kernel: xp.hypot(input, other)
    reference: np.sqrt(1.0 * input**2 + other**2)

  - op: deg2rad(Tensor input) -> Tensor
    doc: Angles in degrees, converted to radians.
    <<: *real
    stands_for: [math.radians, numpy.deg2rad, numpy.radians]
    composite: input * (pi / 180)
    reference: np.deg2rad(input)

  - op: rad2deg(Tensor input) -> Tensor
    doc: Angles in radians, converted to degrees.
    <<: *real
    stands_for: [math.degrees, numpy.rad2deg, numpy.degrees]
    composite: input * (180 / pi)
    reference: np.rad2deg(input)

  - op: sinc(Tensor input) -> Tensor
    doc: sin(pi * input) / (pi * input), and 1 at 0.
    <<: *analytic
    aliases: [special.sinc]
    stands_for: [numpy.sinc, scipy.special.sinc]
    composite: _sine_ratio(input * pi, 0)
    reference: np.sinc(input)

  - op: special.spherical_bessel_j0(Tensor input) -> Tensor
    doc: sin(input) / input, and 1 at 0.
    <<: *real
    variants: [out]
    composite: _sine_ratio(input, 0)
    reference: scipy.special.spherical_jn(0, abs(input))

  # The derivative of sin(x) / x of any order.
  - op: _sine_ratio(Tensor input, int order) -> Tensor
    family: pointwise
    complex: true
    kernel: trigonometry.derivative(xp, input, order)
