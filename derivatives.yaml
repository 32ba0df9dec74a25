clone:
  partials: {input: 1}

_row_major:
  partials: {input: 1}

# The engine gives a gradient its input's dtype, so the way back needs no cast here.
_cast:
  backward: {input: grad}
  forward: linear

_transfer:
  backward:
    input: _transfer(grad, input.device)
  forward: linear

_narrow_integers: non_differentiable
