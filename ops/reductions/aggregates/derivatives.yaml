# A zero factor is an ordinary point, at every order.
prod:
  backward:
    let: &others |
      last = range(input.ndim - len(dim), input.ndim)
      moved = movedim(input, dim, last)
      merged = reshape(moved, (*moved.shape[: -len(dim)], shapes.count(input.shape, dim)))
      others = movedim(reshape(_product_of_others(merged), moved.shape), last, dim)
    input: _keep(grad, input.shape, dim) * conj(others)
  forward:
    let: *others
    result: sum(input_t * others, dim, keepdim)

_product_of_others: composite
_sum_of_numbers: composite

logsumexp:
  backward:
    input: _logsumexp_backward(grad, input, result, dim)
  forward: sum(input_t * shares_of_sum(input, result, dim), dim, keepdim)

_logsumexp_backward: composite

# Dividing by the weights' sum undoes the rounding of a large result. Terms of -inf get 0, even
# where there are no others.
shares_of_sum(input, result, dim): |
  level = _keep(result, input.shape, dim)
  empty = level == -inf
  weights = exp(input - where(empty, 0, level))
  return weights / (sum(weights, dim, True) + empty)
