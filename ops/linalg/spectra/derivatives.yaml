# Where values repeat, their own first derivatives are those along the vectors returned: exact for a
# function that treats the repeated values alike, and a subgradient for others. Their vectors have
# none, and are called loose. A loose column that the loss does not use is idle.
#
# At every order, a column's formulas read only the matrix and that column's own value and vectors.
# The other columns are hidden inside `_eigen_solve` and `_singular_solve`, so that an idle one
# cannot spoil the rest.

linalg.eigvalsh: composite
linalg.eigvals: composite
linalg.svdvals: composite

column_products(first, second): sum(conj(first) * second, -2, True)

eigen_solved(A, values, right, left, sides, loose, idle): |
  checked = _only_zeros(sides, loose)
  return where(idle, checked, _eigen_solve(A, values.to(A.dtype), right, left, checked))

loose_eigenvectors(values, right, left): _repeated(values)[..., None, :] | ~touched(right) | ~touched(left)

_eigen_solve:
  backward:
    let: |
      loose = loose_eigenvectors(values, right, left)
      idle = loose & ~touched(grad)
      pulled = eigen_solved(A.mH, conj(values), left, right, grad, loose, idle)
      y, x = where(idle, 0, pulled), where(idle, 0, result)
    A: y @ x.mH
    values: -column_products(x, y)[..., 0, :]
    right: where(idle, 0, -y * column_products(sides, left))
    left: where(idle, 0, -x * column_products(grad, right))
    sides: pulled
  forward:
    let: |
      moved = sides_t + A_t @ result - values_t[..., None, :] * result - right_t * column_products(left, sides)
      change = _eigen_solve(A, values, right, left, moved) - right * column_products(left_t, result)
    result: undefined_where(loose_eigenvectors(values, right, left), change)

# The input is taken to be Hermitian: so is its gradient, and only that part of a tangent counts.
eigh_gradient(A, values, vectors, grad_values, grad_vectors): |
  loose, weights = _repeated(values)[..., None, :], grad_values[..., None, :]
  idle = loose & (weights == 0)
  if grad_vectors is None:
      basis = frozen(idle, vectors)
      return (basis * _only_zeros(weights, idle)) @ basis.mH
  idle = idle & ~touched(grad_vectors)
  basis = frozen(idle, vectors)
  turn = eigen_solved(hermitian_part(A), values, vectors, vectors, grad_vectors, loose, idle)
  return hermitian_part((turn + basis * _only_zeros(weights, idle)) @ basis.mH)

_eigh:
  backward:
    A: _eigh_backward(A, values, vectors, grad_values, None if grad_vectors is None else grad_vectors)
  forward:
    let: |
      moved = hermitian_part(A_t) @ vectors
      turn = _eigen_solve(hermitian_part(A), values.to(A.dtype), vectors, vectors, moved)
    values: real(column_products(vectors, moved))[..., 0, :]
    vectors: undefined_where(_repeated(values)[..., None, :], turn)

# A defective eigenvalue, whose left vector is zero, has no derivative either.
eig_gradient(A, values, right, left, grad_values, grad_right, grad_left): |
  loose, weights = loose_eigenvectors(values, right, left), grad_values[..., None, :]
  idle = loose & (weights == 0)
  for grad in (grad_right, grad_left):
      idle = idle if grad is None else idle & ~touched(grad)
  basis, dual = frozen(idle, right), where(idle, right.detach(), left)
  columns = dual * _only_zeros(weights, idle | ~touched(left))
  if grad_right is not None:
      columns = columns + eigen_solved(A.mH, conj(values), left, right, grad_right, loose, idle)
  if grad_left is None:
      return columns @ basis.mH
  return columns @ basis.mH + dual @ eigen_solved(A, values, right, left, grad_left, loose, idle).mH

_eig:
  backward:
    A: >-
      eig_gradient(A.to(right.dtype), values, right, left, grad_values,
      None if grad_right is None else grad_right, None if grad_left is None else grad_left)
  forward:
    let: |
      matrix, change = A.to(right.dtype), A_t.to(right.dtype)
      loose, moved = loose_eigenvectors(values, right, left), change @ right
    values: undefined_where(~touched(left), column_products(left, moved))[..., 0, :]
    right: undefined_where(loose, _eigen_solve(matrix, values, right, left, moved))
    left: undefined_where(loose, _eigen_solve(matrix.mH, conj(values), left, right, change.mH @ left))

# The parts of two columns that `_singular_solve` leaves out, as multiples of U's and V's.
along_vectors(U, V, upper, lower): |
  a, b = column_products(U, upper), column_products(V, lower)
  phase = (a - real(a) + b - real(b)) / 2
  return real(a) + phase, real(b) + phase

singular_solved(A, U, S, V, upper, lower, idle): |
  x, y = _singular_solve(A, U, S, V, upper, lower)
  return where(idle, upper, x), where(idle, lower, y)

_singular_solve:
  backward:
    let: |
      loose = loose_singular_vectors(S, U) | loose_singular_vectors(S, V)
      idle = loose & ~touched(grad_X) & ~touched(grad_Y)
      pulled = singular_solved(A, U, S, V, _only_zeros(grad_X, loose), _only_zeros(grad_Y, loose), idle)
      p, q = where(idle, 0, pulled[0]), where(idle, 0, pulled[1])
      x, y = where(idle, 0, X), where(idle, 0, Y)
      given, asked = along_vectors(U, V, upper, lower), along_vectors(U, V, grad_X, grad_Y)
    A: p @ y.mH + x @ q.mH
    U: where(idle, 0, -p * conj(given[0]) - x * conj(asked[0]))
    S: -real(column_products(x, p) + column_products(y, q))[..., 0, :]
    V: where(idle, 0, -q * conj(given[1]) - y * conj(asked[1]))
    upper: pulled[0]
    lower: pulled[1]
  forward:
    let: |
      loose = loose_singular_vectors(S, U) | loose_singular_vectors(S, V)
      given, turned = along_vectors(U, V, upper, lower), along_vectors(U_t, V_t, X, Y)
      change = _singular_solve(
          A, U, S, V,
          upper_t + A_t @ Y - S_t[..., None, :] * X - U_t * given[0],
          lower_t + A_t.mH @ X - S_t[..., None, :] * Y - V_t * given[1],
      )
    X: undefined_where(loose, change[0] - U * turned[0])
    Y: undefined_where(loose, change[1] - V * turned[1])

svd_gradient(A, U, S, V, grad_U, grad_S, grad_Vh): |
  loose_U, loose_V = loose_singular_vectors(S, U), loose_singular_vectors(S, V)
  weights = grad_S[..., None, :]
  idle = (loose_U | loose_V) & (weights == 0)
  if grad_U is None and grad_Vh is None:
      return (frozen(idle, U) * _only_zeros(weights, idle)) @ frozen(idle, V).mH
  upper = zeros_like(U) if grad_U is None else _only_zeros(grad_U, loose_U)
  lower = zeros_like(V) if grad_Vh is None else _only_zeros(grad_Vh.mH, loose_V)
  idle = idle & ~touched(upper) & ~touched(lower)
  x, y = singular_solved(A, U, S, V, upper, lower, idle)
  left, right = frozen(idle, U), frozen(idle, V)
  return (x + left * _only_zeros(weights, idle)) @ right.mH + left @ y.mH

_svd:
  constant_results: [more_U, more_Vh]
  backward:
    A: >-
      _svd_backward(A, U, S, Vh, None if grad_U is None else grad_U, grad_S,
      None if grad_Vh is None else grad_Vh)
  forward:
    let: |
      moved = A_t @ Vh.mH
      turn = _singular_solve(A, U, S, Vh.mH, moved, A_t.mH @ U)
    U: undefined_where(loose_singular_vectors(S, U), turn[0])
    S: real(column_products(U, moved))[..., 0, :]
    Vh: undefined_where(loose_singular_vectors(S, Vh.mH), turn[1]).mH
