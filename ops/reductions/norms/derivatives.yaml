# The subgradient is 0 at the origin, and at a zero element for orders other than 2. Dividing by
# infinity gives that 0, and the inner `where` keeps higher orders finite.
norm_slope(input, result, dim, ord): |
  size = _keep(result, input.shape, dim)
  if ord == 2:
      return input / where(size == 0, inf, size)
  flat = (input == 0) | (size == 0) | (ord == 0)
  ratio = where(flat, 1, abs(input)) / where(size == 0, 1, size)
  return where(flat, 0, sgn(input) * where(flat, 1, ratio) ** (ord - 1))

_vector_norm:
  backward:
    input: _keep(grad, input.shape, dim) * norm_slope(input, result, dim, ord)
  forward: sum(real(input_t * conj(norm_slope(input, result, dim, ord))), dim, keepdim)
