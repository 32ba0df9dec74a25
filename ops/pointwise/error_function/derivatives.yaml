normal_density(x): exp(-0.5 * x * x) * (1 / math.sqrt(2 * pi))

erf:
  partials:
    input: exp(-(input * input)) * (2 / math.sqrt(pi))

erfc:
  partials:
    input: exp(-(input * input)) * (-2 / math.sqrt(pi))

erfinv:
  partials:
    input: exp(result * result) * (math.sqrt(pi) / 2)

# The two terms of the slope cancel for large input, where its asymptotic series takes over.
special.erfcx:
  partials:
    let: |
      is_far = input > 12
      u = 0.5 / square(where(is_far, input, 12))
      rest = 1 - 11 * u * (1 - 13 * u * (1 - 15 * u * (1 - 17 * u * (1 - 19 * u))))
      series = u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * rest))))
      near = where(is_far, 0, input)
    input: where(is_far, series * (-2 / math.sqrt(pi)), 2 * near * result - 2 / math.sqrt(pi))

special.ndtr:
  partials:
    input: normal_density(input)

# The density over the probability. Below zero both underflow, but their ratio does not.
special.log_ndtr:
  partials:
    input: _log_ndtr_slope(input)

_log_ndtr_slope: composite

special.ndtri:
  partials:
    input: exp(0.5 * result * result) * math.sqrt(2 * pi)
