imports: [opgrad_runtime.tensor.promotion as promotion]

templates:
  - &pointwise {family: pointwise, complex: true}
  - &variants {variants: [method, in_place, out]}

helpers:
  # Whether `alpha` needs no check and no cast, so that one fused loop can do the whole sum.
  scales_simply(input, other, alpha): >-
    type(alpha) in (int, float) and getattr(input, "dtype", None) in (float32, float64)
    and getattr(other, "dtype", None) is input.dtype

ops:
  - op: _add(Tensor input, Tensor other) -> Tensor
    <<: *pointwise
    wraps: true
    role: add
    variants: [in_place]
    operators: [__add__, __radd__, __iadd__]
    sparse: sparse_add(input, other)
    kernel: xp.add(input, other)
    reference: input + other

  - op: _add_scaled(Tensor input, Tensor other, Scalar alpha) -> Tensor
    <<: *pointwise
    variants: [in_place]
    composite: _add(input, other * alpha)

  - op: add(Tensor input, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: input + alpha * other.
    <<: [*pointwise, *variants]
    wraps: true
    check: &alpha_fits
      isinstance(alpha, int) or input.is_complex() or input.is_floating_point() and not isinstance(alpha, builtins.complex):
        an alpha of {alpha} does not fit {input.dtype}
    composite: |
      if alpha == 1:
          return _add(input, other)
      if scales_simply(input, other, alpha):
          return _add_scaled(input, other, alpha)
      return _add(input, other * full((), alpha, dtype=other.dtype))
    in_place: >-
      _add_(input, other) if type(alpha) is int and alpha == 1 else
      _add_scaled_(input, other, alpha) if scales_simply(input, other, alpha) else
      add(input, other, alpha=alpha)
    samples: ["t(3, 4), t(4), alpha=3"]
    invalid: ["t(3), t(4)", "index(5, 3), index(5, 3), alpha=0.5"]
    reference: input + alpha * other

  - op: _sub(Tensor input, Tensor other) -> Tensor
    <<: *pointwise
    wraps: true
    dtype: {refuse: bool}
    variants: [in_place]
    operators: [__sub__, __rsub__, __isub__]
    sparse: sparse_add(input, -other)
    kernel: xp.subtract(input, other)
    reference: input - other

  - op: sub(Tensor input, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: input - alpha * other.
    <<: [*pointwise, *variants]
    wraps: true
    aliases: [subtract]
    check: *alpha_fits
    composite: _sub(input, other if alpha == 1 else other * alpha)
    in_place: >-
      _sub_(input, other) if type(alpha) is int and alpha == 1 else
      _add_scaled_(input, other, -alpha) if scales_simply(input, other, alpha) else
      sub(input, other, alpha=alpha)
    samples: ["t(3, 4), t(4), alpha=3"]
    invalid: ["t(3), t(4)", "mask(3), mask(3)"]
    reference: input - alpha * other

  - op: mul(Tensor input, Tensor other) -> Tensor
    doc: input * other.
    <<: [*pointwise, *variants]
    wraps: true
    aliases: [multiply]
    operators: [__mul__, __rmul__, __imul__]
    sparse: sparse_mul(input, other)
    kernel: xp.multiply(input, other)
    invalid: ["t(3), t(4)"]
    reference: input * other

  - op: true_divide(Tensor input, Tensor other) -> Tensor
    doc: input / other, in floating point even for integers.
    <<: [*pointwise, *variants]
    dtype: float
    operators: [__truediv__, __rtruediv__, __rdiv__, __itruediv__]
    sparse: sparse_divide(input, other, true_divide)
    kernel: xp.divide(input, other)
    invalid: ["t(3), t(4)"]
    reference: input / other

  - op: neg(Tensor input) -> Tensor
    doc: The negative of each element.
    <<: [*pointwise, *variants]
    dtype: {refuse: bool}
    aliases: [negative]
    operators: [__neg__]
    sparse: values
    kernel: xp.negative(input)
    invalid: ["mask(3)"]
    reference: 0 - input

  - op: pow(Tensor input, Tensor exponent) -> Tensor
    doc: input ** exponent. Either may be a number.
    numbers: not_all
    complex: true
    family: pointwise
    <<: *variants
    operators: [__pow__, __rpow__, __ipow__]
    composite: |
      number = promotion.number_in(exponent)
      return _pow(input, exponent) if number is None else _pow_by_number(input, number)
    samples:
      - t(3, 4, low=-2, high=2), 3
      - t(3), 2
      - t(3), 0
      - t(3), -1.5
      - 2.5, t(3)
      - tensor([0.0, -1.0]), 2
    invalid: ["index(5, 3), -1"]
    reference: np.float_power(input, exponent) if input.dtype.kind in 'fc' else input**exponent
    domain: {input: [0.2, 3]}

  - op: _pow(Tensor input, Tensor exponent) -> Tensor
    <<: *pointwise
    dtype: {refuse: bool}
    stands_for: [math.pow, numpy.power, numpy.float_power]
    kernel: |
      if input.dtype.kind != "i":
          return input**exponent
      # Whole powers below zero round towards zero, which leaves only the bases 1 and -1.
      return xp.where((exponent < 0) & (abs(input) != 1), 0, input ** abs(exponent))

  - op: _pow_by_number(Tensor input, Scalar exponent) -> Tensor
    <<: *pointwise
    check:
      exponent.real >= 0 or input.is_floating_point() or input.is_complex(): integers have no negative powers
    sparse: |
      if not exponent.real > 0:
          raise RuntimeError(f"the power {exponent} does not keep a sparse tensor's zeros")
      return with_values(input, lambda values: values**exponent)
    kernel: input * input if exponent == 2 and input.dtype.kind == "f" else input**exponent
    on_arrays: kernel

  - op: abs(Tensor input) -> Tensor
    doc: The magnitude of each element.
    <<: [*pointwise, *variants]
    dtype: {result: real, refuse: bool}
    aliases: [absolute]
    operators: [__abs__]
    sparse: values
    stands_for: [math.fabs, numpy.absolute, numpy.fabs]
    kernel: xp.absolute(input)
    samples: ["tensor([0.0, -1.0, 2.0])"]
    invalid: ["mask(3)"]
    reference: np.hypot(input.real, input.imag)

  - op: sgn(Tensor input) -> Tensor
    doc: Each element divided by its magnitude, and 0 at 0.
    <<: [*pointwise, *variants]
    sparse: values
    kernel: input if input.dtype == bool else xp.sign(input)
    on_arrays: xp.sign(input)
    reference: input / np.where(input == 0, 1, abs(input))

  - op: _conjugate(Tensor input) -> Tensor
    <<: *pointwise
    role: conjugate
    sparse: values
    kernel: xp.conjugate(input)

  - op: conj(Tensor input) -> Tensor
    doc: The complex conjugate, as a copy. A real tensor is returned as it is.
    variants: [method]
    composite: |
      if not input.is_complex():
          return input
      return _conjugate(input)
    on_arrays: input.conjugate()
    samples: ["t(3, 4)", "t()"]
    reference: input.real - 1j * input.imag

  - op: conj_physical(Tensor input) -> Tensor
    doc: The same as `conj`.
    <<: *variants
    composite: conj(input)
    samples: ["t(3, 4)"]
    reference: input.real - 1j * input.imag

  - op: maximum(Tensor input, Tensor other) -> Tensor
    doc: The larger of two elements, or NaN if either is.
    numbers: none
    family: pointwise
    variants: [method, out]
    stands_for: numpy.maximum
    kernel: xp.maximum(input, other)
    samples: ["tensor([1.0, 2.0]), tensor([1.0, 3.0])"]
    invalid: ["t(3), t(4)"]
    reference: np.where(input > other, input, other)

  - op: minimum(Tensor input, Tensor other) -> Tensor
    doc: The smaller of two elements, or NaN if either is.
    numbers: none
    family: pointwise
    variants: [method, out]
    stands_for: numpy.minimum
    kernel: xp.minimum(input, other)
    samples: ["tensor([1.0, 2.0]), tensor([1.0, 3.0])"]
    invalid: ["t(3), t(4)"]
    reference: np.where(input < other, input, other)

  - op: clamp(Tensor input, Tensor? min=None, Tensor? max=None) -> Tensor
    doc: Each element moved into [min, max]. Where min exceeds max, the result is max.
    family: pointwise
    <<: *variants
    aliases: [clip]
    check:
      min is not None or max is not None: give `min`, `max` or both
    kernel: |
      raised = input if min is None else xp.maximum(input, min)
      return raised if max is None else xp.minimum(raised, max)
    samples: ["t(3, 4), -1, 1", "t(3, 4), t(4)", "t(3, 4), max=t(3, 1)", "t(5), 1, -1"]
    invalid: ["t(3)"]
    reference: np.clip(input, min, max)
