imports: [opgrad_runtime.kernels.products as products]

ops:
  - op: _matmul(Tensor input, Tensor other) -> Tensor
    shape: (..., m, k), (..., k, n) -> (..., m, n)
    dtype: {inputs: same, refuse: bool}
    complex: true
    sparse: sparse_matmul(input, other)
    kernel: xp.matmul(input, other)
    large: products.matmul(xp, input, other)
    on_arrays: input @ other if input.size + other.size < 4096 else products.matmul(xp, input, other)

  - op: matmul(Tensor input, Tensor other) -> Tensor
    doc: The matrix product, over broadcast leading dimensions. A vector acts as a row or a column.
    variants: [method, out]
    aliases: [linalg.matmul]
    operators: [__matmul__, __rmatmul__]
    composite: |
      left, right = input.ndim, other.ndim
      if left == right == 2:
          return _matmul(input, other)
      if not left or not right:
          raise RuntimeError(f"both tensors need a dimension, got {left} and {right}")
      if right == 1:
          return matmul(input, other[:, None])[..., 0]
      if left == 1:
          return matmul(input[None], other)[..., 0, :]
      if right == 2 and input.shape[-1] == other.shape[0]:
          # One large product, whose gradient for `other` needs no sum over the batch.
          return reshape(_matmul(flatten(input, 0, -2), other), (*input.shape[:-1], other.shape[1]))
      return _matmul(input, other)
    on_arrays: input @ other
    samples:
      - t(3, 4), t(4, 2)
      - t(4), t(4)
      - t(3, 4), t(4)
      - t(4), t(2, 4, 3)
      - t(2, 3, 4), t(4, 5)
      - t(2, 1, 3, 4), t(5, 4, 2)
      - t(3, 0), t(0, 2)
    invalid: ["t(3, 4), t(3, 4)", "t(), t(3)", "t(3), t(3, dtype=float32)"]
    reference: input @ other
