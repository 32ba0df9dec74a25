lerp:
  partials:
    input: 1 - weight
    end: weight
    weight: end - input

# On the bound, the input gets the whole gradient.
clamp_min:
  partials:
    input: where(input >= min, 1, 0)
    min: where(input < min, 1, 0)

clamp_max:
  partials:
    input: where(input <= max, 1, 0)
    max: where(input > max, 1, 0)

# At a tie, the input gets the whole gradient.
fmax:
  partials:
    let: first_wins = (input >= other) | isnan(other)
    input: where(first_wins, 1, 0)
    other: where(first_wins, 0, 1)

fmin:
  partials:
    let: first_wins = (input <= other) | isnan(other)
    input: where(first_wins, 1, 0)
    other: where(first_wins, 0, 1)

# The step has slope 0, by convention at zero too.
heaviside:
  partials:
    input: 0
    values: where(input == 0, 1, 0)
