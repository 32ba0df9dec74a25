imports:
  - opgrad_runtime.kernels.linalg.matrix_functions as matrix_functions
  - opgrad_runtime.kernels.linalg.spectra as spectra

templates:
  - &matrices
    A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}

helpers:
  # Each tolerance as a tensor. The relative one has a default unless the absolute one is positive.
  tolerances(A, atol, rtol): |
    zero = zeros((), dtype=A.dtype.to_real(), device=A.device)
    if not A.numel():
        return zero, zero
    absolute = zero + (0 if atol is None else atol)
    default = zero + spectra.epsilon(A.dtype) * builtins.max(A.shape[-2:])
    relative = where(absolute > 0, 0, default) if rtol is None else zero + rtol
    if absolute.is_complex() or relative.is_complex():
        raise RuntimeError("a tolerance must be real")
    return absolute, relative

ops:
  - op: linalg.matrix_exp(Tensor A) -> Tensor
    doc: The exponential of each matrix, I + A + A @ A / 2 + ...
    dtype: {inputs: inexact, refuse: float16}
    complex: true
    shape: (..., n, n) -> (..., n, n)
    kernel: matrix_functions.exponential(xp, A)
    samples: ["t(3, 3)", "t(2, 2, 2) * 3", "t(1, 1)"]
    invalid: ["t(2, 3)"]
    reference: scipy.linalg.expm(A)

  - op: matrix_exp(Tensor input) -> Tensor
    doc: The same as `linalg.matrix_exp`.
    variants: [method]
    composite: linalg.matrix_exp(input)
    samples: ["t(2, 2)"]
    reference: scipy.linalg.expm(input)

  - op: linalg.matrix_power(Tensor A, int n) -> Tensor
    doc: Each matrix multiplied by itself `n` times. A negative `n` gives powers of the inverse.
    variants: [out]
    check:
      A.ndim >= 2 and A.shape[-2] == A.shape[-1]: expected square matrices, got shape {A.shape}
    composite: |
      if n == 0:
          return where(ones((), dtype=bool_, device=A.device), identity_like(A, *A.shape[-2:]), A)
      base = _inverse(A, True) if n < 0 else A
      power = base
      for digit in bin(builtins.abs(n))[3:]:
          power = power @ power @ base if digit == "1" else power @ power
      return clone(A) if n == 1 else power
    samples: ["t(2, 2, 2), 5", "t(3, 3), 0", "t(3, 3), 1", "invertible(3), -2"]
    invalid: ["t(2, 3), 2"]
    reference: np.linalg.matrix_power(A, n)

  - op: matrix_power(Tensor input, int n) -> Tensor
    doc: The same as `linalg.matrix_power`.
    variants: [method, out]
    composite: linalg.matrix_power(input, n)
    samples: ["t(2, 2), 3"]
    reference: np.linalg.matrix_power(input, n)

  - op: _pinv(Tensor A, Tensor atol, Tensor rtol, bool hermitian) -> (Tensor P, Tensor rank, Tensor exact)
    dtype: {inputs: inexact, refuse: float16, atol: any, rtol: any, rank: int64, exact: bool}
    complex: true
    shape: (..., m, n), (...), (...) -> (..., n, m), (...), (...)
    kernel: spectra.pseudoinverse(xp, A, atol, rtol, hermitian)

  - op: linalg.pinv(Tensor A, Any rcond=None, bool hermitian=False, *, Any atol=None, Any rtol=None) -> Tensor
    doc: >-
      The pseudoinverse, in which singular values up to max(atol, rtol * the largest) count as 0.
      `rcond` is another name for `rtol`. Derivatives are those among matrices of the same rank.
    variants: [out]
    check:
      A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}
      A.is_floating_point() or A.is_complex(): expected floating or complex input, got {A.dtype}
      rcond is None or rtol is None: give `rcond` or `rtol`, not both
      not hermitian or A.shape[-2] == A.shape[-1]: a Hermitian matrix is square, got shape {A.shape}
    composite: _pinv(A, *tolerances(A, atol, rcond if rtol is None else rtol), hermitian)[0]
    samples: ["invertible(2, 4)[..., :2]", "invertible(4)[:3]", "spd(3), hermitian=True"]
    invalid: ["t(3)"]
    reference: np.linalg.pinv(A)

  - op: pinverse(Tensor input, float rcond=1e-15) -> Tensor
    doc: The same as `linalg.pinv`, with a fixed relative tolerance.
    variants: [method]
    composite: linalg.pinv(input, rcond)
    samples: ["invertible(3)[:2]"]
    reference: np.linalg.pinv(input)

  - op: >-
      linalg.matrix_rank(Tensor A, Any tol=None, bool hermitian=False, *, Any atol=None,
      Any rtol=None) -> Tensor
    doc: The number of singular values above max(atol, rtol * the largest). `tol` is an absolute tolerance.
    variants: [out]
    check:
      A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}
      tol is None or (atol is None and rtol is None): give `tol`, or `atol` and `rtol`
    composite: |
      sizes = abs(linalg.eigvalsh(A.detach())) if hermitian else linalg.svdvals(A.detach())
      absolute, relative = tolerances(A, atol, rtol) if tol is None else tolerances(A, tol, 0)
      limit = maximum(absolute, relative * extreme_size(sizes, -1, True, False))
      return sum(sizes > limit[..., None], -1)
    samples: ["t(2, 3, 4)", "t(3, 3) * tensor([1, 1, 0])", "spd(3), hermitian=True", "t(3, 3), 100.0"]
    reference: np.linalg.matrix_rank(A, tol)

  - op: >-
      linalg.lstsq(Tensor A, Tensor B, float? rcond=None, *, str? driver=None)
      -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)
    doc: >-
      The shortest X that minimises the norm of A @ X - B. The driver selects what else is not empty:
      "gelsy" (the default) the rank, "gels" the squared residuals of a tall A, and "gelsd" or "gelss"
      both and the singular values.
    dtype: {inputs: inexact, refuse: float16}
    complex: true
    check:
      A.ndim >= 2 and A.ndim - B.ndim in (0, 1): the shapes {A.shape} and {B.shape} do not form a system
      driver in (None, "gels", "gelsy", "gelsd", "gelss"): there is no driver {driver}
    composite: |
      vectors = B.ndim == 1 or B.shape == A.shape[:-1]
      sides = B[..., None] if vectors else B
      inverted, count, _ = _pinv(A, *tolerances(A, None, None if driver == "gels" else rcond), False)
      found = _matmul(inverted, sides)
      squares = values = zeros(0, dtype=A.dtype.to_real(), device=A.device)
      if driver not in (None, "gelsy") and A.shape[-2] > A.shape[-1]:
          misfit = A @ found - sides
          squares = sum(real(misfit * conj(misfit)), -2)
      if driver in ("gelsd", "gelss"):
          values = linalg.svdvals(A)
      return found[..., 0] if vectors else found, squares, count.new_empty(0) if driver == "gels" else count, values
    samples:
      - invertible(4)[:, :2], t(4, 3), const(None), driver="gelsd"
      - invertible(4)[:2], t(2), driver="gelss"
    invalid: ["t(3, 2), t(4, 2)", 't(3, 2), t(3), driver="qr"']
    reference: np.linalg.lstsq(A, B)

  - op: linalg.cond(Tensor A, Any p=None) -> Tensor
    doc: The norm of each matrix times that of its inverse, in the matrix norm `p`, which is 2 by default.
    variants: [out]
    check: *matrices
    composite: |
      if p not in (None, 2, -2):
          inverted = linalg.matrix_norm(_inverse(A, False), p) if p != "nuc" else sum(1 / linalg.svdvals(A), -1)
          size = linalg.matrix_norm(A, p)
          if A.shape[-2] != A.shape[-1]:
              raise RuntimeError(f"the norm {p} needs square matrices, got shape {tuple(A.shape)}")
          return where(isnan(size * inverted) & ~isnan(size), inf, size * inverted)
      values = linalg.svdvals(A)
      if not values.shape[-1]:
          return sum(values, -1)
      return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    samples: ["t(2, 5, 2)", "t(4, 2), -2", "invertible(3), 1", 'invertible(3), "fro"']
    invalid: ["t(2, 3), 1", 't(2, 3), "nuc"', "t(2, 2), 3"]
    reference: np.linalg.cond(A, p)

  - op: linalg.vander(Tensor x, *, int? N=None) -> Tensor
    doc: The powers 0 to N - 1 of each element, along a new last dimension. N defaults to the last length.
    dtype: accumulate
    complex: true
    composite: |
      column = x[..., None] if x.ndim else reshape(x, (1, 1))
      count = column.shape[-2] if N is None else N
      if count < 2:
          raise RuntimeError(f"N must be at least 2, got {count}")
      return cat([ones_like(column), cumprod(column.expand(*column.shape[:-1], count - 1), -1)], -1)
    samples: ["t(3)", "t(2, 3), N=4"]
    invalid: ["t(3), N=1"]
    reference: x[..., None] ** np.arange(N or x.shape[-1])

  - op: linalg.diagonal(Tensor A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
    doc: A view of a diagonal, by default of the last two dimensions.
    composite: diagonal(A, offset, dim1, dim2)
    samples: ["t(2, 3, 4)", "t(3, 4), offset=1"]
    reference: np.diagonal(A, offset, dim1, dim2)
