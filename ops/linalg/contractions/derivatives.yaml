_cross:
  backward:
    input: _cross(conj(other), grad, dim)
    other: _cross(grad, conj(input), dim)
  forward: multilinear
