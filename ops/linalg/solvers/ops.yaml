imports: [opgrad_runtime.kernels.linalg.solvers as solvers]

templates:
  - &lapack {dtype: {inputs: inexact, refuse: float16}, complex: true}

helpers:
  triangle(matrix, upper, strict): >-
    triu(matrix, 1 if strict else 0) if upper else tril(matrix, -1 if strict else 0)
  identity_like(matrix, rows, columns): eye(rows, columns, dtype=matrix.dtype, device=matrix.device)
  # For a large matrix it pays to keep the factors for the backward pass.
  solution(A, B): |
    if A.ndim == B.ndim == 2 and A.shape[0] >= 64 and A.device.type == "cpu" and not A.is_complex():
        return _factor_and_solve(A, B)[0]
    return _solve(A, B)

ops:
  - op: _solve(Tensor A, Tensor B) -> Tensor
    raises: true
    <<: *lapack
    shape: (..., n, n), (..., n, k) -> (..., n, k)
    lowering: linalg.solve
    kernel: solvers.solve(xp, A, B)
    on_arrays: kernel

  - op: _factor_and_solve(Tensor A, Tensor B) -> (Tensor X, Tensor LU, Tensor pivots)
    raises: true
    dtype: {inputs: inexact, refuse: float16, pivots: int32}
    shape: (..., n, n), (..., n, k) -> (..., n, k), (..., n, n), (..., n)
    kernel: solvers.factor_and_solve(A, B)

  - op: _solve_transposed(Tensor A, Tensor B, Tensor LU, Tensor pivots) -> Tensor
    dtype: {inputs: inexact, LU: any, pivots: index}
    shape: (..., n, n), (..., n, k), (..., n, n), (..., n) -> (..., n, k)
    kernel: solvers.solve_factored(LU, pivots, B, True)
    composite: _solve(A.mT, B)

  - op: linalg.solve(Tensor A, Tensor B, *, bool left=True) -> Tensor
    doc: >-
      The X with A @ X = B, or with X @ A = B if not `left`. B holds vectors if it has one dimension or
      the shape A.shape[:-1]. A singular A raises LinAlgError.
    variants: [out]
    composite: |
      if B.ndim != 1 and B.shape != A.shape[:-1]:
          return solution(A, B) if left else solution(A.mT, B.mT).mT
      if not left:
          raise RuntimeError(f"with left=False, B must hold matrices, got shape {tuple(B.shape)}")
      return _slice(solution(A, _slice(B, (..., None))), (..., 0))
    samples:
      - invertible(3), t(3)
      - invertible(2, 3), t(3, 2)
      - invertible(3), t(2, 4, 3), left=False
    invalid: ["t(2, 3), t(2)", "t(3, 3), t(2)", "t(2, 2) * 0, t(2)"]
    reference: np.linalg.inv(A) @ B if left else B @ np.linalg.inv(A)

  - op: _inverse(Tensor A, bool strict) -> Tensor
    doc: Unless `strict`, a singular matrix gives NaNs.
    raises: true
    <<: *lapack
    shape: (..., n, n) -> (..., n, n)
    lowering: linalg.inverse
    kernel: solvers.inverse(xp, A, strict)
    on_arrays: kernel

  - op: linalg.inv(Tensor A) -> Tensor
    doc: The inverse of each matrix. A singular one raises LinAlgError.
    variants: [out]
    composite: _inverse(A, True)
    samples: ["invertible(3)", "invertible(2, 3)"]
    invalid: ["t(2, 3)", "t(2, 2) * 0"]
    reference: np.linalg.solve(A, np.eye(A.shape[-1]))

  - op: _vanishing_pivot(Tensor A, Tensor singular) -> Tensor
    doc: The `info` of matrices, of which some are already known to be singular.
    raises: true
    dtype: {inputs: inexact, refuse: float16, singular: bool, result: int32}
    complex: true
    shape: (..., n, n), (...) -> (...)
    kernel: solvers.vanishing_pivot(xp, A, singular)

  - op: linalg.inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)
    doc: >-
      Like `linalg.inv`, but raising only with `check_errors`. `info` is 0, or for a singular matrix
      the position, counted from 1, of the pivot that vanishes; its inverse holds NaNs.
    variants: [out]
    composite: |
      inverted = _inverse(A, check_errors)
      # A matrix is singular if inverting it made NaNs, so that `info` always agrees with the result.
      return inverted, _vanishing_pivot(A, isnan(inverted[..., :1, :1]).flatten(-2).any(-1))
    samples: ["invertible(3)", "invertible(2, 3)", "t(2, 0, 0)"]
    invalid: ["t(2, 3)", "t(2, 2) * 0, check_errors=True"]
    reference: (np.linalg.inv(A), np.zeros(A.shape[:-2], "int32"))

  - op: >-
      linalg.solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False)
      -> (Tensor result, Tensor info)
    doc: Like `linalg.solve`, with the `info` and the NaNs of `linalg.inv_ex`.
    variants: [out]
    composite: |
      system = A.detach() if left else A.detach().mT
      info = _vanishing_pivot(system, linalg.slogdet(system)[0] == 0)
      if check_errors:
          return linalg.solve(A, B, left=left), info
      singular = (info != 0)[..., None, None]
      solved = linalg.solve(where(singular, identity_like(A, *A.shape[-2:]), A), B, left=left)
      holds_vectors = B.ndim == 1 or B.shape == A.shape[:-1]
      return where(singular[..., 0] if holds_vectors else singular, nan, solved), info
    samples:
      - invertible(3), t(3)
      - invertible(2, 3), t(3, 2)
      - invertible(3), t(2, 4, 3), left=False
    invalid: ["t(2, 3), t(2)", "t(2, 2) * 0, t(2), check_errors=True"]
    reference: |
      inverse = np.linalg.inv(A)
      return inverse @ B if left else B @ inverse, np.zeros(A.shape[:-2], "int32")

  - op: inverse(Tensor input) -> Tensor
    doc: The same as `linalg.inv`.
    variants: [method, out]
    composite: _inverse(input, True)
    samples: ["invertible(2, 3)"]
    reference: np.linalg.solve(input, np.eye(input.shape[-1]))

  - op: _solve_triangular(Tensor A, Tensor B, bool upper, bool unit) -> Tensor
    <<: *lapack
    shape: (..., n, n), (..., n, k) -> (..., n, k)
    lowering: linalg.solve_triangular
    kernel: solvers.solve_triangular(xp, A, B, upper, unit)
    on_arrays: kernel

  - op: >-
      linalg.solve_triangular(Tensor A, Tensor B, *, bool upper, bool left=True,
      bool unitriangular=False) -> Tensor
    doc: >-
      The X with A @ X = B, or with X @ A = B if not `left`, reading one triangle of A. With
      `unitriangular` its diagonal counts as ones. A zero on the diagonal gives infinities or NaNs.
    variants: [out]
    composite: |
      if left:
          return _solve_triangular(A, B, upper, unitriangular)
      return _solve_triangular(A.mT, B.mT, not upper, unitriangular).mT
    samples:
      - t(3, 3, low=1, high=2), t(2, 3, 2), upper=True
      - t(2, 3, 3, low=1, high=2), t(2, 3), upper=False, left=False
      - t(9, 2, 2, low=1, high=2), t(9, 2, 1), upper=True
      - t(9, 2, 2), t(2, 2), upper=False, unitriangular=True
    invalid: ["t(3, 3), t(3), upper=True"]
    reference: |
      part = np.triu(A) if upper else np.tril(A)
      inverted = np.linalg.inv(np.where(np.eye(A.shape[-1]) * unitriangular, 1, part))
      return inverted @ B if left else B @ inverted

  - op: cholesky_solve(Tensor input, Tensor input2, bool upper=False) -> Tensor
    doc: The X with A @ X = input, where `input2` is the Cholesky factor of A.
    variants: [method, out]
    composite: |
      lower = input2.mH if upper else input2
      return _solve_triangular(lower.mH, _solve_triangular(lower, input, False, False), True, False)
    samples: ["t(3, 2), t(2, 3, 3, low=1, high=2)", "t(3, 2), t(3, 3, low=1, high=2), True"]
    reference: |
      lower = np.tril(input2.conj().mT if upper else input2)
      return np.linalg.solve(lower @ lower.conj().mT, input)

  - op: cholesky_inverse(Tensor input, bool upper=False) -> Tensor
    doc: The inverse of the matrix whose Cholesky factor is `input`.
    variants: [method, out]
    check:
      input.ndim >= 2: expected at least 2 dimensions, got shape {input.shape}
    composite: |
      lower = input.mH if upper else input
      half = _solve_triangular(lower, identity_like(input, *input.shape[-2:]), False, False)
      return half.mH @ half
    samples: ["t(2, 3, 3, low=1, high=2)", "t(3, 3, low=1, high=2), True"]
    reference: |
      lower = np.tril(input.conj().mT if upper else input)
      return np.linalg.inv(lower @ lower.conj().mT)

  - op: linalg.tensorinv(Tensor A, int ind=2) -> Tensor
    doc: The inverse of A under `tensordot` over `ind` dimensions.
    variants: [out]
    check:
      ind > 0: "`ind` must be positive, got {ind}"
      math.prod(A.shape[:ind]) == math.prod(A.shape[ind:]):
        the shape {A.shape} must hold as many elements before dimension {ind} as from there on
    composite: |
      size = math.prod(A.shape[:ind])
      return reshape(_inverse(reshape(A, (size, size)), True), (*A.shape[ind:], *A.shape[:ind]))
    samples: ["invertible(4).reshape(2, 2, 4)", "invertible(4).reshape(4, 2, 2), 1"]
    invalid: ["t(2, 2, 3)"]
    reference: np.linalg.tensorinv(A, ind)

  - op: linalg.tensorsolve(Tensor A, Tensor B, int[]? dims=None) -> Tensor
    doc: The X with tensordot(A, X, X.ndim) = B, after the dimensions `dims` of A move to its end.
    variants: [out]
    composite: |
      moved = movedim(A, dims, range(A.ndim - len(dims), A.ndim)) if dims else A
      size, count = moved.shape[B.ndim :], B.numel()
      if math.prod(size) != count or moved.numel() != count * count:
          raise RuntimeError(f"the shapes {tuple(A.shape)} and {tuple(B.shape)} give no square system")
      return reshape(solution(reshape(moved, (count, count)), reshape(B, (count, 1))), size)
    samples: ["invertible(4).reshape(2, 2, 4), t(2, 2)", "invertible(4).reshape(2, 2, 4), t(4), (0, 1)"]
    invalid: ["t(2, 2, 3), t(2, 2)"]
    reference: np.linalg.tensorsolve(A, B, dims)
