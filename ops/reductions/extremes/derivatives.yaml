# At a tie, the position that is returned gets the whole derivative.
max.dim: &chosen
  backward:
    input: >-
      _scatter_sum(_keep(grad_values, input.shape, dim), dim, _keep(indices, input.shape, dim),
      input.shape)
  forward:
    values: reshape(_gather(input_t, dim, _keep(indices, input.shape, dim)), indices.shape)

min.dim: *chosen
