complex:
  backward:
    real: grad.real
    imag: grad.imag
  forward: linear

# The angle has no derivative at 0, and gets 0 there.
angle:
  backward:
    input: over_nonzero(grad * 1j, conj(input)) if input.dtype.is_complex else zeros_like(grad)
  forward: imag(over_nonzero(input_t, input)) if input.is_complex() else zeros_like(input_t)
