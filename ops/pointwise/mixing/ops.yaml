# Sums, blends and choices between several tensors.
templates:
  - &ordered {family: pointwise, variants: [method, in_place, out]}
  - &algebraic {family: pointwise, complex: true, variants: [method, in_place, out]}

ops:
  - op: positive(Tensor input) -> Tensor
    doc: The tensor itself.
    dtype: {inputs: keep, refuse: bool}
    complex: true
    variants: [method]
    operators: [__pos__]
    composite: input
    samples: ["t(3)"]
    invalid: ["mask(3)"]
    reference: input

  - op: rsub(Tensor input, Tensor other, Scalar alpha=1) -> Tensor
    doc: other - alpha * input.
    numbers: last
    family: pointwise
    complex: true
    wraps: true
    composite: sub(other, input, alpha=alpha)
    samples: ["t(3, 4), t(4)", "t(3), 1, alpha=2"]
    reference: other - alpha * input

  - op: addcmul(Tensor input, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: input + value * tensor1 * tensor2.
    <<: *algebraic
    dtype: {refuse: bool}
    composite: |
      factor = value if input.dtype.is_floating_point or input.dtype.is_complex else int(value)
      return input + (tensor1 if factor == 1 else tensor1 * factor) * tensor2
    samples: ["t(3, 4), t(4), t(3, 1)", "t(3), t(3), t(3), value=2"]
    reference: input + value * tensor1 * tensor2

  - op: addcdiv(Tensor input, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: input + value * tensor1 / tensor2.
    <<: *algebraic
    domain: {tensor2: [1, 3]}
    check:
      input.is_floating_point() or input.is_complex(): integers would lose the quotient's fraction
    composite: input + (tensor1 if value == 1 else tensor1 * value) / tensor2
    samples: ["t(3, 4), t(4), t(3, 1, low=1, high=3)", "t(3), t(3), t(3, low=1, high=3), value=2"]
    reference: input + value * tensor1 / tensor2

  - op: lerp(Tensor input, Tensor end, Tensor weight) -> Tensor
    doc: input + weight * (end - input), exact at the weights 0 and 1.
    <<: *algebraic
    dtype: {refuse: [bool, uint8, int8, int16, int32, int64]}
    kernel: >-
      xp.where(xp.absolute(weight) < 0.5, input, end)
      + xp.where(xp.absolute(weight) < 0.5, weight, weight - 1) * (end - input)
    samples: ["t(3, 4), t(4), t(3, 1)", "t(3), t(3), 0.25", "t(3), t(3), 0.75"]
    reference: (1 - weight) * input + weight * end

  - op: clamp_min(Tensor input, Tensor min) -> Tensor
    doc: Each element raised to `min` if it is below.
    numbers: last
    <<: *ordered
    kernel: xp.maximum(input, min)
    reference: np.where(input < min, min, input)

  - op: clamp_max(Tensor input, Tensor max) -> Tensor
    doc: Each element lowered to `max` if it is above.
    numbers: last
    <<: *ordered
    kernel: xp.minimum(input, max)
    reference: np.where(input > max, max, input)

  - op: fmax(Tensor input, Tensor other) -> Tensor
    doc: The larger of two elements, ignoring one that is NaN.
    numbers: none
    family: pointwise
    variants: [method, out]
    stands_for: numpy.fmax
    kernel: xp.fmax(input, other)
    reference: np.nanmax(np.broadcast_arrays(input, other), axis=0)

  - op: fmin(Tensor input, Tensor other) -> Tensor
    doc: The smaller of two elements, ignoring one that is NaN.
    numbers: none
    family: pointwise
    variants: [method, out]
    stands_for: numpy.fmin
    kernel: xp.fmin(input, other)
    reference: np.nanmin(np.broadcast_arrays(input, other), axis=0)

  - op: heaviside(Tensor input, Tensor values) -> Tensor
    doc: 0 below zero, 1 above it, and `values` at zero.
    numbers: none
    <<: *ordered
    dtype: same
    kernel: xp.where(input == 0, values, input > 0)
    samples: ["t(3, 4), t(4)", "t(3) * 0, t(3)"]
    reference: np.heaviside(input, values)

  # NumPy's step, which unlike `heaviside` hands NaN on.
  - op: _heaviside_or_nan(Tensor input, Tensor values) -> Tensor
    family: pointwise
    dtype: float
    stands_for: numpy.heaviside
    composite: where(isnan(input), nan, heaviside(input, values))
    reference: np.heaviside(input, values)
