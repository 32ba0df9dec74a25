# Elements that tie with the median share the derivative equally.
_median:
  backward:
    let: &shares |
      middle = unsqueeze(result, -1)
      hits = (input == middle) | (isnan(input) & isnan(middle))
      shares = hits / sum(hits, -1, True, dtype=input.dtype)
    input: unsqueeze(grad, -1) * shares
  forward:
    let: *shares
    result: sum(input_t * shares, -1)
