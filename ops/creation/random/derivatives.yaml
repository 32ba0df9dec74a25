_uniform: non_differentiable
_normal: non_differentiable
_exponential: non_differentiable
_integers: non_differentiable
_permutations: non_differentiable

# A count does not move with its parameters.
poisson: non_differentiable
binomial: non_differentiable
_gamma_draws: non_differentiable
von_mises: not_implemented

# The draw x keeps its cumulative probability P(a, x), so dx/da = -(dP/da) / (dP/dx). Both
# factors can leave the range of float32.
gamma_quantile_slope(a, x): |
  wide_a, wide_x = a.to(float64), x.to(float64)
  return (-_gamma_tail_moment(wide_a, wide_x, 1) / _gamma_density(wide_a, wide_x)).to(x.dtype)

_gamma_quantile:
  partials:
    concentration: gamma_quantile_slope(concentration, result)
    draws: non_differentiable

_concentration:
  partials: {input: 1}

_spread:
  partials: {std: 1}
