# The parts of floating-point numbers, and their special values.
imports: [opgrad_runtime.kernels.pointwise.floats as floats]

templates:
  - &test {family: pointwise, dtype: bool, variants: [method, out]}
  - &variants {variants: [method, in_place, out]}

ops:
  - op: signbit(Tensor input) -> Tensor
    doc: Whether each element has a minus sign, as -0.0 has.
    <<: *test
    sparse: values
    kernel: xp.signbit(input)
    reference: np.copysign(1, input) < 0

  - op: isposinf(Tensor input) -> Tensor
    doc: Whether each element is inf.
    <<: *test
    sparse: values
    stands_for: numpy.isposinf
    kernel: input == math.inf
    reference: np.isposinf(input)

  - op: isneginf(Tensor input) -> Tensor
    doc: Whether each element is -inf.
    <<: *test
    sparse: values
    stands_for: numpy.isneginf
    kernel: input == -math.inf
    reference: np.isneginf(input)

  - op: >-
      isclose(Tensor input, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False)
      -> Tensor
    doc: Whether abs(input - other) <= atol + rtol * abs(other). Only itself is close to an infinity.
    numbers: none
    family: pointwise
    dtype: {inputs: same, result: bool}
    complex: true
    variants: [method]
    check:
      rtol >= 0 and atol >= 0: tolerances must not be negative, got rtol={rtol} and atol={atol}
    kernel: xp.isclose(input, other, rtol, atol, equal_nan)
    samples: ["t(3, 4), t(4)", "t(3, 4), t(4), rtol=0.5, atol=0.5"]
    invalid: ["t(3), t(3), rtol=-1.0"]
    reference: abs(1.0 * input - other) <= atol + rtol * abs(other)

  - op: copysign(Tensor input, Tensor other) -> Tensor
    doc: The magnitude of `input` with the sign of `other`.
    numbers: last
    family: pointwise
    dtype: float
    <<: *variants
    stands_for: [math.copysign, numpy.copysign]
    kernel: xp.copysign(input, other)
    reference: np.where(other < 0, -1.0, 1.0) * abs(input)

  - op: nextafter(Tensor input, Tensor other) -> Tensor
    doc: The floating-point number next to `input`, in the direction of `other`.
    numbers: none
    family: pointwise
    dtype: float
    <<: *variants
    stands_for: [math.nextafter, numpy.nextafter]
    kernel: xp.nextafter(input, other)

  - op: ldexp(Tensor input, Tensor other) -> Tensor
    doc: input * 2 ** other, exact for an integer `other`.
    <<: *variants
    composite: |
      if input.is_complex() or other.is_floating_point() or other.is_complex():
          return input * exp2(other + zeros_like(real(input)))
      return _ldexp(input, other.long())
    samples: ["t(3, 4), t(4)", "t(3, 4), index(7, 4) - 3"]
    reference: input * 2.0**other

  - op: _ldexp(Tensor input, Tensor exponent) -> Tensor
    family: pointwise
    dtype: {inputs: float, exponent: index}
    kernel: xp.ldexp(input, exponent)
    large: floats.times_power_of_two(input, exponent)

  - op: frexp(Tensor input) -> (Tensor mantissa, Tensor exponent)
    doc: Each element as mantissa * 2 ** exponent, with a mantissa of magnitude in [0.5, 1), or 0.
    family: pointwise
    dtype: {inputs: inexact, exponent: int32}
    variants: [method, out]
    kernel: xp.frexp(input)

  - op: nan_to_num(Tensor input, float? nan=0.0, float? posinf=None, float? neginf=None) -> Tensor
    doc: The input with NaN and the infinities replaced, the latter by default by the dtype's limits.
    family: pointwise
    complex: true
    <<: *variants
    stands_for: numpy.nan_to_num
    composite: |
      if input.is_complex():
          return view_as_complex(_finite(view_as_real(input), nan or 0.0, posinf, neginf).contiguous())
      return _finite(input, nan or 0.0, posinf, neginf)
    samples: ["t(3, 4)", "t(3).masked_fill(mask(3), float('inf')), posinf=2.0"]
    reference: np.nan_to_num(input, nan=nan, posinf=posinf, neginf=neginf)

  - op: _finite(Tensor input, float nan, float? posinf, float? neginf) -> Tensor
    family: pointwise
    large: floats.finite(input, nan, posinf, neginf)
    kernel: xp.nan_to_num(input, True, nan, posinf, neginf)
