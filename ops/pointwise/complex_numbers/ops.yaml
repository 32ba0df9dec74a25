ops:
  - op: complex(Tensor real, Tensor imag) -> Tensor
    doc: The complex numbers with these real and imaginary parts.
    numbers: none
    family: pointwise
    dtype: {inputs: inexact, refuse: float16, result: complex}
    variants: [out]
    # real + 1j * imag would turn an infinite part into NaN.
    kernel: |
      joined = xp.empty(xp.broadcast(real, imag).shape, xp.result_type(real.dtype, "complex64"))
      joined.real, joined.imag = real, imag
      return joined
    on_arrays: real + 1j * imag
    invalid: ["t(3, dtype=float32), t(3, dtype=float64)", "index(3, 2), index(3, 2)"]
    reference: real + 1j * imag

  - op: polar(Tensor abs, Tensor angle) -> Tensor
    doc: The complex numbers with these magnitudes and angles.
    numbers: none
    family: pointwise
    dtype: {inputs: inexact, refuse: float16}
    variants: [out]
    domain: {abs: [0.1, 3]}
    composite: complex(abs * cos(angle), abs * sin(angle))
    reference: abs * np.exp(1j * angle)

  - op: angle(Tensor input) -> Tensor
    doc: The angle of each element from the positive real axis, between -pi and pi.
    family: pointwise
    dtype: {inputs: float, result: real}
    complex: true
    variants: [method, out]
    kernel: |
      if input.dtype.kind == "c":
          return xp.arctan2(input.imag, input.real)
      return xp.where(input < 0, math.pi, xp.where(input == input, 0, input))
    reference: np.angle(input)

  - op: isreal(Tensor input) -> Tensor
    doc: Whether each element's imaginary part is zero.
    family: pointwise
    dtype: bool
    complex: true
    variants: [method]
    kernel: input.imag == 0 if input.dtype.kind == "c" else xp.ones_like(input, "bool")
    reference: np.isreal(input)

  - op: resolve_conj(Tensor input) -> Tensor
    doc: The tensor itself, since `conj` computes its result at once.
    variants: [method]
    composite: input
    samples: ["t(3)"]
    reference: input

  - op: resolve_neg(Tensor input) -> Tensor
    doc: The tensor itself, since no negation is ever left pending.
    variants: [method]
    composite: input
    samples: ["t(3)"]
    reference: input

  - op: is_conj(Tensor input) -> bool
    doc: False, since no conjugation is ever left pending.
    variants: [method]
    composite: "False"
    samples: ["t(3).conj()"]

  - op: is_neg(Tensor input) -> bool
    doc: False, since no negation is ever left pending.
    variants: [method]
    composite: "False"
    samples: ["t(3).neg()"]
