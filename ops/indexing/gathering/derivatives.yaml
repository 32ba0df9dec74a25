_gather:
  backward:
    input: _scatter_sum(grad, dim, index, input.shape)
  forward: linear

_scatter_sum:
  backward:
    input: _gather(grad, dim, index)
  forward: linear

_scatter:
  backward:
    let: rest, taken = (grad, None) if accumulate else _unscatter(grad, dim, index)
    input: rest
    src: _gather(grad, dim, index) if accumulate else taken
  forward: linear

_unscatter:
  backward:
    input: _scatter(grad_rest, dim, index, grad_taken, False)
  forward: linear

# For each element of `src`, the product of the others that share its place. Sorting brings them
# together, and nothing is divided, so a zero factor is an ordinary point at every order.
fellow_factors(src, dim, index): |
  places, order = sort(index, dim)
  factors = _gather(src, dim, order)
  first, last = stepped(places, dim, 1, -1) != places, stepped(places, dim, -1, -1) != places
  before = _recurrence(where(first, 0, stepped(factors, dim, 1, 0)), first.to(src.dtype), dim, False)
  after = _recurrence(where(first, 0, factors), last.to(src.dtype), dim, True)
  return _scatter_sum(before * after, dim, order, src.shape)

_scatter_product:
  backward:
    input: _scatter_product(grad, dim, index, conj(src))
    src: _gather(grad * conj(input), dim, index) * conj(fellow_factors(src, dim, index))
  forward: >-
    _scatter_product(input_t, dim, index, src) +
    input * _scatter_sum(src_t * fellow_factors(src, dim, index), dim, index, input.shape)

# Which elements of `input` and of `src` equal the extreme at their place, and how many do so there.
winners(input, dim, index, src, include_self, result): |
  kept = (input == result) | isnan(input)
  own = kept if include_self else _scatter(kept, dim, index, zeros_like(index, dtype=bool_), False)
  hits = (src == _gather(result, dim, index)) | isnan(src)
  counter = input.dtype if input.dtype is not float16 and index.shape[dim] < 2**24 else int64
  return own, hits, _scatter(own.to(counter), dim, index, hits.to(counter), True)

# Tied extremes share the derivative equally.
_scatter_extreme:
  backward:
    let: |
      own, hits, ties = winners(input, dim, index, src, include_self, result)
      share = grad / ties
    input: where(own, share, 0)
    src: where(hits, _gather(share, dim, index), 0)
  forward:
    let: own, hits, ties = winners(input, dim, index, src, include_self, result)
    result: _scatter(where(own, input_t, 0), dim, index, where(hits, src_t, 0), True) / ties
