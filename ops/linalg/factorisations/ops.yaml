imports:
  - opgrad_runtime.kernels.linalg.regular_gradients as regular_gradients
  - opgrad_runtime.kernels.linalg.spectra_perturbation as spectra_perturbation
  - opgrad_runtime.kernels.linalg.solvers as solvers

templates:
  - &lapack {dtype: {inputs: inexact, refuse: float16}, complex: true}
  - &matrices
    A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}

helpers:
  cholesky_factor(A, upper, strict): _cholesky(A.mT, strict).mT if upper else _cholesky(A, strict)

  lower_factor(packed): |
    rows, count = packed.shape[-2], builtins.min(packed.shape[-2:])
    return tril(packed[..., :count], -1) + identity_like(packed, rows, count)

  upper_factor(packed): triu(narrow(packed, -2, 0, builtins.min(packed.shape[-2:])))

  permutation_matrix(packed, pivots): |
    rows = packed.shape[-2]
    return _swap_rows(identity_like(packed, rows, rows), pivots, True)

  # Which columns hold anything but zeros, as a row.
  touched(matrix): sum(matrix != 0, -2, True) > 0
  frozen(mask, matrix): where(mask, matrix.detach(), matrix)

ops:
  - op: _cholesky(Tensor A, bool strict) -> Tensor
    raises: true
    <<: *lapack
    shape: (..., n, n) -> (..., n, n)
    lowering: linalg.cholesky
    kernel: solvers.cholesky(xp, A, strict)

  - op: _cholesky_backward(Tensor change, Tensor factor) -> Tensor
    composite: |
      inner = _solve_triangular(factor.mH, lower_half(factor.mH @ tril(change)), True, False)
      return hermitian_part(right_divided(inner, factor, False))
    on_arrays: solvers.cholesky_backward(change, factor)

  - op: linalg.cholesky(Tensor A, *, bool upper=False) -> Tensor
    doc: >-
      The lower triangular L with L @ L.mH = A, or L.mH if `upper`. A is taken to be Hermitian, and
      raises LinAlgError if it is not positive definite.
    variants: [out]
    check: *matrices
    composite: cholesky_factor(A, upper, True)
    samples: ["spd(3)", "spd(2, 3), upper=True"]
    invalid: ["-spd(3)", "t(2, 3)"]
    reference: np.linalg.cholesky(A, upper=upper)

  - op: linalg.cholesky_ex(Tensor A, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)
    doc: >-
      Like `linalg.cholesky`, but raising only with `check_errors`. `info` is 0, or the order of the
      first leading block that is not positive definite; from there on the factor holds NaNs.
    variants: [out]
    check: *matrices
    composite: |
      factor = cholesky_factor(A, upper, check_errors)
      sound = sum(~isnan(diagonal(factor, 0, -2, -1)), -1)
      return factor, where(sound == A.shape[-1], 0, sound + 1).to(int32)
    samples: ["spd(2, 3)"]
    invalid: ["-spd(3), check_errors=True"]
    reference: (np.linalg.cholesky(A), np.zeros(A.shape[:-2], "int32"))

  - op: cholesky(Tensor input, bool upper=False) -> Tensor
    doc: The same as `linalg.cholesky`.
    variants: [method, out]
    composite: linalg.cholesky(input, upper=upper)
    samples: ["spd(3), True"]
    reference: np.linalg.cholesky(input, upper=upper)

  - op: _lu_factor(Tensor A, bool pivot, bool strict) -> (Tensor LU, Tensor pivots)
    raises: true
    dtype: {inputs: inexact, refuse: float16, pivots: int32}
    complex: true
    shape: (..., m, n) -> (..., m, n), (..., min(m, n))
    kernel: solvers.lu_factor(xp, A, pivot, strict)

  - op: _swap_rows(Tensor input, Tensor pivots, bool undo) -> Tensor
    raises: true
    dtype: {inputs: same, pivots: index}
    complex: true
    shape: (..., m, n), (..., k) -> (..., m, n)
    kernel: solvers.swap_rows(xp, input, pivots, undo)

  - op: linalg.lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)
    doc: >-
      The factors of `linalg.lu` packed into one matrix, and the row, counted from 1, that each row was
      swapped with. A singular matrix raises LinAlgError.
    variants: [out]
    composite: _lu_factor(A, pivot, True)
    samples: ["invertible(3)", "invertible(4)[:, :2]", "invertible(4)[:3]"]
    invalid: ["t(2, 2) * 0"]
    reference: (scipy.linalg.lu_factor(A)[0], scipy.linalg.lu_factor(A)[1] + 1)

  - op: linalg.lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)
    doc: >-
      A = P @ L @ U, with a permutation P, a lower triangular L with ones on its diagonal, and an upper
      triangular U. Without `pivot`, P is empty.
    variants: [out]
    composite: lu_unpack(*_lu_factor(A, pivot, not pivot), True, pivot)
    samples: ["invertible(2, 3)", "invertible(9, 2)", "invertible(4)[:, :2]", "invertible(4)[:3]"]
    invalid: ["t(3)"]
    reference: scipy.linalg.lu(A)

  - op: >-
      lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True)
      -> (Tensor P, Tensor L, Tensor U)
    doc: The factors of `linalg.lu` from the results of `linalg.lu_factor`. Those not asked for are empty.
    variants: [out]
    check:
      LU_data.ndim >= 2: expected at least 2 dimensions, got shape {LU_data.shape}
      not unpack_pivots or LU_pivots.shape == (*LU_data.shape[:-2], builtins.min(LU_data.shape[-2:])):
        pivots of shape {LU_pivots.shape} do not fit factors of shape {LU_data.shape}
    composite: |
      return (
          permutation_matrix(LU_data, LU_pivots) if unpack_pivots else LU_data.new_empty(0),
          lower_factor(LU_data) if unpack_data else LU_data.new_empty(0),
          upper_factor(LU_data) if unpack_data else LU_data.new_empty(0),
      )
    samples: ["t(3, 3), tensor([3, 3, 3]).int()", "t(3, 2), tensor([2, 3]).int()"]
    invalid: ["t(2, 2), tensor([0, 1]).int()", "t(2, 2), tensor([1]).int()"]

  - op: linalg.lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor
    doc: >-
      The X with A @ X = B, or with X @ A = B if not `left`, from the results of `linalg.lu_factor`.
      With `adjoint`, A.mH stands for A.
    variants: [out]
    check:
      pivots.shape == LU.shape[:-1]: pivots of shape {pivots.shape} do not fit factors of shape {LU.shape}
    composite: |
      sides = B if left else B.mH
      if left != adjoint:
          half = _solve_triangular(LU, _swap_rows(sides, pivots, False), False, True)
          found = _solve_triangular(LU, half, True, False)
      else:
          half = _solve_triangular(LU.mH, sides, False, False)
          found = _swap_rows(_solve_triangular(LU.mH, half, True, True), pivots, True)
      return found if left else found.mH
    samples:
      - t(3, 3, low=1, high=2), tensor([3, 3, 3]).int(), t(3, 2)
      - t(3, 3, low=1, high=2), tensor([2, 3, 3]).int(), t(3, 2), adjoint=True
      - t(3, 3, low=1, high=2), tensor([2, 3, 3]).int(), t(2, 3), left=False
    reference: |
      trans = 2 * (left == adjoint)
      found = scipy.linalg.lu_solve((LU, pivots - 1), B if left else B.conj().T, trans)
      return found if left else found.conj().T

  - op: _undefined(Tensor input, int rows, int columns) -> Tensor
    doc: A linear map that does not exist. It gives zeros for a matrix of zeros, and else NaNs.
    complex: true
    shape: (..., m, n) -> (..., rows, columns)
    kernel: xp.where(input.any((-2, -1), keepdims=True), xp.nan, xp.zeros((rows, columns), input.dtype))

  - op: _only_zeros(Tensor input, Tensor mask) -> Tensor
    doc: The input, with `_undefined` applied to each element under the mask.
    family: pointwise
    dtype: {mask: bool}
    complex: true
    kernel: xp.where(mask & (input != 0), xp.nan, input)

  - op: _dependent_columns(Tensor R) -> Tensor
    dtype: bool
    complex: true
    shape: (..., n, n) -> (..., n)
    kernel: spectra_perturbation.dependent_columns(xp, R)

  - op: _complement(Tensor basis, Tensor rest, Tensor loose, bool determined) -> Tensor
    doc: >-
      A copy of `rest`, whose columns complete those of `basis`. It moves with the basis if that
      determines it, and otherwise has no derivative. The `loose` columns of the basis have none.
    dtype: {inputs: inexact, loose: bool}
    complex: true
    shape: (..., m, k), (..., m, r), (..., j, k) -> (..., m, r)
    kernel: rest.copy()

  - op: _qr(Tensor A, bool complete) -> (Tensor Q, Tensor R, Tensor rest)
    doc: "`rest` holds the further columns of a complete Q."
    <<: *lapack
    shape: (..., m, n) -> (..., m, min(m, n)), (..., min(m, n), n), (..., m, max(m - n, 0) * complete)
    kernel: |
      basis, factor = solvers.qr(xp, A, complete)
      count = min(A.shape[-2:])
      return basis[..., :count].copy(), factor[..., :count, :], basis[..., count:].copy()

  - op: _qr_backward(Tensor A, Tensor Q, Tensor R, Tensor of_Q, Tensor of_R) -> Tensor
    composite: qr_gradient(A, Q, R, of_Q, of_R)
    on_arrays: regular_gradients.qr(Q, R, of_Q, of_R)

  - op: linalg.qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R)
    doc: >-
      A = Q @ R, with orthonormal columns in Q and an upper triangular R. Q is square in the mode
      "complete" and empty in the mode "r". From the first column of A that depends on those before it,
      the columns of Q and the rows of R have no finite derivative.
    variants: [out]
    check:
      A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}
      mode in ("reduced", "complete", "r"): the mode must be "reduced", "complete" or "r", got {mode}
    composite: |
      basis, factor, rest = _qr(clone(A), mode == "complete")  # backward reads the clone
      if rest.shape[-1]:
          determined = rest.shape[-1] == 1 and not A.is_complex()
          loose = _dependent_columns(factor)[..., None, :]
          basis = cat([basis, _complement(basis, rest, loose, determined)], -1)
          factor = _unslice(factor, A.shape, (..., builtins.slice(A.shape[-1]), builtins.slice(None)))
      return A.new_empty(0) if mode == "r" else basis, factor
    samples:
      - invertible(2, 3)
      - invertible(4)[:, :2], const("reduced")  # the rest of a complete basis has no derivative
      - cat([invertible(2), t(2, 2)], 1), "complete"
      - invertible(3), "r"
    invalid: ["t(3)", 't(3, 3), "full"']
    reference: (np.empty(0), np.linalg.qr(A, mode)) if mode == "r" else tuple(np.linalg.qr(A, mode))

  - op: linalg.householder_product(Tensor input, Tensor tau) -> Tensor
    doc: >-
      The leading columns of the product of the reflections I - tau[i] * v @ v.mH, where v is column i
      of the input below its diagonal, with a one on it.
    <<: *lapack
    variants: [out]
    aliases: [orgqr]
    check:
      input.ndim == tau.ndim + 1 >= 2 and input.shape[:-2] == tau.shape[:-1]:
        the shapes {input.shape} and {tau.shape} must be (..., m, n) and (..., k)
      input.shape[-2] >= input.shape[-1] >= tau.shape[-1]:
        the shapes {input.shape} and {tau.shape} must have m >= n >= k
    composite: |
      # The product is I - V @ T @ V.mH, where T solves a triangular system.
      rows, columns = input.shape[-2:]
      vectors = lower_factor(input[..., : tau.shape[-1]])
      scaled = tau[..., None] * vectors.mH
      weights = _solve_triangular(scaled @ vectors, scaled[..., :columns], True, True)
      return identity_like(input, rows, columns) - vectors @ weights
    samples: ["t(4, 3), t(3)", "t(4, 3), t(2)"]
    invalid: ["t(3, 4), t(3)"]
    reference: scipy.linalg.get_lapack_funcs("orgqr", (input,))(input, tau)[0]
