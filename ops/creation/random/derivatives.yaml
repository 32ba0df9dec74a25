_uniform: non_differentiable
_normal: non_differentiable
_exponential: non_differentiable
_integers: non_differentiable
_permutations: non_differentiable

# A count does not move with its parameters.
poisson: non_differentiable
binomial: non_differentiable

_spread:
  partials: {std: 1}
