tan:
  partials:
    input: 1 + result * result

# (1 - x) * (1 + x) keeps its accuracy near 1 and -1, where 1 - x * x does not.
asin:
  partials:
    input: 1 / sqrt((1 - input) * (1 + input))

acos:
  partials:
    input: -(1 / sqrt((1 - input) * (1 + input)))

atan:
  partials:
    input: 1 / (1 + input * input)

sinh:
  partials:
    input: cosh(input)

cosh:
  partials:
    input: sinh(input)

asinh:
  partials:
    input: 1 / (sqrt(1 + input * input) if input.dtype.is_complex else hypot(input, 1))

acosh:
  partials:
    input: 1 / (sqrt(input - 1) * sqrt(input + 1))

atanh:
  partials:
    input: 1 / ((1 - input) * (1 + input))

# Neither has a derivative at the origin, and both get 0 there.
atan2:
  partials:
    let: radius = hypot(input, where((input == 0) & (other == 0), 1, other))
    input: other / radius / radius
    other: -(input / radius / radius)

hypot:
  partials:
    let: radius = where(result == 0, 1, result)
    input: input / radius
    other: other / radius

_sine_ratio:
  partials:
    input: _sine_ratio(input, order + 1)
