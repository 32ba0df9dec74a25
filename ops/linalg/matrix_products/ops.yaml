imports:
  - opgrad_runtime.arrays.policy as policy
  - opgrad_runtime.kernels.linalg.contractions as contractions
  - opgrad_runtime.kernels.linalg.products as products
  - opgrad_runtime.base.patterns as patterns

templates:
  - &product {dtype: same, complex: true, variants: [method, out]}
  - &update {dtype: same, complex: true, variants: [method, in_place, out]}

helpers:
  # With a beta of 0 the input is left out, and so are its NaNs.
  blended(input, product, beta, alpha): |
    if not patterns.broadcasts_to(input.shape, product.shape):
        raise RuntimeError(f"the shape {tuple(input.shape)} does not broadcast to {tuple(product.shape)}")
    exact = not (product.is_floating_point() or product.is_complex())
    kept, added = (int(beta), int(alpha)) if exact else (beta, alpha)
    term = product if added == 1 else product * added
    if kept == 0:
        return term + masked_fill(input, ones((), dtype=bool_, device=input.device), 0)
    return term + (input if kept == 1 else input * kept)

ops:
  - op: mm(Tensor input, Tensor mat2) -> Tensor
    doc: The product of two matrices, without broadcasting.
    variants: [method, out]
    check:
      input.ndim == mat2.ndim == 2: expected two matrices, got shapes {input.shape} and {mat2.shape}
    composite: _mm(input, mat2)
    on_arrays: >-
      input.dot(mat2) if input.size + mat2.size < policy.limits.large_operands
      else products.matmul(xp, input, mat2)
    samples: ["t(3, 4), t(4, 2)", "t(3, 0), t(0, 2)"]
    invalid: ["t(3, 4), t(3, 2)", "t(2, 3, 4), t(4, 2)"]
    reference: np.einsum("ik,kj->ij", input, mat2)

  - op: bmm(Tensor input, Tensor mat2) -> Tensor
    doc: The products of two equally long batches of matrices.
    variants: [method, out]
    check:
      input.ndim == mat2.ndim == 3 and input.shape[0] == mat2.shape[0]:
        expected two batches of equal length, got shapes {input.shape} and {mat2.shape}
    composite: _matmul(input, mat2)
    on_arrays: >-
      input @ mat2 if input.size + mat2.size < policy.limits.large_operands
      else products.matmul(xp, input, mat2)
    samples: ["t(2, 3, 4), t(2, 4, 2)"]
    invalid: ["t(1, 3, 4), t(2, 4, 2)"]
    reference: np.einsum("bik,bkj->bij", input, mat2)

  - op: mv(Tensor input, Tensor vec) -> Tensor
    doc: The product of a matrix and a vector.
    variants: [method, out]
    check:
      input.ndim == 2 and vec.shape == input.shape[1:]:
        expected shapes (m, n) and (n,), got {input.shape} and {vec.shape}
    composite: matmul(input, vec)
    samples: ["t(3, 4), t(4)"]
    invalid: ["t(3, 4), t(3)"]
    reference: (input * vec).sum(1)

  - op: dot(Tensor input, Tensor tensor) -> Tensor
    doc: The sum of the products of two vectors' elements, without conjugation.
    <<: *product
    dtype: {inputs: same, refuse: bool}
    shape: (n), (n) -> ()
    lowering: products.dot
    kernel: input.dot(tensor)
    batch: |
      if input_batched and tensor_batched:
          return _matmul(input[:, None], tensor[..., None])[:, 0, 0]
      return _vecmat(tensor, transpose(input, 0, 1)) if input_batched else _vecmat(input, transpose(tensor, 0, 1))
    samples: ["t(4), t(4)", "t(0), t(0)"]
    invalid: ["t(3), t(4)", "t(2, 2), t(2, 2)"]
    reference: (input * tensor).sum()

  - op: vdot(Tensor input, Tensor other) -> Tensor
    doc: The dot product of two vectors, with the first conjugated.
    variants: [method, out]
    composite: dot(conj(input), other)
    samples: ["t(4), t(4)"]
    invalid: ["t(3), t(4)"]
    reference: np.vdot(input, other)

  - op: outer(Tensor input, Tensor vec2) -> Tensor
    doc: The matrix of the products of each element of one vector with each of another.
    variants: [method, out]
    aliases: [ger]
    check:
      input.ndim == vec2.ndim == 1: expected two vectors, got shapes {input.shape} and {vec2.shape}
    composite: input[:, None] * vec2
    samples: ["t(3), t(4)"]
    invalid: ["t(3, 1), t(4)"]
    reference: np.outer(input, vec2)

  - op: addmm(Tensor input, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: beta * input + alpha * (mat1 @ mat2). A beta of 0 ignores the input, even its NaNs.
    <<: *update
    composite: blended(input, mm(mat1, mat2), beta, alpha)
    samples: ["t(3, 2), t(3, 4), t(4, 2)", "t(2), t(3, 4), t(4, 2), beta=0, alpha=3"]
    invalid: ["t(2, 3, 2), t(3, 4), t(4, 2)"]
    reference: beta * input + alpha * (mat1 @ mat2)

  - op: addmv(Tensor input, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: beta * input + alpha * (mat @ vec). A beta of 0 ignores the input, even its NaNs.
    <<: *update
    composite: blended(input, mv(mat, vec), beta, alpha)
    samples: ["t(3), t(3, 4), t(4), beta=2, alpha=3"]
    reference: beta * input + alpha * (mat @ vec)

  - op: _add_product(Tensor input, Tensor left, Tensor right) -> Tensor
    family: pointwise
    composite: input + left * right

  - op: addr(Tensor input, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: beta * input + alpha * outer(vec1, vec2). A beta of 0 ignores the input, even its NaNs.
    <<: *update
    dtype: promote
    check:
      input.dtype is bool_ or bool not in (type(beta), type(alpha)):
        a bool beta or alpha needs bool tensors
      input.is_complex() or input.is_floating_point() or isinstance(beta + alpha, int):
        beta and alpha must be whole for {input.dtype}
    composite: |
      size = (*vec1.shape, *vec2.shape)
      if beta == alpha == 1 and input.is_floating_point() and vec1.ndim == vec2.ndim == 1 and input.shape == size:
          return _add_product(input, reshape(vec1, (size[0], 1)), vec2)
      return blended(input, outer(vec1, vec2), beta, alpha).to(input.dtype)
    samples: ["t(3, 4), t(3), t(4), beta=2, alpha=3"]
    reference: beta * input + alpha * np.outer(vec1, vec2)

  - op: baddbmm(Tensor input, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: beta * input + alpha * bmm(batch1, batch2). A beta of 0 ignores the input, even its NaNs.
    <<: *update
    composite: blended(input, bmm(batch1, batch2), beta, alpha)
    samples: ["t(2, 3, 2), t(2, 3, 4), t(2, 4, 2), beta=2, alpha=3"]
    reference: beta * input + alpha * (batch1 @ batch2)

  - op: addbmm(Tensor input, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: beta * input + alpha * the sum of the batch's products. A beta of 0 ignores the input.
    <<: *update
    check:
      batch1.ndim == batch2.ndim == 3 and batch1.shape[::2] == batch2.shape[:2]:
        expected shapes (b, m, k) and (b, k, n), got {batch1.shape} and {batch2.shape}
    composite: blended(input, flatten(transpose(batch1, 0, 1), 1) @ flatten(batch2, 0, 1), beta, alpha)
    samples: ["t(3, 2), t(2, 3, 4), t(2, 4, 2), beta=2, alpha=3"]
    invalid: ["t(3, 2), t(2, 3, 4), t(4, 2, 2)"]
    reference: beta * input + alpha * (batch1 @ batch2).sum(0)

  - op: linalg.multi_dot(Tensor[] tensors) -> Tensor
    doc: The product of several matrices, in the cheapest order. The first and last may be vectors.
    variants: [out]
    composite: |
      factors = list(tensors)
      for at in contractions.chain_order(tuple([each.shape for each in tensors])):
          factors[at : at + 2] = [matmul(factors[at], factors[at + 1])]
      return factors[0]
    samples: ["[t(2, 3), t(3, 4), t(4, 1), t(1, 3)]", "[t(3), t(3, 4), t(4)]"]
    invalid: ["[t(2, 2)]", "[t(2, 2), t(2), t(2, 2)]"]
    reference: np.linalg.multi_dot(tensors)

  - op: nn.functional.linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
    doc: input @ weight.T + bias, for an input whose last dimension holds the features.
    composite: |
      if input.ndim == weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1]):
          return _linear(input, weight, bias)
      if input.ndim and weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1]):
          *leading, features = input.shape
          rows = reshape(input, (math.prod(leading), features))
          return reshape(_linear(rows, weight, bias), (*leading, weight.shape[0]))
      product = matmul(input, t(weight))
      return product if bias is None else blended(bias, product, 1, 1)
    samples:
      - t(3, 4), t(2, 4), t(2)
      - t(2, 3, 4), t(2, 4)
      - t(4), t(2, 4), t(2)
      - t(3, 4), t(4), t()
    invalid: ["t(3, 4), t(2, 3)", "t(3, 4), t(2, 4), t(3)"]
    reference: input @ weight.T + (0 if bias is None else bias)

  - op: _linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor
    shape: (rows, features), (outputs, features), (outputs) -> (rows, outputs)
    dtype: {inputs: same, refuse: bool}
    complex: true
    sparse: mm(input, weight.mT) if bias is None else mm(input, weight.mT) + bias
    lowering: products.linear
    kernel: |
      product = input.dot(weight.T)
      if bias is not None:
          product += bias
      return product
    large: products.matmul(xp, input, weight.T, bias)
    batch: |
      if not weight_batched and not bias_batched:
          return nn.functional.linear(input, weight, bias)
      product = matmul(input, weight.mT)
      return product if bias is None else product + bias[..., None, :]

  - op: nn.functional.bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor
    doc: input1 @ weight[k] @ input2 + bias[k] for each output k, over the inputs' last dimensions.
    check:
      input1.shape[:-1] == input2.shape[:-1]:
        the inputs' shapes {input1.shape} and {input2.shape} differ before the last dimension
      weight.ndim == 3 and weight.shape[1:] == (*input1.shape[-1:], *input2.shape[-1:]):
        a weight of shape {weight.shape} does not fit inputs of {input1.shape} and {input2.shape}
      bias is None or bias.shape == weight.shape[:1]: the bias must have one element per output
    composite: |
      product = einsum("...i,kij,...j->...k", input1, weight, input2)
      return product if bias is None else product + bias
    samples: ["t(2, 3), t(2, 4), t(2, 3, 4), t(2)", "t(3), t(4), t(2, 3, 4)"]
    invalid: ["t(2, 3), t(1, 4), t(2, 3, 4)"]
    reference: np.einsum("...i,kij,...j->...k", input1, weight, input2) + (0 if bias is None else bias)
