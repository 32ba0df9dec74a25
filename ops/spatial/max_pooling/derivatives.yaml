in_rows(array, rank): reshape(array, (*array.shape[:-rank], math.prod(array.shape[-rank:])))

# Of tied maxima, the first takes the whole derivative.
_window_maxima:
  backward:
    let: |
      rank = len(tables)
      length = math.prod(input.shape[-rank:])
    input: reshape(_unpick(in_rows(grad_values, rank), in_rows(indices, rank), length), input.shape)
  forward:
    values: _pick(in_rows(input_t, len(tables)), in_rows(indices, len(tables))).reshape(values.shape)

_pick:
  backward:
    input: _unpick(grad, positions, input.shape[-1])
  forward: linear

_unpick:
  backward:
    input: _pick(grad, positions)
  forward: linear
