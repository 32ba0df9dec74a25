imports:
  - opgrad_runtime.arrays.policy as policy
  - opgrad_runtime.kernels.linalg.products as products

ops:
  - op: _matmul(Tensor input, Tensor other) -> Tensor
    shape: (..., m, k), (..., k, n) -> (..., m, n)
    dtype: {inputs: same, refuse: bool}
    complex: true
    sparse: sparse_matmul(input, other)
    lowering: products.matmul
    kernel: xp.matmul(input, other)
    large: products.matmul(xp, input, other)
    on_arrays: >-
      input @ other if input.size + other.size < policy.limits.large_operands
      else products.matmul(xp, input, other)

  # The commonest ranks have primitives of their own. They take fewer steps under the transforms,
  # and NumPy starts `dot` in half the time of `matmul`.
  - op: _mm(Tensor input, Tensor other) -> Tensor
    shape: (m, k), (k, n) -> (m, n)
    dtype: &same {inputs: same, refuse: bool}
    complex: true
    sparse: sparse_matmul(input, other)
    lowering: products.matmul
    kernel: input.dot(other)
    large: products.matmul(xp, input, other)
    on_arrays: >-
      input.dot(other) if input.size + other.size < policy.limits.large_operands
      else products.matmul(xp, input, other)
    batch: matmul(input, other) if input_batched and not other_batched else _matmul(input, other)

  - op: _vecmat(Tensor input, Tensor other) -> Tensor
    shape: (k), (k, n) -> (n)
    dtype: *same
    complex: true
    sparse: sparse_matmul(input[None], other)[0]
    lowering: products.vecmat
    kernel: input.dot(other)
    on_arrays: kernel
    batch: |
      if input_batched and not other_batched:
          return _mm(input, other)
      return _matmul(input[..., None, :], other)[:, 0]

  - op: _matvec(Tensor input, Tensor other) -> Tensor
    shape: (m, k), (k) -> (m)
    dtype: *same
    complex: true
    sparse: sparse_matmul(input, other[:, None])[:, 0]
    lowering: products.matvec
    kernel: input.dot(other)
    on_arrays: kernel
    batch: |
      if other_batched and not input_batched:
          return _mm(other, transpose(input, 0, 1))
      return _matmul(input, other[..., None])[..., 0]

  - op: _outer(Tensor input, Tensor other) -> Tensor
    shape: (m), (n) -> (m, n)
    complex: true
    lowering: products.outer
    kernel: products.outer(xp, input, other)
    on_arrays: kernel
    batch: _slice(input, (..., None)) * _slice(other, shapes.key_along(1, None))

  - op: matmul(Tensor input, Tensor other) -> Tensor
    doc: The matrix product, over broadcast leading dimensions. A vector acts as a row or a column.
    variants: [method, out]
    aliases: [linalg.matmul]
    operators: [__matmul__, __rmatmul__]
    composite: |
      if input.ndim == 2 and other.ndim == 2:
          return _mm(input, other)
      left, right = input.ndim, other.ndim
      if left == 1 and right in (1, 2):
          return dot(input, other) if right == 1 else _vecmat(input, other)
      if left == 2 and other.shape == input.shape[1:] and not input.is_sparse:
          return _matvec(input, other)
      if not left or not right:
          raise RuntimeError(f"both tensors need a dimension, got {left} and {right}")
      if right == 1:
          return matmul(input, other[:, None])[..., 0]
      if left == 1:
          return matmul(input[None], other)[..., 0, :]
      if right == 2 and input.shape[-1] == other.shape[0]:
          # One large product, whose gradient for `other` needs no sum over the batch.
          return reshape(_mm(flatten(input, 0, -2), other), (*input.shape[:-1], other.shape[1]))
      return _matmul(input, other)
    on_arrays: >-
      input @ other if input.size + other.size < policy.limits.large_operands
      or input.ndim < 2 or other.ndim < 2 else products.matmul(xp, input, other)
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
