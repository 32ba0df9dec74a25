# At 0, the subgradient 0.
copysign:
  partials:
    input: sign(input) * copysign(ones_like(other), other)
    other: 0

nextafter:
  partials: {input: 1, other: 0}

_ldexp:
  backward:
    input: _ldexp(grad, exponent)
  forward: linear

frexp:
  backward:
    input: _ldexp(grad_mantissa, -exponent)
  forward:
    mantissa: _ldexp(input_t, -exponent)

_finite:
  partials:
    input: where(isfinite(input), 1, 0)
