lgamma:
  partials:
    input: digamma(input)

_gamma:
  partials:
    input: result * digamma(input)

digamma:
  partials:
    input: polygamma(1, input)

polygamma:
  partials:
    input: polygamma(n + 1, input)

# The density times (log(x) - digamma(a)) ** power. At the ends, its derivatives are limits.
gamma_density(a, x, power): |
  at_end = (x == 0) | (x == inf)
  inner = where(at_end, 1, x)
  inside = _gamma_density(a, inner)
  if power:
      inside = inside * (log(inner) - digamma(a)) ** power
  return where(at_end, _gamma_density_at_zero(where(x == 0, a, inf), x, power, 0), inside)

_gamma_density:
  partials:
    a: result * (log(x) - digamma(a))
    x: result * (a - 1 - x) / x

_gamma_density_at_zero:
  partials:
    a: _gamma_density_at_zero(a, x, power + 1, order)
    x: _gamma_density_at_zero(a, x, power, order + 1)

igamma:
  partials:
    input: _gamma_tail_moment(input, other, 1)
    other: gamma_density(input, other, 0)

igammac:
  partials:
    input: -_gamma_tail_moment(input, other, 1)
    other: -gamma_density(input, other, 0)

_gamma_tail_moment:
  partials:
    a: >-
      _gamma_tail_moment(a, x, power + 1)
      - (power * polygamma(1, a) * _gamma_tail_moment(a, x, power - 1) if power else 0)
    x: gamma_density(a, x, power)

# The Euler-Maclaurin sum for zeta, differentiated term by term. The weights are B_2k / (2k)!.
zeta_slope(s, q): |
  total = 0
  for k in range(12):
      total = total - log(q + k) * (q + k) ** -s
  edge = q + 12
  tail, tail_slope = edge / (s - 1) + 0.5, -edge / square(s - 1)
  term, term_slope = s / edge, 1 / edge
  weights = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000)
  for k, weight in enumerate(weights):
      tail, tail_slope = tail + weight * term, tail_slope + weight * term_slope
      growth = (s + (2 * k + 1)) / edge * ((s + (2 * k + 2)) / edge)
      term_slope = term_slope * growth + term * (2 * s + (4 * k + 3)) / edge / edge
      term = term * growth
  return total + edge**-s * (tail_slope - log(edge) * tail)

special.zeta:
  partials:
    input: zeta_slope(where(input > 1, input, nan), other)
    other: -input * special.zeta(input + 1, other)
