# No formula divides by a difference of eigenvalues, so repeated ones need no care.
linalg.matrix_sqrt:
  backward:
    A: _sylvester(result.mH, grad)
  forward: _sylvester(result, A_t)

_sylvester:
  backward:
    let: pulled = _sylvester(X.mH, grad)
    X: -(pulled @ result.mH + result.mH @ pulled)
    C: pulled
  forward: _sylvester(X, C_t if X_t is None else (0 if C_t is None else C_t) - X_t @ result - result @ X_t)

largest_element(A): amax(abs(A.detach()), (-2, -1), True)

# The derivative along `change` is a corner of the logarithm of [[A, change], [0, A]]. Both are
# scaled to 1 first, so that neither swamps the other.
logarithm_change(A, change): |
  size = A.shape[-1]
  if not size:
      return change
  unit, scale = largest_element(A), largest_element(change)
  scale = where(scale > 0, scale, 1)
  block = cat([cat([A / unit, change / scale], -1), cat([zeros_like(A), A / unit], -1)], -2)
  return linalg.matrix_log(block)[..., :size, size:] * (scale / unit)

linalg.matrix_log:
  backward:
    A: logarithm_change(A, grad.mH).mH  # A.mH would put a negative eigenvalue across the branch cut
  forward: logarithm_change(A, A_t)
