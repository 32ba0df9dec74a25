_var:
  backward:
    let: &centred |
      centred = input - _centre(input, dim)
      freedom = reductions.degrees_of_freedom(input.shape, dim, correction)
    input: (_keep(grad, input.shape, dim) * 2 / freedom) * centred
  forward:
    let: *centred
    result: sum(real(input_t * conj(centred)), dim, keepdim) * 2 / freedom

# Where all elements are equal, the subgradient 0.
_std:
  backward:
    let: *centred
    input: _keep(over_nonzero(grad, result) / freedom, input.shape, dim) * centred
  forward:
    let: *centred
    result: over_nonzero(sum(real(input_t * conj(centred)), dim, keepdim), result) / freedom
