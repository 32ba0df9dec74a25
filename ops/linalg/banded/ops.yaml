imports: [opgrad_runtime.kernels.linalg.banded as banded]

ops:
  - op: _solve_banded(Tensor ab, Tensor B, int lower, bool adjoint) -> Tensor
    raises: true
    dtype: {inputs: inexact, refuse: float16}
    complex: true
    shape: (..., d, n), (..., n, k) -> (..., n, k)
    kernel: banded.solve(ab, B, lower, adjoint)

  - op: linalg.solve_banded(int[2] l_and_u, Tensor ab, Tensor b) -> Tensor
    doc: >-
      The x with A @ x = b, where A has l diagonals below the main one and u above, stored as in SciPy:
      ab[..., u + i - j, j] is A[..., i, j]. `b` holds vectors if it has one dimension, or the shape of
      one diagonal of `ab`. A singular A raises LinAlgError.
    check:
      len(l_and_u) == 2 and builtins.min(l_and_u) >= 0: expected two counts of diagonals, got {l_and_u}
      ab.ndim >= 2 and ab.shape[-2] == builtins.sum(l_and_u) + 1: >-
        `ab` must have l + u + 1 rows, got shape {ab.shape} for {l_and_u}
    composite: |
      if b.ndim == 1 or b.shape == (*ab.shape[:-2], ab.shape[-1]):
          return _solve_banded(ab, b[..., None], l_and_u[0], False)[..., 0]
      return _solve_banded(ab, b, l_and_u[0], False)
    samples:
      - (1, 1), t(3, 5) + tensor([[0.0], [7.0], [0.0]]), t(5)
      - (2, 1), t(2, 4, 5) + tensor([[0.0], [9.0], [0.0], [0.0]]), t(5, 3)
      - (0, 3), t(4, 2) + tensor([[0.0], [0.0], [0.0], [5.0]]), t(3, 2, 1)
      - (0, 0), t(1, 0), t(0)
    invalid:
      - (1, 1), t(2, 4), t(4)
      - (-1, 2), t(2, 4), t(4)
      - (1, 1), t(3, 4), t(5)
      - (1, 1), t(3, 4) * 0, t(4)
    reference: |
      i, j = np.indices((ab.shape[-1],) * 2)
      row = l_and_u[1] + i - j
      inside = (row >= 0) & (row < ab.shape[-2])
      return np.linalg.solve(ab[..., row * inside, j] * inside, b)
