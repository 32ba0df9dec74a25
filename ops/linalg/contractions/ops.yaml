imports:
  - opgrad_runtime.kernels.linalg.contractions as contractions
  - opgrad_runtime.kernels.linalg.contractions_cross as contractions_cross

helpers:
  laid_out(tensor, order, size): |
    moved = tensor if order == tuple(range(len(order))) else permute(tensor, order)
    return moved if moved.shape == size else reshape(moved, size)

  simplified(tensor, diagonals, summed, alone): |
    kept = tensor
    for first, second in diagonals:
        kept = diagonal(kept, 0, first, second)
    return sum(kept, summed, dtype=None if alone else kept.dtype) if summed else kept

ops:
  - op: einsum(Any equation, Any[] operands) -> Tensor
    doc: >-
      Sums of products, written with one letter per dimension, as in "ij,jk->ik". Letters missing
      after the arrow are summed, a letter repeated in one operand takes a diagonal, and "..." stands
      for broadcast dimensions. Operands may also alternate with lists of integers in place of letters.
    variadic: true
    composite: |
      text, tensors = contractions.equation_and_operands(equation, operands)
      terms, steps, order = contractions.plan(text, tuple([each.shape for each in tensors]))
      pending = [simplified(each, *term, not steps) for each, term in zip(tensors, terms)]
      for first, second, left_order, left_shape, right_order, right_shape, sums, size in steps:
          left = laid_out(pending[first], left_order, left_shape)
          right = laid_out(pending.pop(second), right_order, right_shape)
          product = _matmul(left, right) if sums else left * right
          pending[first] = product if product.shape == size else reshape(product, size)
      return permute(pending[0], order)
    samples:
      - '"ij,jk->ik", [t(2, 3), t(3, 4)]'
      - '"...ii->...i", [t(2, 3, 3)]'
      - '"bi,ijk,bj", [t(2, 3), t(3, 4, 2), t(2, 4)]'
      - '"i...,i...->...", [t(3, 2, 1), t(1, 4)]'
      - '"i,j", [t(3), t(2)]'
    invalid: ['"ij,jk", [t(2, 3), t(2, 3)]', '"ij->k", [t(2, 3)]', '"ii", [t(2, 3)]', '"i", [t(2, 3)]']
    reference: np.einsum(equation, *operands)

  - op: tensordot(Tensor a, Tensor b, Any dims=2) -> Tensor
    doc: >-
      The sum of products over the last `dims` dimensions of `a` and the first of `b`, or over two
      lists of dimensions.
    dtype: same
    complex: true
    variants: [out]
    composite: |
      text = contractions.tensordot_equation(a.ndim, b.ndim, dims)
      return einsum(text, a, b)
    samples: ["t(2, 3, 4), t(3, 4, 2)", "t(2, 3, 4), t(4, 2), ([0, -1], [1, 0])", "t(2), t(3), 0"]
    invalid: ["t(2, 3), t(2, 3), 1", "t(2, 3), t(3, 2), -1"]
    reference: np.tensordot(a, b, dims)

  - op: inner(Tensor input, Tensor other) -> Tensor
    doc: The sum of products over the last dimension of each. A 0-d tensor just multiplies.
    variants: [method, out]
    check:
      not input.ndim or not other.ndim or input.shape[-1] == other.shape[-1]:
        the shapes {input.shape} and {other.shape} must end alike
    composite: tensordot(input, other, ([-1], [-1])) if input.ndim and other.ndim else input * other
    samples: ["t(2, 3), t(4, 3)", "t(), t(3)"]
    invalid: ["t(2, 3), t(3, 2)"]
    reference: np.inner(input, other)

  - op: kron(Tensor input, Tensor other) -> Tensor
    doc: The Kronecker product, in which each element of `input` scales a copy of `other`.
    variants: [method, out]
    composite: |
      left = (1,) * (other.ndim - input.ndim) + tuple(input.shape)
      right = (1,) * (input.ndim - other.ndim) + tuple(other.shape)
      blocks = reshape(input, [each for n in left for each in (n, 1)])
      within = reshape(other, [each for n in right for each in (1, n)])
      if len(left) > 1 and right[-1] < 16 <= left[-1]:
          # Spelling out the last pair of dimensions gives the product long runs to work along.
          blocks = flatten(blocks.expand(*blocks.shape[:-1], right[-1]), -2)
          within = flatten(within.expand(*within.shape[:-2], left[-1], right[-1]), -2)
      return reshape(blocks * within, [m * n for m, n in zip(left, right)])
    samples: ["t(2, 3), t(3, 2)", "t(2), t(2, 3)", "t(1, 16), t(2, 2)"]
    reference: np.kron(input, other)

  - op: linalg.vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor
    doc: The dot products along `dim` of two broadcast tensors, with the first conjugated.
    dtype: inexact
    complex: true
    variants: [out]
    composite: sum(conj(x) * y, dim)
    samples: ["t(2, 3), t(3)", "t(2, 3), t(2, 3), dim=0"]
    reference: (x.conj() * y).sum(dim)

  - op: _cross(Tensor input, Tensor other, int dim) -> Tensor
    family: along
    dtype: {inputs: same, refuse: bool}
    complex: true
    lowering: products.cross
    kernel: contractions_cross.cross(xp, input, other, dim)
    on_arrays: kernel

  - op: linalg.cross(Tensor input, Tensor other, *, int dim=-1) -> Tensor
    doc: The cross products of the 3-vectors along `dim`. The other dimensions broadcast.
    dtype: same
    complex: true
    dims: dim
    variants: [out]
    check:
      input.ndim == other.ndim > 0 and input.shape[dim] == other.shape[dim] == 3:
        expected one rank and length 3 in dimension {dim}, got shapes {input.shape} and {other.shape}
    composite: |
      left, right = (input, other) if input.shape == other.shape else broadcast_tensors(input, other)
      return _cross(left, right, dim)
    samples: ["t(2, 3), t(1, 3)", "t(3, 2), t(3, 2), dim=0"]
    invalid: ["t(2, 4), t(2, 4)"]
    reference: np.cross(input, other, axis=dim)

  - op: cross(Tensor input, Tensor other, int? dim=None) -> Tensor
    doc: The cross products along `dim`, which by default is the first dimension of length 3.
    variants: [method, out]
    check:
      dim is not None or 3 in input.shape: the shape {input.shape} has no dimension of length 3
    composite: linalg.cross(input, other, dim=input.shape.index(3) if dim is None else dim)
    samples: ["t(2, 3, 3), t(2, 3, 3)", "t(3, 3), t(3, 3), 1"]
    invalid: ["t(2), t(2)"]
    reference: np.cross(input, other, axis=input.shape.index(3) if dim is None else dim)
