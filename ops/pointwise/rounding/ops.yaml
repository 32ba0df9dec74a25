# Rounding, division with a remainder, and arithmetic on whole numbers.
imports: [opgrad_runtime.kernels.pointwise.rounding as rounding]

templates:
  - &pointwise {family: pointwise, variants: [method, in_place, out]}
  - &numeric {family: pointwise, dtype: {refuse: bool}, variants: [method, in_place, out]}
  - &whole
    family: pointwise
    dtype: {inputs: integral, refuse: bool}
    variants: [method, in_place, out]
  - &divisions
    - t(3, 4, low=-9, high=9), t(4, low=1, high=3)
    - t(3, low=-9, high=9), t(2, 1, low=-3, high=-1)
    - t(5), 0.7

ops:
  - op: sign(Tensor input) -> Tensor
    doc: -1, 0 or 1, as each element is negative, zero or positive. NaN stays NaN.
    <<: *pointwise
    sparse: values
    stands_for: numpy.sign
    kernel: input if input.dtype == bool else xp.sign(input)
    reference: (input > 0) * 1 - (input < 0)

  - op: floor(Tensor input) -> Tensor
    doc: The largest whole number that is not above each element.
    <<: *numeric
    sparse: values
    stands_for: [math.floor, numpy.floor]
    kernel: xp.floor(input) if input.dtype.kind == "f" else input
    reference: input // 1

  - op: ceil(Tensor input) -> Tensor
    doc: The smallest whole number that is not below each element.
    <<: *numeric
    sparse: values
    stands_for: [math.ceil, numpy.ceil]
    kernel: xp.ceil(input) if input.dtype.kind == "f" else input
    reference: -(-input // 1)

  - op: trunc(Tensor input) -> Tensor
    doc: Each element rounded towards zero.
    <<: *numeric
    aliases: [fix]
    sparse: values
    stands_for: [math.trunc, numpy.trunc]
    kernel: xp.trunc(input) if input.dtype.kind == "f" else input
    reference: np.modf(input)[1]

  - op: round(Tensor input, *, int decimals=0) -> Tensor
    doc: Each element rounded to `decimals` places. Halves go to the even neighbour.
    <<: *numeric
    aliases: [special.round]
    sparse: values
    kernel: rounding.rounded(xp, input, decimals)
    samples: ["t(3, 4)", "t(5), decimals=1", "t(5, low=-90, high=90), decimals=-1"]
    reference: np.round(input, decimals)

  - op: frac(Tensor input) -> Tensor
    doc: The part of each element after the point, with the element's sign.
    <<: *pointwise
    dtype: inexact
    sparse: values
    kernel: input - xp.trunc(input)
    reference: np.modf(input)[0]

  - op: div(Tensor input, Tensor other, *, str? rounding_mode=None) -> Tensor
    doc: input / other, rounded towards zero by "trunc" and downwards by "floor".
    <<: *pointwise
    complex: true
    aliases: [divide]
    check:
      rounding_mode in (None, "trunc", "floor"):
        rounding_mode must be None, 'trunc' or 'floor', got {repr(rounding_mode)}
    composite: |
      if rounding_mode is None:
          return true_divide(input, other)
      return (floor_divide if rounding_mode == "floor" else _trunc_divide)(input, other)
    samples:
      - t(3, 4), t(4, low=1, high=3)
      - t(3, 4, low=-9, high=9).real, t(4, low=1, high=3).real, rounding_mode="trunc"
      - t(3, 4, low=-9, high=9).real, t(4, low=1, high=3).real, rounding_mode="floor"
    invalid: ['t(3), t(3), rounding_mode="up"', 'index(5, 3), 0, rounding_mode="trunc"']
    reference: >-
      {None: np.asarray, "trunc": np.trunc, "floor": np.floor}[rounding_mode](input / other)

  - op: _trunc_divide(Tensor input, Tensor other) -> Tensor
    raises: true
    family: pointwise
    dtype: {refuse: bool}
    sparse: sparse_divide(input, other, _trunc_divide)
    kernel: rounding.truncated(xp, input, other) if input.dtype.kind == "f" or input.size else input // other

  - op: floor_divide(Tensor input, Tensor other) -> Tensor
    doc: input / other, rounded down.
    raises: true
    <<: *numeric
    operators: [__floordiv__, __rfloordiv__, __ifloordiv__]
    sparse: sparse_divide(input, other, floor_divide)
    stands_for: numpy.floor_divide
    kernel: xp.floor_divide(input, other if input.dtype.kind == "f" or not input.size else rounding.divisor(xp, other))
    samples: *divisions
    invalid: ["index(5, 3), 0"]
    reference: np.floor(input / other)

  - op: remainder(Tensor input, Tensor other) -> Tensor
    doc: What floor division leaves over. It has the sign of `other`.
    raises: true
    numbers: not_all
    <<: *numeric
    operators: [__mod__, __rmod__, __imod__]
    stands_for: numpy.remainder
    kernel: xp.remainder(input, other if input.dtype.kind == "f" or not input.size else rounding.divisor(xp, other))
    samples: *divisions
    invalid: ["index(5, 3), 0"]
    reference: input - np.floor(input / other) * other

  - op: fmod(Tensor input, Tensor other) -> Tensor
    doc: What division rounded towards zero leaves over. It has the sign of `input`.
    raises: true
    numbers: last
    <<: *numeric
    stands_for: [math.fmod, numpy.fmod]
    kernel: xp.fmod(input, other if input.dtype.kind == "f" or not input.size else rounding.divisor(xp, other))
    samples: *divisions
    invalid: ["index(5, 3), 0"]
    reference: input - np.trunc(input / other) * other

  - op: gcd(Tensor input, Tensor other) -> Tensor
    doc: The greatest common divisor of two integers.
    numbers: none
    <<: *whole
    kernel: xp.gcd(input, other)
    samples: ["index(60, 3, 4) - 30, index(60, 4)"]
    reference: np.vectorize(math.gcd)(input, other)

  - op: lcm(Tensor input, Tensor other) -> Tensor
    doc: The least common multiple of two integers.
    numbers: none
    <<: *whole
    kernel: xp.lcm(input, other)
    samples: ["index(20, 3, 4) - 10, index(10, 4)"]
    reference: np.vectorize(math.lcm)(input, other)

  - op: bitwise_left_shift(Tensor input, Tensor other) -> Tensor
    doc: The bits of each integer, moved `other` places to the left.
    numbers: not_all
    <<: *whole
    operators: [__lshift__, __rlshift__, __ilshift__]
    kernel: xp.left_shift(input, other)
    samples: ["index(20, 3, 4) - 10, index(4, 4)"]
    reference: input * 2**other

  - op: bitwise_right_shift(Tensor input, Tensor other) -> Tensor
    doc: The bits of each integer, moved `other` places to the right. The sign is kept.
    numbers: not_all
    <<: *whole
    operators: [__rshift__, __rrshift__, __irshift__]
    kernel: xp.right_shift(input, other)
    samples: ["index(200, 3, 4) - 100, index(4, 4)"]
    reference: input // 2**other
