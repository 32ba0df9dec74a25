exp:
  partials:
    input: result

log:
  partials:
    input: 1 / input

sqrt:
  partials:
    input: 0.5 / result

sin:
  partials:
    input: cos(input)

cos:
  partials:
    input: -sin(input)

tanh:
  partials:
    input: 1 - result * result

sigmoid:
  partials:
    input: result * (1 - result)
