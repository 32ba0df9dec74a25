# At a kink, each of these takes the slope of its flatter or lower piece. Where a formula clamps
# its input, that keeps the branch that is not taken finite at higher orders.
nn.functional.relu:
  partials:
    input: where(result <= 0, 0, 1)

nn.functional.leaky_relu:
  backward:
    input: where(input > 0, grad, grad * negative_slope)
  forward: where(input > 0, input_t, input_t * negative_slope)

_prelu:
  partials:
    input: where(input > 0, 1, slope)
    slope: where(input > 0, 0, input)

nn.functional.threshold:
  partials:
    input: where(input <= threshold, 0, 1)

nn.functional.hardtanh:
  partials:
    input: where((input <= min_val) | (input >= max_val), 0, 1)

nn.functional.hardsigmoid:
  partials:
    input: where(abs(input) < 3, 1 / 6, 0)

nn.functional.hardswish:
  partials:
    input: where(input <= -3, 0, where(input >= 3, 1, input / 3 + 0.5))

hardshrink:
  partials:
    input: where(abs(input) <= lambd, 0, 1)

nn.functional.softshrink:
  partials:
    input: where(abs(input) <= lambd, 0, 1)

# result + alpha would round to 0 far below zero.
nn.functional.elu:
  partials:
    let: below = exp(clamp_max(input, 0))
    input: below if alpha == 1 else where(input > 0, 1, alpha * below)

_elu_keeping_result:
  partials:
    input: where(result > 0, 1, result + alpha)

nn.functional.celu:
  partials:
    input: where(input > 0, 1, exp(clamp_max(input, 0) / alpha))

nn.functional.selu:
  partials:
    input: where(input > 0, 1.0507009873554805, 1.7580993408473766 * exp(clamp_max(input, 0)))

_gelu:
  partials:
    let: z = input * -0.7071067811865476  # over which a fused loop needs only one exponential
    input: 0.5 * erfc(z) + input * exp(-(z * z)) * 0.3989422804014327

# Beyond 30 the slope is 0 or 1 in any precision, and the cube could overflow.
_tanh_gelu:
  partials:
    let: |
      x = clamp_max(clamp_min(input, -30), 30)
      inner = 1.5957691216057308 * x * (1 + 0.044715 * x * x)
      inner_slope = 1.5957691216057308 * (1 + 0.134145 * x * x)
    input: special.expit(inner) * (1 + x * inner_slope * special.expit(-inner))

nn.functional.silu:
  partials:
    input: special.expit(input) * (1 + input * special.expit(-input))

# With q = sigmoid(-input), tanh(softplus(input)) is (1 - q^2) / (1 + q^2).
nn.functional.mish:
  partials:
    let: |
      p, q = special.expit(input), special.expit(-input)
      divisor = 1 + q * q
    input: p * (1 + q + 4 * (input * q) * q / divisor) / divisor

nn.functional.softplus:
  partials:
    input: where(input * beta > threshold, 1, special.expit(input * beta))

nn.functional.logsigmoid:
  partials:
    input: special.expit(-input)

_softsign:
  partials:
    let: shrink = 1 / (1 + abs(input))
    input: shrink * shrink

nn.functional.tanhshrink:
  partials:
    let: bounded = tanh(input)
    input: bounded * bounded
