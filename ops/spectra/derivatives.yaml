# Where values repeat, their own derivatives are those along the vectors returned: exact for a
# function that treats the repeated values alike, and a subgradient for others. The vectors have none.

linalg.eigvalsh: composite
linalg.eigvals: composite
linalg.svdvals: composite

on_diagonal(matrix): eye(matrix.shape[-1], dtype=bool_, device=matrix.device)
diagonal_matrix(values): _undiagonal(values, (*values.shape, values.shape[-1]), 0, values.ndim - 1, values.ndim)
skew_part(matrix): (matrix - matrix.mH) / 2

# Which columns have a gradient, as a row; and which pairs of columns.
touched(grad): sum(grad != 0, -2, True) > 0
paired(columns): columns | columns.mT

# A divisor that is only rounding noise would give a finite quotient that means nothing. So it
# becomes 0 wherever the quotient matters.
denoised(divisor, values, matters): |
  noise = 16 * spectra.epsilon(values.dtype) * extreme_size(abs(values), -1, True, False)
  return where((abs(divisor) <= noise[..., None, None]) & matters, 0, divisor)

# Element (i, j) divided by values[j] - values[i], and 0 on the diagonal.
over_gaps(matrix, values, matters): |
  gaps = denoised(values[..., None, :] - values[..., None], values, matters)
  return where(on_diagonal(matrix), 0, matrix) / where(on_diagonal(matrix), 1, gaps)

# Element (i, j) of a skew matrix divided by values[i] + values[j].
over_sums(matrix, values, matters): |
  sums = denoised(values[..., None, :] + values[..., None], values, matters)
  return matrix / (sums if matrix.is_complex() else where(on_diagonal(matrix), 1, sums))

# The part of each column that lies outside the basis, divided by its singular value.
outside(matrix, basis, values, matters): |
  if basis.shape[-2] == basis.shape[-1]:
      return zeros_like(matrix)
  return (matrix - basis @ (basis.mH @ matrix)) / denoised(values[..., None, :], values, matters)

# The input is taken to be Hermitian: so is its gradient, and only that part of a tangent counts.
eigh_gradient(values, vectors, grad_values, grad_vectors): |
  if grad_vectors is None:
      return (vectors * grad_values[..., None, :]) @ vectors.mH
  turn = over_gaps(skew_part(vectors.mH @ grad_vectors), values, paired(touched(grad_vectors)))
  return vectors @ (turn + diagonal_matrix(grad_values)) @ vectors.mH

_eigh:
  backward:
    A: eigh_gradient(values, vectors, grad_values, None if grad_vectors is None else grad_vectors)
  forward:
    let: inner = vectors.mH @ hermitian_part(A_t) @ vectors
    values: real(diagonal(inner, 0, -2, -1))
    vectors: vectors @ over_gaps(inner, values, True)

# The vectors of a defective matrix are dependent up to rounding, and nothing has a derivative.
dual_vectors(vectors): |
  dual = _inverse(vectors, False)
  return dual * where(abs(dual) > spectra.epsilon(vectors.dtype) ** -0.75, nan, 1)

keeping_length(change, vectors): change - vectors * real(sum(conj(vectors) * change, -2, True))

eig_turn(values, vectors, grad): >-
  over_gaps(vectors.mH @ keeping_length(grad, vectors), conj(values), paired(touched(grad)))

_eig:
  backward:
    let: dual = dual_vectors(vectors).mH
    A: >-
      (dual * grad_values[..., None, :] if grad_vectors is None else
      dual @ (eig_turn(values, vectors, grad_vectors) + diagonal_matrix(grad_values))) @ vectors.mH
  forward:
    let: inner = dual_vectors(vectors) @ A_t.to(vectors.dtype) @ vectors
    values: diagonal(inner, 0, -2, -1)
    vectors: keeping_length(vectors @ over_gaps(inner, values, True), vectors)

svd_vector_gradient(U, S, V, grad_U, grad_V): |
  left, right = skew_part(U.mH @ grad_U), skew_part(V.mH @ grad_V)
  used = touched(grad_U) | touched(grad_V)
  inner = over_gaps(left + right, S, paired(used)) + over_sums(left - right, S, paired(used))
  return (U @ inner + outside(grad_U, U, S, used)) @ V.mH + U @ outside(grad_V, V, S, used).mH

_svd:
  constant_results: [more_U, more_Vh]
  backward:
    let: |
      of_values = (U * grad_S[..., None, :]) @ Vh
      only_values = grad_U is None and grad_Vh is None
    A: >-
      of_values if only_values else of_values + svd_vector_gradient(
        U, S, Vh.mH, zeros_like(U) if grad_U is None else grad_U,
        (zeros_like(Vh) if grad_Vh is None else grad_Vh).mH)
  forward:
    let: |
      moved = A_t @ Vh.mH
      inner = U.mH @ moved
      together, apart = over_gaps(hermitian_part(inner), S, True), over_sums(skew_part(inner), S, True)
    U: U @ (together + apart) + outside(moved, U, S, True)
    S: real(diagonal(inner, 0, -2, -1))
    Vh: (Vh.mH @ (together - apart) + outside(A_t.mH @ U, Vh.mH, S, True)).mH
