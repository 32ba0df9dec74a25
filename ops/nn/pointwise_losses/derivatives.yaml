_squared_error:
  partials:
    let: slope = 2 * (input - target)
    input: slope
    target: -slope

# At a difference of exactly delta, the second derivative is the parabola's.
_huber:
  partials:
    let: slope = clamp(input - target, -delta, delta)
    input: slope
    target: -slope

# A probability of 0 divides as 1e-12, so that a wrong certainty is still pushed back.
nonzero_probability(probability): where(probability < 1e-37, 1e-12, probability)
floored_log(probability): where(probability == 0, -100, log(where(probability == 0, 1, probability)))

_log_loss:
  partials:
    input: (1 - target) / nonzero_probability(1 - input) - target / nonzero_probability(input)
    target: clamp(floored_log(1 - input), -100) - clamp(floored_log(input), -100)

# sigmoid(input) - target, without its cancellation in the upper tail.
_logistic_loss:
  partials:
    input: (1 - target) * sigmoid(input) - target * sigmoid(-input)
    target: -input

_kept_nonnegative:
  partials: {input: 1}
