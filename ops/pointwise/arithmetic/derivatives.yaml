_add:
  partials: {input: 1, other: 1}

_sub:
  partials: {input: 1, other: -1}

mul:
  partials: {input: other, other: input}

true_divide:
  partials:
    input: 1 / other
    other: -(input / other / other)  # not from the result, which programs often write to

neg:
  partials: {input: -1}

# x ** 0 is constant, even at 0. So is 0 ** y for y >= 0, by convention at y = 0.
# The inner `where` keeps the branch that is not taken finite at higher orders too.
_pow:
  partials:
    input: exponent * input ** where((exponent == 0) & (input == 0), 0, exponent - 1)
    exponent: result * log(where((input == 0) & (real(exponent) >= 0), 1, input))

_pow_by_number:
  partials:
    input: >-
      input + input if exponent == 2 else
      0 if exponent == 0 else
      exponent * input ** (exponent - 1)

# At 0, the subgradient 0.
abs:
  backward:
    input: grad * sgn(input)
  forward: real(input_t * conj(sgn(input)))

# A quotient that is 0 where the divisor is, and finite there at every order.
over_nonzero(change, divisor): where(divisor == 0, 0, change / where(divisor == 0, 1, divisor))

# Only the part of a change that is perpendicular to the element turns its phase.
turned(change, input, unit): >-
  where(input == 0, 0, (change - unit * real(change * conj(unit))) / where(input == 0, 1, abs(input)))

sgn:
  backward:
    input: turned(grad, input, result) if input.dtype.is_complex else zeros_like(grad)
  forward: turned(input_t, input, result) if input.is_complex() else zeros_like(input_t)

_conjugate:
  backward:
    input: conj(grad)
  forward: linear

# At a tie each operand gets half.
larger_share(change, first, second): where(first < second, 0, where(first == second, change / 2, change))

maximum:
  backward:
    input: larger_share(grad, input, other)
    other: larger_share(grad, other, input)
  forward: larger_share(input_t, input, other) + larger_share(other_t, other, input)

minimum:
  backward:
    input: larger_share(grad, other, input)
    other: larger_share(grad, input, other)
  forward: larger_share(input_t, other, input) + larger_share(other_t, input, other)

# On a bound, the input gets the whole gradient, unless the bounds leave it no room.
clamp:
  partials:
    input: >-
      where(input <= max if min is None else input >= min if max is None
      else (input >= min) & (input <= max) & (min < max), 1, 0)
    min: where((input < min) if max is None else (input < min) & (min < max), 1, 0)
    max: where((input > max) if min is None else (input > max) | (min >= max), 1, 0)
