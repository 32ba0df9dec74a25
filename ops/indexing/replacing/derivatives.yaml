_with_slice:
  backward:
    input: _with_slice(grad, zeros((), dtype=grad.dtype, device=grad.device).expand(src.shape), key)
    src: _slice(grad, key)
  forward: linear
