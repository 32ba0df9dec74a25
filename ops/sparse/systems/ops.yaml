imports: [opgrad_runtime.kernels.sparse.systems as systems]

ops:
  - op: _spsolve(Tensor indices, Tensor values, Tensor right, bool adjoint) -> Tensor
    raises: true
    dtype: {inputs: inexact, refuse: float16, indices: index}
    complex: true
    shape: (2, e), (e), (n, k) -> (n, k)
    prepare:
      factors: systems.factorise(indices, values, len(right))
    kernel: systems.solve(factors, right, adjoint)
    batch: |
      if indices_batched or values_batched:
          return NotImplemented
      _, size, width = right.shape
      solved = _spsolve(indices, values, movedim(right, 0, 1).reshape(size, batch_size * width), adjoint)
      return movedim(solved.reshape(size, batch_size, width), 1, 0)

  - op: sparse.spsolve(Tensor input, Tensor other, *, bool left=True) -> Tensor
    doc: >-
      The x with input @ x = other, or with x @ input = other if `left` is false. `input` is a square
      sparse matrix, and `other` a vector or a matrix. One LU factorisation serves the solution and all
      its derivatives, which only stored entries have. A singular matrix raises LinAlgError.
    dtype: {inputs: float, refuse: float16}
    complex: true
    check:
      input.is_sparse and not input.dense_dim(): >-
        the matrix must be sparse in both dimensions; call to_sparse(), or use linalg.solve
      input.ndim == 2 and input.shape[0] == input.shape[1]: expected a square matrix, got shape {input.shape}
      other.ndim in (1, 2) and other.shape[0 if left else -1] == input.shape[0]: >-
        a right-hand side of shape {other.shape} does not fit a matrix of shape {input.shape}
    composite: |
      indices, values = entries_of(input)
      right = densified(other) if left else conj(densified(other).t())
      solved = _spsolve(indices, values, right if right.ndim == 2 else right[:, None], not left)
      solved = solved if right.ndim == 2 else solved[:, 0]
      return solved if left else conj(solved.t())
    samples:
      - invertible(4).to_sparse(), t(4)
      - (invertible(3) * tensor([[1, 0, 1], [1, 1, 0], [0, 0, 1]])).to_sparse(), t(3, 2)
      - invertible(3).to_sparse(), t(2, 3), left=False
      - t(0, 0).to_sparse(), t(0)
    invalid:
      - invertible(3), t(3)
      - t(2, 3).to_sparse(), t(2)
      - invertible(3).to_sparse(), t(4)
      - (t(3, 3) * 0).to_sparse(), t(3)
    reference: np.linalg.solve(input, other) if left else np.linalg.solve(input.T, other.T).T
