templates:
  - &analytic {family: pointwise, dtype: float, complex: true, variants: [method, in_place, out]}

ops:
  - op: exp(Tensor input) -> Tensor
    doc: e to the power of each element.
    <<: *analytic
    stands_for: [math.exp, numpy.exp]
    kernel: xp.exp(input)
    reference: np.e**input

  - op: log(Tensor input) -> Tensor
    doc: The natural logarithm.
    <<: *analytic
    domain: {input: [0.1, 5]}
    stands_for: [math.log, numpy.log]
    kernel: xp.log(input)
    reference: scipy.special.xlogy(1, input)

  - op: sqrt(Tensor input) -> Tensor
    doc: The square root.
    <<: *analytic
    domain: {input: [0.1, 5]}
    sparse: values
    stands_for: [math.sqrt, numpy.sqrt]
    kernel: xp.sqrt(input)
    reference: input**0.5

  - op: sin(Tensor input) -> Tensor
    doc: The sine of an angle in radians.
    <<: *analytic
    sparse: values
    stands_for: [math.sin, numpy.sin]
    kernel: xp.sin(input)
    reference: (np.exp(1j * input) - np.exp(-1j * input)) / 2j

  - op: cos(Tensor input) -> Tensor
    doc: The cosine of an angle in radians.
    <<: *analytic
    stands_for: [math.cos, numpy.cos]
    kernel: xp.cos(input)
    reference: (np.exp(1j * input) + np.exp(-1j * input)) / 2

  - op: tanh(Tensor input) -> Tensor
    doc: The hyperbolic tangent.
    module: Tanh
    <<: *analytic
    sparse: values
    stands_for: [math.tanh, numpy.tanh]
    kernel: xp.tanh(input)
    reference: np.sinh(input) / np.cosh(input)

  - op: sigmoid(Tensor input) -> Tensor
    doc: The logistic function, 1 / (1 + exp(-input)).
    module: Sigmoid
    <<: *analytic
    kernel: 1 / (1 + xp.exp(-input))
    reference: (1 + np.tanh(input / 2)) / 2
