reciprocal:
  partials:
    input: -(result * result)

rsqrt:
  partials:
    input: -0.5 * result * result * result

_cbrt:
  partials:
    input: 1 / (3 * result * result)

exp2:
  partials:
    input: result * math.log(2)

# result + 1 would round to 0 far below zero.
expm1:
  partials:
    input: exp(input)

log2:
  partials:
    input: 1 / (input * math.log(2))

log10:
  partials:
    input: 1 / (input * math.log(10))

log1p:
  partials:
    input: 1 / (1 + input)

special.expit:
  partials:
    input: result * special.expit(-input)

_logit:
  partials:
    input: 1 / where((input < 0) | (input > 1), nan, input * (1 - input))

_logaddexp:
  partials:
    input: special.expit(log_odds(input, other))
    other: special.expit(log_odds(other, input))

logaddexp2:
  partials:
    input: special.expit(log_odds(input, other) * math.log(2))
    other: special.expit(log_odds(other, input) * math.log(2))

# Where `input` is 0 and the logarithm is not finite, both partials are taken to be 0.
xlogy:
  partials:
    let: argument = where((input == 0) & (other <= 0), 1, other)
    input: log(argument)
    other: input / argument

special.xlog1py:
  partials:
    let: argument = where((input == 0) & (other <= -1), 0, other)
    input: log1p(argument)
    other: input / (1 + argument)

special.entr:
  partials:
    input: -(1 + log(input))
