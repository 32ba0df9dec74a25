# The derivative along `change` is a corner of the exponential of [[A, change], [0, A]]. A large
# change would cost that accuracy, so it is scaled down first.
exponential_change(A, change): |
  size = A.shape[-1]
  scale = clamp(sum(abs(change.detach()), (-2, -1), True), 1)
  block = cat([cat([A, change / scale], -1), cat([zeros_like(A), A], -1)], -2)
  return linalg.matrix_exp(block)[..., :size, size:] * scale

linalg.matrix_exp:
  backward:
    A: exponential_change(A.mH, grad)
  forward: exponential_change(A, A_t)

# The change of P = pinv(A) at constant rank. That is not the derivative if the tolerance cut off
# more than rounding noise, and then it is NaN. Projections that vanish at full rank cost no more
# than the smaller side of A.
pseudoinverse_change(A, P, change, exact): |
  if A.shape[-2] < A.shape[-1]:
      return pseudoinverse_change(A.mH, P.mH, change.mH, exact).mH
  inner = P @ change
  left, right = P @ P.mH @ change.mH, inner.mH @ P
  total = left - (left @ A) @ P + right - (P @ A) @ right - inner @ P
  return total * where(exact, 1, nan)[..., None, None]

_pinv:
  backward:
    A: pseudoinverse_change(A.mH, P.mH, grad_P, exact)
    atol: non_differentiable
    rtol: non_differentiable
  forward:
    P: pseudoinverse_change(A, P, A_t, exact)
