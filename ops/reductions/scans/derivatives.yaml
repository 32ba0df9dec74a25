cumsum:
  backward:
    input: _cumsum_from_end(grad, dim)
  forward: linear

_cumsum_from_end:
  backward:
    input: cumsum(grad, dim)
  forward: linear

# Each element moved one step on (or back, for -1), with `value` in the place left free.
stepped(input, dim, step, value): >-
  constant_pad_nd(input, (0, 0) * (input.ndim - 1 - dim) + (step, -step), value)

# Nothing is divided, so a zero factor is an ordinary point.
cumprod:
  backward:
    input: conj(stepped(result, dim, 1, 1)) * _recurrence(conj(input), grad, dim, True)
  forward: _recurrence(input, stepped(result, dim, 1, 1) * input_t, dim, False)

_recurrence:
  backward:
    let: adjoint = _recurrence(conj(factors), grad, dim, not reverse)
    factors: >-
      stepped(adjoint, dim, 1, 0) * conj(result) if reverse else
      adjoint * conj(stepped(result, dim, 1, 0))
    terms: adjoint
  forward:
    let: >-
      pushed = stepped(factors_t * result, dim, -1, 0) if reverse else
      factors_t * stepped(result, dim, 1, 0)
    result: _recurrence(factors, terms_t + pushed, dim, reverse)

# Each prefix is a weighted mean of the one before and of its new element. The weights are made to
# add up to 1, whatever the rounding of a large result. Terms of -inf get 0.
logcumsumexp:
  backward:
    let: &weights |
      empty = result == -inf
      level = where(empty, 0, result)
      old, new = exp(stepped(result, dim, 1, -inf) - level), exp(input - level)
      total = old + new + empty
    input: conj(new / total) * _recurrence(conj(old / total), grad, dim, True)
  forward:
    let: *weights
    result: _recurrence(old / total, input_t * (new / total), dim, False)

_running_extreme:
  backward:
    input: _scatter_sum(grad_values, dim, indices, input.shape) if input.ndim else grad_values
  forward:
    values: _gather(input_t, dim, indices)
