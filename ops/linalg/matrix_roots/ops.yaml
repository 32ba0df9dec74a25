imports: [opgrad_runtime.kernels.linalg.matrix_roots as matrix_roots]

templates:
  - &principal
    dtype: {inputs: inexact, refuse: float16}
    complex: true
    shape: (..., n, n) -> (..., n, n)
    samples:
      - t(3, 3) + tensor([7.0, 8.0, 9.0]).diag()
      - t(2, 2, 2) + tensor([5.0, 6.0]).diag()
      - spd(2, 3)
      - t(3, 3) * 0 + tensor([4.0, 4.0, 4.0]).diag()
      - tensor([[2.0, 1.0], [0.0, 2.0]])
      - tensor([[-1.0, 2.0], [-2.0, -1.0]])

ops:
  - op: linalg.matrix_sqrt(Tensor A) -> Tensor
    doc: >-
      The principal square root of each matrix: the X with X @ X = A whose eigenvalues have no negative
      real part. A real matrix with a negative eigenvalue raises LinAlgError.
    raises: true
    <<: *principal
    kernel: matrix_roots.square_root(A)
    invalid: ["t(2, 3)", "-spd(2).real", "tensor([[0.0, 1.0], [0.0, 0.0]])"]
    reference: np.vectorize(scipy.linalg.sqrtm, [A.dtype], signature="(n,n)->(n,n)")(A)

  - op: linalg.matrix_log(Tensor A) -> Tensor
    doc: >-
      The principal logarithm of each matrix, which `matrix_exp` undoes. A singular matrix, or a real one
      with a negative eigenvalue, raises LinAlgError.
    raises: true
    <<: *principal
    kernel: matrix_roots.logarithm(A)
    invalid: ["t(2, 3)", "-spd(2).real", "t(2, 2) * 0"]
    reference: np.vectorize(scipy.linalg.logm, [A.dtype], signature="(n,n)->(n,n)")(A)

  # The Y with X @ Y + Y @ X = C.
  - op: _sylvester(Tensor X, Tensor C) -> Tensor
    dtype: {inputs: inexact, refuse: float16}
    complex: true
    shape: (..., n, n), (..., n, n) -> (..., n, n)
    kernel: matrix_roots.sylvester(X, C)
