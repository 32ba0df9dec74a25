imports: [scipy.special, opgrad_runtime.tensor.promotion as promotion]

templates:
  - &plain {family: pointwise, dtype: inexact}
  - &switchable {family: pointwise, dtype: inexact, variants: [inplace_argument]}
  - &in_place {family: pointwise, dtype: inexact, variants: [in_place, inplace_argument]}

ops:
  - op: nn.functional.relu(Tensor input) -> Tensor
    doc: Each element, or 0 if it is negative.
    module: ReLU
    family: pointwise
    dtype: {refuse: bool}
    variants: [method, in_place, inplace_argument]
    aliases: [relu]
    sparse: values
    kernel: xp.maximum(input, 0)
    reference: input * (input > 0)

  - op: nn.functional.leaky_relu(Tensor input, float negative_slope=0.01) -> Tensor
    doc: Each element, times `negative_slope` if it is negative.
    module: LeakyReLU
    <<: *in_place
    kernel: xp.where(input > 0, input, input * negative_slope)
    samples: ["t(3, 4)", "t(3, 4), -0.5"]
    reference: np.maximum(input, 0) + negative_slope * np.minimum(input, 0)

  - op: prelu(Tensor input, Tensor weight) -> Tensor
    doc: "`leaky_relu` with learnt slopes: one in all, or one for each position in dimension 1."
    dtype: inexact
    variants: [method]
    aliases: [nn.functional.prelu]
    check:
      weight.ndim <= 1: the weight must be 0-d or a vector, got shape {weight.shape}
      weight.numel() == 1 or input.shape[1:2] == weight.shape:
        a weight of shape {weight.shape} does not fit the channels of shape {input.shape}
    composite: |
      size = () if weight.numel() == 1 else (*weight.shape, *(1,) * (input.ndim - 2))
      return _prelu(input, weight.reshape(size))
    samples: ["t(2, 3, 4), t(3)", "t(5), t(1)", "t(), t()"]
    invalid: ["t(2, 3), t(2)", "t(2, 3), t(1, 3)"]
    reference: |
      slopes = weight.item() if weight.size == 1 else weight.reshape(-1, *[1] * (input.ndim - 2))
      return np.maximum(input, 0) + slopes * np.minimum(input, 0)

  - op: _prelu(Tensor input, Tensor slope) -> Tensor
    <<: *plain
    kernel: xp.where(input > 0, input, input * slope)

  - op: nn.functional.threshold(Tensor input, Scalar threshold, Scalar value) -> Tensor
    doc: Each element if it is above `threshold`, and else `value`.
    module: Threshold
    <<: *in_place
    dtype: {refuse: bool}
    aliases: [threshold]
    check:
      input.is_floating_point() or promotion.holds(input.dtype.dtype, value): "{value} does not fit {input.dtype}"
    kernel: xp.where(input <= threshold, xp.asarray(value).astype(input.dtype), input)
    samples: ["t(3, 4), 0.5, 7"]
    reference: np.where(input > threshold, input, value)

  - op: nn.functional.hardtanh(Tensor input, Scalar min_val=-1.0, Scalar max_val=1.0) -> Tensor
    doc: Each element moved into [min_val, max_val].
    module: Hardtanh
    <<: *in_place
    dtype: {refuse: bool}
    check:
      min_val <= max_val: {ValueError: "min_val {min_val} is above max_val {max_val}"}
      ? >-
        input.is_floating_point()
        or promotion.holds(input.dtype.dtype, builtins.max(min_val, 0))
        and promotion.holds(input.dtype.dtype, builtins.min(max_val, 0))
      : no {input.dtype} lies between {min_val} and {max_val}
    kernel: xp.clip(input, min_val, max_val).astype(input.dtype, copy=False)
    samples: ["t(3, 4)", "t(3, 4), 0, 2"]
    invalid: ["t(3), 1, -1"]
    reference: np.minimum(np.maximum(input, min_val), max_val)

  - op: nn.functional.relu6(Tensor input) -> Tensor
    doc: Each element moved into [0, 6].
    module: ReLU6
    <<: *switchable
    dtype: {refuse: bool}
    domain: {input: [-3, 9]}
    composite: nn.functional.hardtanh(input, 0, 6)
    reference: np.clip(input, 0, 6)

  - op: nn.functional.hardsigmoid(Tensor input) -> Tensor
    doc: input / 6 + 1 / 2, moved into [0, 1].
    module: Hardsigmoid
    <<: *switchable
    domain: {input: [-5, 5]}
    kernel: xp.minimum(xp.maximum(input + 3, 0), 6) / 6
    reference: np.interp(input, [-3, 3], [0, 1])

  - op: nn.functional.hardswish(Tensor input) -> Tensor
    doc: input * hardsigmoid(input).
    module: Hardswish
    <<: *switchable
    domain: {input: [-5, 5]}
    kernel: xp.maximum(input, -3) * (xp.minimum(xp.maximum(input + 3, 0), 6) / 6)
    reference: input * np.interp(input, [-3, 3], [0, 1])

  - op: hardshrink(Tensor input, float lambd=0.5) -> Tensor
    doc: Each element, or 0 if its magnitude is at most `lambd`.
    module: Hardshrink
    <<: *plain
    variants: [method, out]
    aliases: [nn.functional.hardshrink]
    kernel: xp.where(xp.absolute(input) <= lambd, 0, input)
    reference: input * (abs(input) > lambd)

  - op: nn.functional.softshrink(Tensor input, float lambd=0.5) -> Tensor
    doc: Each element moved towards 0 by `lambd`, but not past it.
    module: Softshrink
    <<: *plain
    check:
      lambd >= 0: lambd must not be negative, got {lambd}
    kernel: input - xp.minimum(xp.maximum(input, -lambd), lambd)
    invalid: ["t(3), -0.5"]
    reference: np.sign(input) * np.maximum(abs(input) - lambd, 0)

  - op: nn.functional.elu(Tensor input, float alpha=1.0) -> Tensor
    doc: Each element if it is positive, and else alpha * (exp(input) - 1).
    module: ELU
    <<: *in_place
    kernel: &elu |
      below = xp.expm1(xp.minimum(input, 0))
      return xp.maximum(input, below) if alpha == 1 else xp.maximum(input, 0) + alpha * below
    # With a negative alpha, the result does not tell which side of zero the input was on.
    in_place: >-
      _elu_keeping_result(input, alpha) if alpha >= 0
      else nn.functional.elu(writes.preserved(input), alpha)
    samples: ["t(3, 4)", "t(3, 4), 0.3", "t(3, 4), 0.0", "t(3, 4), -1.0"]
    reference: np.where(input > 0, input, alpha * (np.exp(input) - 1))

  - op: _elu_keeping_result(Tensor input, float alpha) -> Tensor
    <<: *plain
    kernel: *elu

  - op: nn.functional.celu(Tensor input, float alpha=1.0) -> Tensor
    doc: Each element if it is positive, and else alpha * (exp(input / alpha) - 1).
    module: CELU
    <<: *in_place
    aliases: [celu]
    check:
      alpha != 0: alpha must not be 0
    kernel: xp.maximum(input, 0) + alpha * xp.expm1(xp.minimum(input, 0) / alpha)
    samples: ["t(3, 4)", "t(3, 4), 0.3"]
    invalid: ["t(3), 0.0"]
    reference: np.where(input > 0, input, alpha * (np.exp(input / alpha) - 1))

  - op: nn.functional.selu(Tensor input) -> Tensor
    doc: The multiple of `elu` that maps standard normal input to mean 0 and variance 1.
    module: SELU
    <<: *in_place
    aliases: [selu]
    kernel: >-
      1.0507009873554805 * xp.maximum(input, 0) + 1.7580993408473766 * xp.expm1(xp.minimum(input, 0))
    reference: 1.0507009873554805 * np.where(input > 0, input, 1.6732632423543772 * (np.exp(input) - 1))

  - op: nn.functional.gelu(Tensor input, str approximate="none") -> Tensor
    doc: The input times the normal distribution function, or with "tanh" an approximation to it.
    module: GELU
    <<: *plain
    check:
      approximate in ("none", "tanh"): approximate must be 'none' or 'tanh', got {repr(approximate)}
    composite: _gelu(input) if approximate == "none" else _tanh_gelu(input)
    samples: ["t(3, 4)", 't(3, 4), approximate="tanh"']
    invalid: ['t(3), approximate="fast"']
    reference: >-
      input / 2 * (1 + (scipy.special.erf(input / 2**0.5) if approximate == "none"
      else np.tanh((2 / np.pi) ** 0.5 * (input + 0.044715 * input**3))))

  - op: _gelu(Tensor input) -> Tensor
    <<: *plain
    kernel: input * scipy.special.ndtr(input)

  # (1 + tanh(u)) / 2 is the logistic function of 2 u, which does not cancel below zero.
  - op: _tanh_gelu(Tensor input) -> Tensor
    <<: *plain
    kernel: input / (1 + xp.exp(-1.5957691216057308 * input * (1 + 0.044715 * input * input)))

  - op: nn.functional.silu(Tensor input) -> Tensor
    doc: input * sigmoid(input).
    module: SiLU
    <<: *switchable
    complex: true
    kernel: input / (1 + xp.exp(-input))
    reference: input * (1 + np.tanh(input / 2)) / 2

  - op: nn.functional.mish(Tensor input) -> Tensor
    doc: input * tanh(softplus(input)).
    module: Mish
    <<: *switchable
    kernel: input * xp.tanh(xp.log1p(xp.exp(input)))
    reference: input * np.tanh(np.logaddexp(input, 0))

  - op: nn.functional.softplus(Tensor input, float beta=1.0, float threshold=20.0) -> Tensor
    doc: log(1 + exp(beta * input)) / beta, or the input itself where beta * input > threshold.
    module: Softplus
    <<: *plain
    kernel: >-
      xp.where(input * beta > threshold, input,
      (xp.maximum(input * beta, 0) + xp.log1p(xp.exp(-xp.absolute(input * beta)))) / beta)
    samples: ["t(3, 4)", "t(3, 4), beta=3, threshold=1", "t(3), beta=-2"]
    reference: np.where(input * beta > threshold, input, np.logaddexp(input * beta, 0) / beta)

  - op: nn.functional.logsigmoid(Tensor input) -> Tensor
    doc: log(sigmoid(input)), accurate in both tails.
    module: LogSigmoid
    <<: *plain
    variants: [out]
    stands_for: scipy.special.log_expit
    kernel: xp.minimum(input, 0) - xp.log1p(xp.exp(-xp.absolute(input)))
    reference: scipy.special.log_expit(input)

  - op: nn.functional.softsign(Tensor input) -> Tensor
    doc: input / (1 + abs(input)).
    module: Softsign
    family: pointwise
    dtype: float
    complex: true
    composite: input / (1 + abs(input)) if input.is_complex() else _softsign(input)
    reference: input / (1 + abs(input))

  - op: _softsign(Tensor input) -> Tensor
    <<: *plain
    kernel: input / (1 + xp.absolute(input))

  - op: nn.functional.tanhshrink(Tensor input) -> Tensor
    doc: input - tanh(input).
    module: Tanhshrink
    family: pointwise
    dtype: float
    complex: true
    kernel: input - xp.tanh(input)
    domain: {input: [-1.2, 1.2]}
    reference: input - np.sinh(input) / np.cosh(input)

  - op: nn.functional.sigmoid(Tensor input) -> Tensor
    doc: The logistic function, 1 / (1 + exp(-input)).
    composite: sigmoid(input)
    samples: ["t(3, 4)"]
    reference: 1 / (1 + np.exp(-input))

  - op: nn.functional.tanh(Tensor input) -> Tensor
    doc: The hyperbolic tangent.
    composite: tanh(input)
    samples: ["t(3, 4, low=-1, high=1)"]
    reference: np.tanh(input)

  - op: _gated(Tensor value, Tensor gate) -> Tensor
    <<: *plain
    composite: value * sigmoid(gate)

  - op: nn.functional.glu(Tensor input, int dim=-1) -> Tensor
    doc: The first half of the input along `dim`, times the sigmoid of the second.
    module: GLU
    dtype: inexact
    dims: [dim]
    check:
      input.ndim and input.shape[dim] % 2 == 0:
        dimension {dim} of shape {input.shape} cannot be halved
    composite: |
      half = input.shape[dim] // 2
      return _gated(narrow(input, dim, 0, half), narrow(input, dim, half, half))
    samples: ["t(3, 4)", "t(2, 3), dim=0"]
    invalid: ["t(3)", "t()"]
    reference: np.split(input, 2, dim)[0] * scipy.special.expit(np.split(input, 2, dim)[1])
