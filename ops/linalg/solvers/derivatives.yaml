_solve:
  backward:
    let: pulled = _solve(A.mH, grad)
    A: _matmul(-pulled, result.mH)
    B: pulled
  forward: _solve(A, B_t if A_t is None else (0 if B_t is None else B_t) - _matmul(A_t, result))

_factor_and_solve:
  constant_results: [LU]
  backward:
    let: pulled = _solve_transposed(A, grad_X, LU, pivots)
    A: _matmul(-pulled, X.mT)
    B: pulled
  forward:
    X: _solve(A, B_t if A_t is None else (0 if B_t is None else B_t) - _matmul(A_t, X))

_solve_transposed: composite

_inverse:
  backward:
    A: -_matmul(result.mH, _matmul(grad, result.mH))
  forward: -_matmul(result, _matmul(A_t, result))

_solve_triangular:
  backward:
    let: pulled = _solve_triangular(A.mH, grad, not upper, unit)
    A: triangle(_matmul(-pulled, result.mH), upper, unit)
    B: pulled
  forward:
    let: moved = 0 if A_t is None else _matmul(triangle(A_t, upper, unit), result)
    result: _solve_triangular(A, (0 if B_t is None else B_t) - moved, upper, unit)
