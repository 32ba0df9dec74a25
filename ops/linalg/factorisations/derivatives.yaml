hermitian_part(matrix): (matrix + matrix.mH) / 2

# The X with X @ factor = matrix.
right_divided(matrix, factor, upper): _solve_triangular(factor.mT, matrix.mT, not upper, False).mT

# The lower triangular X for which X + X.mH is the given Hermitian matrix.
lower_half(matrix): tril(matrix) * (1 - identity_like(matrix, *matrix.shape[-2:]) / 2)

# The input is taken to be Hermitian: so is its gradient, and only that part of a tangent counts.
_cholesky:
  backward:
    A: _cholesky_backward(grad, result)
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

_only_zeros:
  backward:
    input: _only_zeros(grad, mask)
  forward: _only_zeros(input_t, mask)

# A tangent that is NaN under the mask, as is any gradient that is pulled back through it there.
undefined_where(mask, tangent): _only_zeros(tangent, mask) + where(mask, nan, 0).to(tangent.dtype)

# While it has no gradient, the complement must not bring in the loose columns at higher orders.
complement_gradient(basis, rest, loose, grad): |
  idle = touched(loose.mT) & ~touched(grad)
  return -frozen(idle, rest) @ (_only_zeros(grad, idle).mH @ frozen(idle, basis))

complement_change(basis, rest, loose, change): |
  return undefined_where(touched(loose.mT), -basis @ (where(loose, 0, change).mH @ rest))

_complement:
  backward:
    basis: complement_gradient(basis, result, loose, grad) if determined else _undefined(grad, *basis.shape[-2:])
    rest: non_differentiable
  forward: complement_change(basis, result, loose, basis_t) if determined else _undefined(basis_t, *rest.shape[-2:])

# The factors of the leading independent columns, filled up with zeros and with the identity.
sound_factors(Q, R): |
  square = R[..., : R.shape[-2]]
  loose = _dependent_columns(square)[..., None, :]
  return where(loose, 0, Q), where(loose, identity_like(square, *square.shape[-2:]), square), loose

# R keeps a real diagonal, which fixes the phases of Q. Over the dependent columns, and the further
# ones of a wide matrix, R is Q.mH @ A.
qr_gradient(A, Q, R, grad_Q, grad_R): |
  basis, factor, loose = sound_factors(Q, R)
  count, rows = R.shape[-2], _only_zeros(triu(grad_R), loose.mT)
  late, further = where(loose, rows[..., :count], 0), rows[..., count:]
  columns = _only_zeros(grad_Q, loose) + A @ cat([late, further], -1).mH
  half = lower_half(((rows[..., :count] - late) @ factor.mH - basis.mH @ columns).mH)
  found = right_divided(columns + basis @ (half + half.mH + late), factor.mH, False)
  return cat([found, basis @ further], -1) if further.shape[-1] else found

_qr:
  constant_results: [rest]
  backward:
    A: _qr_backward(A, Q, R, grad_Q, grad_R)
  forward:
    let: |
      basis, factor, loose = sound_factors(Q, R)
      count = R.shape[-2]
      moved = right_divided(A_t[..., :count], factor, True)
      inner = basis.mH @ moved
      growth = lower_half(2 * hermitian_part(where(loose, 0, inner))).mH
      turn = moved - basis @ growth
      turned = turn.mH @ A
      square = where(loose, inner + turned[..., :count], growth @ factor)
      further = basis.mH @ A_t[..., count:] + turned[..., count:]
    Q: undefined_where(loose, turn)
    R: triu(undefined_where(loose.mT, cat([square, further], -1)))
