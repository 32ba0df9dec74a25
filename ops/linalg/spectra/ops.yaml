imports:
  - opgrad_runtime.kernels.linalg.regular_gradients as regular_gradients
  - opgrad_runtime.kernels.linalg.spectra_perturbation as spectra_perturbation
  - opgrad_runtime.kernels.linalg.spectra as spectra
  - opgrad_runtime.kernels.shape.triangles as triangles

templates:
  - &matrices
    A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}
  - &triangle
    UPLO in ("L", "U", "l", "u"): UPLO must be "L" or "U", got {UPLO}

helpers:
  # What turns each column so that its first large element is real and positive. With the phase
  # fixed by differentiable operators, even a loss that depends on it has a true derivative.
  phase_fix(vectors): conj(sgn(sum(where(_anchors(vectors), vectors, 0), -2, True)))

  # The vector of a singular value of 0 is free on the longer side, and a complex one in its phase.
  loose_singular_vectors(values, vectors): |
    loose = _repeated(values)
    if vectors.shape[-2] > vectors.shape[-1] or vectors.is_complex():
        loose = loose | _negligible(values)
    return loose[..., None, :]

  completed(basis, rest, values): |
    if not rest.shape[-1]:
        return basis
    loose, determined = loose_singular_vectors(values, basis), rest.shape[-1] == 1
    more = _complement(basis, rest, loose, determined)
    if more.is_complex():
        more = more * phase_fix(frozen(touched(loose.mT), more) if determined else more.detach())
    return cat([basis, more], -1)

ops:
  - op: _anchors(Tensor vectors) -> Tensor
    dtype: bool
    complex: true
    shape: (..., m, n) -> (..., m, n)
    kernel: spectra.anchors(xp, vectors)

  - op: _repeated(Tensor values) -> Tensor
    doc: Which values equal another, to within rounding errors of the largest.
    dtype: bool
    complex: true
    shape: (..., n) -> (..., n)
    kernel: spectra_perturbation.repeated(xp, values)

  - op: _negligible(Tensor values) -> Tensor
    dtype: bool
    shape: (..., n) -> (..., n)
    kernel: spectra_perturbation.negligible(xp, values)

  - op: _eigen_solve(Tensor A, Tensor values, Tensor right, Tensor left, Tensor sides) -> Tensor
    dtype: inexact
    complex: true
    shape: (..., n, n), (..., n), (..., n, n), (..., n, n), (..., n, n) -> (..., n, n)
    kernel: spectra_perturbation.eigen_solve(xp, A, values, right, left, sides)

  - op: >-
      _singular_solve(Tensor A, Tensor U, Tensor S, Tensor V, Tensor upper, Tensor lower)
      -> (Tensor X, Tensor Y)
    dtype: {inputs: inexact, S: any}
    complex: true
    shape: >-
      (..., m, n), (..., m, k), (..., k), (..., n, k), (..., m, k), (..., n, k)
      -> (..., m, k), (..., n, k)
    kernel: spectra_perturbation.singular_solve(xp, S, U, V, upper, lower)

  # Backward reads the input of a decomposition. It gets a clone, so callers may overwrite theirs.
  - op: _eigh(Tensor A, bool upper) -> (Tensor values, Tensor vectors)
    raises: true
    dtype: {inputs: inexact, refuse: float16, values: real}
    complex: true
    shape: (..., n, n) -> (..., n), (..., n, n)
    kernel: spectra.decompose(xp, "eigh", triangles.triangle(xp, A, 0, not upper), UPLO="LU"[upper])

  - op: >-
      _eigh_backward(Tensor A, Tensor values, Tensor vectors, Tensor of_values, Tensor? of_vectors)
      -> Tensor
    composite: eigh_gradient(A, values, vectors, of_values, of_vectors)
    on_arrays: regular_gradients.eigh(values, vectors, of_values, of_vectors)

  - op: linalg.eigh(Tensor A, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors)
    doc: >-
      The ascending eigenvalues of a Hermitian matrix, of which the triangle `UPLO` is read, and its
      eigenvectors as columns. Vectors of a repeated eigenvalue have no finite derivative.
    variants: [out]
    check: *triangle
    composite: |
      values, vectors = _eigh(clone(A), UPLO in "Uu")
      if A.is_complex():
          vectors = vectors * phase_fix(frozen(_repeated(values)[..., None, :], vectors))
      return values, vectors
    samples: ["spd(3)", 'spd(2, 3), "U"']
    invalid: ["t(2, 3)", 'spd(2), "X"']
    process: (result[0], abs(result[1]))
    reference: tuple(np.linalg.eigh(A, UPLO))

  - op: linalg.eigvalsh(Tensor A, str UPLO="L") -> Tensor
    doc: The ascending eigenvalues of a Hermitian matrix, of which the triangle `UPLO` is read.
    raises: true
    dtype: {inputs: inexact, refuse: float16, result: real}
    complex: true
    shape: (..., n, n) -> (..., n)
    variants: [out]
    check: *triangle
    kernel: spectra.decompose(xp, "eigvalsh", triangles.triangle(xp, A, 0, UPLO in "Ll"), UPLO=UPLO)
    composite: _eigh(clone(A), UPLO in "Uu")[0]
    samples: ["spd(3)", 'spd(2, 3), "U"']
    reference: np.sort(np.linalg.eigvals(A).real)

  - op: _eig(Tensor A) -> (Tensor values, Tensor right, Tensor left)
    doc: Derivatives keep left.mH @ right = I, but neither the length nor the phase of a vector.
    raises: true
    dtype: {inputs: inexact, refuse: float16, values: complex, right: complex, left: complex}
    complex: true
    shape: (..., n, n) -> (..., n), (..., n, n), (..., n, n)
    kernel: |
      values, right = spectra.decompose(xp, "eig", A)
      return values, right, spectra_perturbation.left_vectors(xp, A, values, right)

  - op: linalg.eig(Tensor A) -> (Tensor eigenvalues, Tensor eigenvectors)
    doc: >-
      The complex eigenvalues, in no set order, and the eigenvectors as columns of norm 1. Vectors of a
      repeated eigenvalue have no finite derivative.
    variants: [out]
    composite: |
      values, right, left = _eig(clone(A))
      sound = frozen(_repeated(values)[..., None, :] | ~touched(left), right)
      return values, right * (phase_fix(sound) / sqrt(sum(real(sound * conj(sound)), -2, True)))
    samples: ["t(3, 3, low=-0.5, high=0.5) + tensor([[0, 0, 0], [0, 4, 0], [0, 0, 9]])"]
    invalid: ["t(2, 3)"]
    process: (result[0], abs(result[1]))
    reference: tuple(each + 0j for each in np.linalg.eig(A))

  - op: linalg.eigvals(Tensor A) -> Tensor
    doc: The complex eigenvalues, in no set order.
    raises: true
    dtype: {inputs: inexact, refuse: float16, result: complex}
    complex: true
    shape: (..., n, n) -> (..., n)
    variants: [out]
    kernel: spectra.decompose(xp, "eigvals", A)
    composite: _eig(clone(A))[0]
    samples: ["t(2, 2, 2, low=-0.5, high=0.5) + tensor([[0, 0], [0, 4]])"]
    reference: np.linalg.eig(A)[0] + 0j

  - op: _svd(Tensor A, bool full) -> (Tensor U, Tensor S, Tensor Vh, Tensor more_U, Tensor more_Vh)
    raises: true
    dtype: {inputs: inexact, refuse: float16, S: real}
    complex: true
    shape: >-
      (..., m, n) -> (..., m, min(m, n)), (..., min(m, n)), (..., min(m, n), n),
      (..., m, max(m - n, 0) * full), (..., max(n - m, 0) * full, n)
    kernel: spectra.svd(xp, A, full)

  - op: >-
      _svd_backward(Tensor A, Tensor U, Tensor S, Tensor Vh, Tensor? of_U, Tensor of_S, Tensor? of_Vh)
      -> Tensor
    composite: svd_gradient(A, U, S, Vh.mH, of_U, of_S, of_Vh)
    on_arrays: regular_gradients.svd(U, S, Vh, of_U, of_S, of_Vh)

  - op: linalg.svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)
    doc: >-
      A = U @ diag(S) @ Vh, with descending S and orthonormal vectors, which `full_matrices` completes
      to square matrices. Vectors that A does not determine have no finite derivative.
    variants: [out]
    composite: |
      left, values, right, more_left, more_right = _svd(clone(A), full_matrices)
      if A.is_complex():
          turn = phase_fix(frozen(loose_singular_vectors(values, left), left))
          left, right = left * turn, right * turn.mH
      if more_right.shape[-2]:
          right = completed(right.mT, more_right.mT, values).mT
      return completed(left, more_left, values), values, right
    samples: ["t(3, 3)", "t(2, 4, 2), False", "t(2, 4), False", "t(3, 2)", "t(2, 3)"]
    invalid: ["t(3)"]
    process: (abs(result[0]), result[1], abs(result[2]))
    reference: tuple(np.linalg.svd(A, full_matrices))

  - op: svd(Tensor input, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)
    doc: Like `linalg.svd`, but thin by default and with V in place of Vh. Without `compute_uv`, both are zeros.
    variants: [method, out]
    composite: |
      if compute_uv:
          left, values, right = linalg.svd(input, not some)
          return left, values, right.mH
      values = linalg.svdvals(input)
      left, right = [input.new_zeros(*input.shape[:-2], n, n) for n in input.shape[-2:]]
      return left, values, right
    samples: ["t(4, 2), const(True)", "t(2, 3), compute_uv=False"]
    process: (abs(result[0]), result[1], abs(result[2]))

  - op: linalg.svdvals(Tensor A, *, str? driver=None) -> Tensor
    doc: The singular values, in descending order.
    raises: true
    dtype: {inputs: inexact, refuse: float16, result: real}
    complex: true
    shape: (..., m, n) -> (..., min(m, n))
    variants: [out]
    kernel: spectra.decompose(xp, "svd", A, compute_uv=False)
    composite: _svd(clone(A), False)[1]
    samples: ["t(2, 4, 3)"]
    reference: np.sqrt(np.linalg.eigvalsh(A.conj().mT @ A))[..., ::-1]
