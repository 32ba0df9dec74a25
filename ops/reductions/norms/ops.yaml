imports:
  - opgrad_runtime.kernels.reductions.norms as norms
  - opgrad_runtime.base.patterns as patterns

helpers:
  # A `dtype` may widen the input of a norm, but neither narrow it nor change its kind.
  widened(input, dtype): |
    if not (input.is_floating_point() or input.is_complex()):
        raise RuntimeError(f"expected floating or complex input, got {input.dtype}")
    if dtype is None:
        return input
    ladder = (complex64, complex128) if input.is_complex() else (float16, float32, float64)
    if dtype not in ladder[ladder.index(input.dtype) :]:
        raise RuntimeError(f"`dtype` must be {input.dtype} or a wider type of its kind, got {dtype}")
    return input.to(dtype)

  # The largest or smallest of nonnegative values. The largest of none is 0.
  extreme_size(sizes, dim, largest, keepdim): |
    if not largest:
        return amin(sizes, dim, keepdim)
    return amax(sizes, dim, keepdim) if sizes.shape[dim] else sum(sizes, dim, keepdim)

ops:
  - op: _vector_norm(Tensor input, int[1] dim, bool keepdim, float ord) -> Tensor
    family: reduction
    dtype: {inputs: inexact, result: real}
    complex: true
    lowering: reductions.norm
    kernel: norms.vector_norm(xp, input, ord, dim, keepdim)

  - op: >-
      linalg.vector_norm(Tensor x, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *,
      ScalarType? dtype=None) -> Tensor
    doc: >-
      sum(abs(x) ** ord) ** (1 / ord) over the given dimensions, or over all. An `ord` of inf or -inf
      gives the extreme magnitude, and 0 counts the nonzero elements. At the origin the gradient is 0.
    dims: dim
    variants: [out]
    check:
      not isinstance(ord, builtins.complex): the order must be real, got {ord}
      0 <= ord < inf or shapes.count(x.shape, dim or range(x.ndim)) > 0:
        a norm of order {ord} needs elements, but the shape is {x.shape}
    composite: |
      values, dims = widened(x, dtype), dim or ()
      if ord == 1:
          return sum(abs(values), dims, keepdim)
      if ord in (inf, -inf):
          return (amax if ord > 0 else amin)(abs(values), dims, keepdim)
      return _vector_norm(values, dims, keepdim, ord)
    samples:
      - t(3, 4)
      - t(2, 40), 2, -1
      - t(3, 4), 3, 1, True
      - t(3, 4), 1, 0
      - t(3, 4), 0, 0
      - t(2, 3, 2, low=0.5, high=2), -1.5, (0, 2)
      - t(3, 4), float("inf"), 1
    invalid: ["t(0), -1", "t(3), 2, 1"]
    reference: np.linalg.vector_norm(x, ord=ord, axis=dim, keepdims=keepdim)

  - op: >-
      linalg.matrix_norm(Tensor A, Any ord="fro", int[] dim=[-2, -1], bool keepdim=False, *,
      ScalarType? dtype=None) -> Tensor
    doc: >-
      A norm of each matrix: "fro", "nuc" (the sum of singular values), 2 (the largest of them), 1 (the
      largest column sum of magnitudes) or inf (the largest row sum). -2, -1 and -inf take the smallest.
    dims: dim
    variants: [out]
    check:
      A.ndim >= 2: expected at least 2 dimensions, got shape {A.shape}
      len(dim) == 2: "`dim` must name 2 dimensions, got {dim}"
      ord in ("fro", "nuc", 1, -1, 2, -2, inf, -inf): there is no matrix norm of order {ord}
    composite: |
      values = widened(A, dtype)
      if ord == "fro":
          return _vector_norm(values, dim, keepdim, 2)
      matrices = movedim(values, dim, (-2, -1))
      if ord in ("nuc", 2, -2):
          sizes = linalg.svdvals(matrices)
      else:
          sizes = sum(abs(matrices), -2 if ord in (1, -1) else -1)
      found = sum(sizes, -1) if ord == "nuc" else extreme_size(sizes, -1, ord > 0, False)
      return _keep(found, A.shape, dim) if keepdim else found
    samples:
      - t(2, 3, 4)
      - t(3, 4), "nuc"
      - t(3, 2, 4), 2, (2, 0), True
      - t(3, 4), -2
      - t(3, 4), 1
      - t(3, 4), -float("inf")
    invalid: ["t(3)", "t(3, 3), 3"]
    reference: np.linalg.norm(A, ord, tuple(dim), keepdim)

  - op: >-
      linalg.norm(Tensor input, Any ord=None, int[1]? dim=None, bool keepdim=False, *,
      ScalarType? dtype=None) -> Tensor
    doc: >-
      A vector norm over one dimension or a matrix norm over two. With neither `ord` nor `dim`, the
      2-norm of all elements.
    variants: [out]
    check:
      dim is None or len(dim) in (1, 2): "`dim` must name 1 or 2 dimensions, got {dim}"
      ord is None or dim is not None or input.ndim in (1, 2):
        with `ord` and no `dim` the input must be a vector or a matrix, got shape {input.shape}
    composite: |
      if isinstance(ord, str) or (ord is not None and len(dim or input.shape) == 2):
          return linalg.matrix_norm(input, ord, dim or (0, 1), keepdim, dtype=dtype)
      return linalg.vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)
    samples: ["t(2, 3, 2)", "t(3, 4), 1", "t(3, 4), 3, 1, True", 't(3, 4), "fro"']
    invalid: ["t(2, 2, 2), 2", 't(3), "fro"']
    reference: np.linalg.norm(input, ord, dim, keepdim)

  - op: >-
      norm(Tensor input, Any p="fro", int[1]? dim=None, bool keepdim=False, *,
      ScalarType? dtype=None) -> Tensor
    doc: The vector norm of order `p` over the given dimensions, or over all; or "nuc" for matrices.
    variants: [method, out]
    check:
      p in ("fro", "nuc") or not isinstance(p, str): there is no norm of order {p}
      p != "nuc" or len(dim or input.shape) == 2: the nuclear norm needs 2 dimensions
    composite: |
      if p == "nuc":
          return linalg.matrix_norm(input, p, dim or (0, 1), keepdim, dtype=dtype)
      return linalg.vector_norm(input, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)
    samples: ["t(3, 4)", "t(3, 4), 3", "t(3, 4), 1, 1, True"]
    invalid: ['t(3), "nuc"']
    reference: np.linalg.vector_norm(input, ord=2 if p == "fro" else p, axis=dim, keepdims=keepdim)

  - op: dist(Tensor input, Tensor other, Scalar p=2) -> Tensor
    doc: The norm of order `p` of input - other.
    variants: [method]
    composite: linalg.vector_norm(input - other, p)
    samples: ["t(3, 4), t(4)", "t(3), t(3), 3"]
    reference: (abs(input - other) ** p).sum() ** (1 / p)

  - op: renorm(Tensor input, Scalar p, int dim, Scalar maxnorm) -> Tensor
    doc: The input with each slice along `dim` scaled down, if need be, to a norm of at most `maxnorm`.
    dims: dim
    variants: [method, in_place, out]
    check:
      input.ndim >= 2: expected at least 2 dimensions, got shape {input.shape}
      not isinstance(p + maxnorm, builtins.complex) and p > 0 and maxnorm >= 0:
        "`p` must be positive and `maxnorm` at least 0, got {p} and {maxnorm}"
    composite: |
      sizes = linalg.vector_norm(input, p, [axis for axis in range(input.ndim) if axis != dim], True)
      too_long = sizes > maxnorm
      return where(too_long, input / where(too_long, sizes + 1e-7, 1) * maxnorm, input)
    samples: ["t(3, 4), 2, 0, 0.5", "t(3, 4), 3, 1, 100"]
    invalid: ["t(3), 2, 0, 1", "t(3, 3), 0, 0, 1"]
    reference: input * np.minimum(1, maxnorm / (np.linalg.norm(input, p, 1 - dim, True) + 1e-7))

  - op: nn.functional.normalize(Tensor input, float p=2.0, int[1]? dim=1, float eps=1e-12) -> Tensor
    doc: The input divided by its norm along `dim`, or by `eps` if that is larger.
    variants: [out]
    widen: true
    composite: input / clamp(linalg.vector_norm(input, p, dim, True), eps)
    samples: ["t(3, 4)", "t(3, 4), 3, 0"]
    reference: input / np.linalg.norm(input, p, dim, True)

  - op: nn.functional.cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-8) -> Tensor
    doc: The cosine of the angle between vectors along `dim`. Norms below `eps` count as `eps`.
    module: CosineSimilarity
    dtype: promote
    aliases: [cosine_similarity]
    check:
      eps >= 0: "`eps` must be at least 0, got {eps}"
    widen: true
    composite: |
      size = patterns.broadcast_shapes(x1.shape, x2.shape)
      first, second = [nn.functional.normalize(each.expand(size), 2, dim, eps) for each in (x1, x2)]
      return sum(first * second, dim)
    samples: ["t(3, 4), t(3, 4)", "t(3, 4), t(4), -1"]
    reference: (x1 * x2).sum(dim) / np.sqrt((x1 * x1).sum(dim) * (x2 * x2).sum(dim))

  - op: >-
      nn.functional.pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-6,
      bool keepdim=False) -> Tensor
    doc: The norm of order `p` of x1 - x2 + eps, along the last dimension.
    module: PairwiseDistance
    aliases: [pairwise_distance]
    composite: linalg.vector_norm(x1 - x2 + eps, p, -1, keepdim)
    samples: ["t(3, 4), t(3, 4)", "t(3, 4), t(4), 3, keepdim=True"]
    reference: np.linalg.norm(x1 - x2 + eps, p, -1, keepdim)
