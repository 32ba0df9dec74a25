hermitian_part(matrix): (matrix + matrix.mH) / 2

# The X with X @ factor = matrix.
right_divided(matrix, factor, upper): _solve_triangular(factor.mT, matrix.mT, not upper, False).mT

# The lower triangular X for which X + X.mH is the given Hermitian matrix.
lower_half(matrix): tril(matrix) * (1 - identity_like(matrix, *matrix.shape[-2:]) / 2)

# The input is taken to be Hermitian: so is its gradient, and only that part of a tangent counts.
_cholesky:
  backward:
    let: inner = _solve_triangular(result.mH, lower_half(result.mH @ tril(grad)), True, False)
    A: hermitian_part(right_divided(inner, result, False))
  forward:
    let: inner = _solve_triangular(result, hermitian_part(A_t), False, False)
    result: result @ lower_half(right_divided(inner, result.mH, True))

# The matrix in the top left corner of zeros of the given size.
cornered(matrix, size): |
  rows, columns = matrix.shape[-2:]
  return _unslice(matrix, size, (..., builtins.slice(rows), builtins.slice(columns)))

_lu_factor:
  backward:
    let: |
      count = pivots.shape[-1]
      square = LU[..., :count, :count]
      below, above = tril(grad_LU[..., :count], -1), triu(grad_LU[..., :count, :])
      both = triu(lower_factor(LU).mH @ below) + tril(above @ upper_factor(LU).mH, -1)
      tall = below - cornered(_solve_triangular(square.mH, both, True, True), below.shape)
      left = cornered(right_divided(tall, square.mH, False), LU.shape)
      top = cornered(_solve_triangular(square.mH, above, True, True), LU.shape)
    A: _swap_rows(left + top, pivots, True)
  forward:
    let: |
      count = pivots.shape[-1]
      square, swapped = LU[..., :count, :count], _swap_rows(A_t, pivots, False)
      tall = right_divided(swapped[..., :count], square, True)
      wide = _solve_triangular(square, swapped[..., :count, :], False, True)
      both = right_divided(wide[..., :count], square, True)
      below = tril(tall - lower_factor(LU) @ triu(both), -1)
      above = triu(wide - tril(both, -1) @ upper_factor(LU))
    LU: cornered(below, LU.shape) + cornered(above, LU.shape)

_swap_rows:
  backward:
    input: _swap_rows(grad, pivots, not undo)
  forward: linear

_undefined:
  backward:
    input: _undefined(grad, input.shape[-2], input.shape[-1])
  forward: linear

_complement:
  backward:
    basis: -result @ (grad.mH @ basis) if determined else _undefined(grad, *basis.shape[-2:])
    rest: non_differentiable
  forward: -basis @ (basis_t.mH @ result) if determined else _undefined(basis_t, *rest.shape[-2:])

# R keeps a real diagonal, which fixes the phases of Q.
_qr:
  constant_results: [rest]
  backward:
    let: half = lower_half((grad_R @ R.mH - Q.mH @ grad_Q).mH)
    A: right_divided(grad_Q + Q @ (half + half.mH), R.mH, False)
  forward:
    let: |
      moved = right_divided(A_t, R, True)
      growth = lower_half(2 * hermitian_part(Q.mH @ moved)).mH
    Q: moved - Q @ growth
    R: growth @ R
