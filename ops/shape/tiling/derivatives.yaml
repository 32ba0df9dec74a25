_roll:
  backward:
    input: _roll(grad, -shift, dim)
  forward: linear

constant_pad_nd:
  backward:
    input: constant_pad_nd(grad, tiling.negated(pad))
  forward: constant_pad_nd(input_t, pad)
