# The determinant is a polynomial, so none of its derivatives divides by anything. They are
# symmetric in their directions, so each is its own transpose.
linalg.det:
  backward:
    A: grad[..., None, None] * conj(_cofactors(A))
  forward: sum(_cofactors(A) * A_t, (-2, -1))

_cofactors:
  backward:
    A: conj(_cofactor_change(A, conj(grad)))
  forward: _cofactor_change(A, A_t)

# The determinant is linear in each row, so a derivative along `second` puts in its rows one by one.
cofactor_curvature(A, first, second): |
  row = eye(A.shape[-1], dtype=bool_, device=A.device)[..., None]
  replaced = where(row, unsqueeze(second, -3), unsqueeze(A, -3))
  return sum(where(row, 0, _cofactor_change(replaced, where(row, 0, unsqueeze(first, -3)))), -3)

_cofactor_change:
  backward:
    A: conj(cofactor_curvature(A, change, conj(grad)))
    change: conj(_cofactor_change(A, conj(grad)))
  forward: >-
    (0 if A_t is None else cofactor_curvature(A, change, A_t))
    + (0 if change_t is None else _cofactor_change(A, change_t))

# At a singular matrix the logarithm has no derivative, and these give NaN.
linalg.slogdet:
  backward:
    let: |
      turn = None if grad_sign is None else grad_sign * conj(sign)
      scale = grad_logabsdet if turn is None else grad_logabsdet + (turn - real(turn))
    A: _slice(scale, (..., None, None)) * _inverse(A, False).mH
  forward:
    let: rate = sum(_inverse(A, False).mT * A_t, (-2, -1))
    sign: sign * (rate - real(rate))
    logabsdet: real(rate)
