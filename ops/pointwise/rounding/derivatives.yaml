# A staircase has slope 0, by convention at its steps too.
sign:
  partials: {input: 0}

floor:
  partials: {input: 0}

ceil:
  partials: {input: 0}

trunc:
  partials: {input: 0}

round:
  partials: {input: 0}

_trunc_divide:
  partials: {input: 0, other: 0}

floor_divide:
  partials: {input: 0, other: 0}

frac:
  partials: {input: 1}

remainder:
  partials:
    input: 1
    other: -floor_divide(input, other)

# The quotient comes from the result, since input / other may round up to the next whole number.
fmod:
  partials:
    input: 1
    other: -floor((input - fmod(input, other)) / other + 0.5)
