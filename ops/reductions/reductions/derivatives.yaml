sum:
  backward:
    input: _unreduce(grad, input.shape, dim)
  forward: linear

mean:
  backward:
    input: _unreduce(grad / shapes.count(input.shape, dim), input.shape, dim)
  forward: linear

# Tied extremes share the derivative equally.
share_of_extreme(input, result, dim): |
  extreme = _keep(result, input.shape, dim)
  hits = (input == extreme) | isnan(input)
  return hits / sum(hits, dim, True, dtype=input.dtype)

amax: &extreme
  backward:
    input: _keep(grad, input.shape, dim) * share_of_extreme(input, result, dim)
  forward: sum(input_t * share_of_extreme(input, result, dim), dim, keepdim)

amin: *extreme
