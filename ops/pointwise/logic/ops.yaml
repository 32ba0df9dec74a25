templates:
  - &comparison {family: pointwise, dtype: bool, variants: [method, in_place, out]}
  - &logical {family: pointwise, dtype: bool, complex: true, variants: [method, in_place, out]}
  - &bitwise {family: pointwise, dtype: integral, wraps: true, variants: [method, in_place, out]}
  - &test {family: pointwise, dtype: bool, complex: true, variants: [method]}

ops:
  - op: eq(Tensor input, Tensor other) -> Tensor
    doc: Whether input == other, element by element.
    numbers: last
    <<: *logical
    operators: [__eq__]
    kernel: xp.equal(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input == other

  - op: ne(Tensor input, Tensor other) -> Tensor
    doc: Whether input != other, element by element.
    numbers: last
    <<: *logical
    aliases: [not_equal]
    operators: [__ne__]
    kernel: xp.not_equal(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input != other

  - op: lt(Tensor input, Tensor other) -> Tensor
    doc: Whether input < other, element by element.
    numbers: last
    <<: *comparison
    aliases: [less]
    operators: [__lt__]
    kernel: xp.less(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input < other

  - op: le(Tensor input, Tensor other) -> Tensor
    doc: Whether input <= other, element by element.
    numbers: last
    <<: *comparison
    aliases: [less_equal]
    operators: [__le__]
    kernel: xp.less_equal(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input <= other

  - op: gt(Tensor input, Tensor other) -> Tensor
    doc: Whether input > other, element by element.
    numbers: last
    <<: *comparison
    aliases: [greater]
    operators: [__gt__]
    kernel: xp.greater(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input > other

  - op: ge(Tensor input, Tensor other) -> Tensor
    doc: Whether input >= other, element by element.
    numbers: last
    <<: *comparison
    aliases: [greater_equal]
    operators: [__ge__]
    kernel: xp.greater_equal(input, other)
    samples: ["tensor([1.0, 2.0, 3.0]), tensor([2.0, 2.0, 2.0])"]
    invalid: ["t(3), t(4)"]
    reference: input >= other

  - op: logical_and(Tensor input, Tensor other) -> Tensor
    doc: Whether both elements are nonzero.
    numbers: none
    <<: *logical
    kernel: xp.logical_and(input, other)
    samples: ["tensor([0.0, 0.0, 1.5, 2.0]), tensor([0.0, -1.0, 0.0, 2.0])"]
    reference: (input != 0) & (other != 0)

  - op: logical_or(Tensor input, Tensor other) -> Tensor
    doc: Whether either element is nonzero.
    numbers: none
    <<: *logical
    kernel: xp.logical_or(input, other)
    samples: ["tensor([0.0, 0.0, 1.5, 2.0]), tensor([0.0, -1.0, 0.0, 2.0])"]
    reference: (input != 0) | (other != 0)

  - op: logical_xor(Tensor input, Tensor other) -> Tensor
    doc: Whether exactly one of two elements is nonzero.
    numbers: none
    <<: *logical
    kernel: xp.logical_xor(input, other)
    samples: ["tensor([0.0, 0.0, 1.5, 2.0]), tensor([0.0, -1.0, 0.0, 2.0])"]
    reference: (input != 0) ^ (other != 0)

  - op: logical_not(Tensor input) -> Tensor
    doc: Whether each element is zero.
    <<: *logical
    kernel: xp.logical_not(input)
    samples: ["tensor([0.0, 1.5])"]
    reference: input == 0

  - op: bitwise_and(Tensor input, Tensor other) -> Tensor
    doc: The bits that are set in both of two integers or booleans.
    numbers: not_all
    <<: *bitwise
    operators: [__and__, __rand__, __iand__]
    lowering: pointwise.bitwise_and
    kernel: xp.bitwise_and(input, other)
    invalid: ["t(3, dtype=float32), t(3)"]
    reference: input & other

  - op: bitwise_or(Tensor input, Tensor other) -> Tensor
    doc: The bits that are set in either of two integers or booleans.
    numbers: not_all
    <<: *bitwise
    operators: [__or__, __ror__, __ior__]
    lowering: pointwise.bitwise_or
    kernel: xp.bitwise_or(input, other)
    invalid: ["t(3, dtype=float32), t(3)"]
    reference: input | other

  - op: bitwise_xor(Tensor input, Tensor other) -> Tensor
    doc: The bits that are set in exactly one of two integers or booleans.
    numbers: not_all
    <<: *bitwise
    operators: [__xor__, __rxor__, __ixor__]
    lowering: pointwise.bitwise_xor
    kernel: xp.bitwise_xor(input, other)
    invalid: ["t(3, dtype=float32), t(3)"]
    reference: input ^ other

  - op: bitwise_not(Tensor input) -> Tensor
    doc: Each integer or boolean with its bits flipped.
    <<: *bitwise
    operators: [__invert__]
    lowering: pointwise.bitwise_not
    kernel: xp.invert(input)
    invalid: ["t(3, dtype=float32)"]
    reference: ~input

  - op: isnan(Tensor input) -> Tensor
    doc: Whether each element is NaN.
    <<: *test
    sparse: values
    kernel: xp.isnan(input)
    samples: ["tensor([1.0, inf, -inf, nan])"]
    reference: input != input

  - op: isinf(Tensor input) -> Tensor
    doc: Whether each element is infinite.
    <<: *test
    sparse: values
    kernel: xp.isinf(input)
    samples: ["tensor([1.0, inf, -inf, nan])"]
    reference: abs(input) == inf

  - op: isfinite(Tensor input) -> Tensor
    doc: Whether each element is neither infinite nor NaN.
    <<: *test
    kernel: xp.isfinite(input)
    samples: ["tensor([1.0, inf, -inf, nan])"]
    reference: abs(input) < inf

  - op: where(Tensor condition, Tensor input, Tensor other) -> Tensor
    doc: The element of `input` where `condition` holds, and of `other` elsewhere.
    family: pointwise
    dtype: {condition: bool}
    complex: true
    variants: [out]
    kernel: xp.where(condition, input, other)
    samples: ["mask(3, 4), 1, t(4)"]
    invalid: ["t(3), t(3), t(3)", "mask(3), t(4), t(3)"]
    reference: condition * input + ~condition * other

  - op: where.positions(Tensor condition) -> Tensor[]
    doc: The positions of the nonzero elements, as one vector per dimension.
    composite: nonzero(condition, as_tuple=True)
    samples: ["mask(3, 4)"]
    reference: np.nonzero(condition)

  - op: Tensor.where(Tensor input, Tensor condition, Any other) -> Tensor
    doc: The tensor's own element where `condition` holds, and that of `other` elsewhere.
    composite: where(condition, input, other)
    samples: ["t(3, 4), mask(4), t(3, 1)", "t(3), mask(3), 2"]
    reference: np.where(condition, input, other)

  - op: masked_fill(Tensor input, Tensor mask, Tensor value) -> Tensor
    doc: The input with `value`, a number or a 0-d tensor, where `mask` holds.
    dtype: {mask: bool, value: follow}
    complex: true
    variants: [method, in_place]
    check:
      value.ndim == 0: the value must be a number or 0-d, got shape {value.shape}
    composite: where(mask, value, input)
    on_arrays: xp.where(mask, value, input)
    samples: ["t(3, 4), mask(4), t()", "t(3, 4), mask(3, 4), 2", "t(), mask(), 1"]
    invalid: ["t(3), mask(3), t(3)", "t(3), t(3), 1"]
    reference: np.where(mask, value, input)
