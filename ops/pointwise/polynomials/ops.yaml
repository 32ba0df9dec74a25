# Orthogonal polynomials. A degree is rounded towards zero, and a negative one gives 0.
imports:
  - opgrad_runtime.kernels.pointwise.polynomials as polynomials
  - opgrad_runtime.kernels.pointwise.special_loops as special_loops

templates:
  - &polynomial
    family: pointwise
    dtype: float
    variants: [out]
    domain: {x: [-1, 1], n: [0, 6]}
    samples: ["t(3, 4, low=-1, high=1), index(6, 4)", "t(5, low=-1, high=1), 3"]

ops:
  - op: _polynomial(Tensor x, Tensor n, str kind, int order) -> Tensor
    family: pointwise
    large: special_loops.polynomial(x, n, kind, order)
    kernel: polynomials.derivative(x, n, kind, order)

  - op: special.chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
    doc: The Chebyshev polynomial of the first kind, of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "T", 0)
    reference: scipy.special.eval_chebyt(np.int64(n), x)

  - op: special.chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
    doc: The Chebyshev polynomial of the second kind, of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "U", 0)
    reference: scipy.special.eval_chebyu(np.int64(n), x)

  - op: special.chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
    doc: The Chebyshev polynomial of the third kind, of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "V", 0)
    reference: >-
      scipy.special.eval_chebyu(np.int64(n), x) - scipy.special.eval_chebyu(np.int64(n) - 1, x)

  - op: special.chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
    doc: The Chebyshev polynomial of the fourth kind, of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "W", 0)
    reference: >-
      scipy.special.eval_chebyu(np.int64(n), x) + scipy.special.eval_chebyu(np.int64(n) - 1, x)

  - op: special.shifted_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
    doc: "`chebyshev_polynomial_t` of 2 * x - 1."
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(2 * x - 1, n, "T", 0)
    reference: scipy.special.eval_chebyt(np.int64(n), 2 * x - 1)

  - op: special.shifted_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
    doc: "`chebyshev_polynomial_u` of 2 * x - 1."
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(2 * x - 1, n, "U", 0)
    reference: scipy.special.eval_chebyu(np.int64(n), 2 * x - 1)

  - op: special.shifted_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
    doc: "`chebyshev_polynomial_v` of 2 * x - 1."
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(2 * x - 1, n, "V", 0)
    reference: >-
      scipy.special.eval_chebyu(np.int64(n), 2 * x - 1) - scipy.special.eval_chebyu(np.int64(n) - 1, 2 * x - 1)

  - op: special.shifted_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
    doc: "`chebyshev_polynomial_w` of 2 * x - 1."
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(2 * x - 1, n, "W", 0)
    reference: >-
      scipy.special.eval_chebyu(np.int64(n), 2 * x - 1) + scipy.special.eval_chebyu(np.int64(n) - 1, 2 * x - 1)

  - op: special.hermite_polynomial_h(Tensor x, Tensor n) -> Tensor
    doc: The physicists' Hermite polynomial of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "H", 0)
    reference: >-
      np.vectorize(lambda x, n: np.polynomial.hermite.hermval(x, [0] * int(n) + [1]))(x, n)

  - op: special.hermite_polynomial_he(Tensor x, Tensor n) -> Tensor
    doc: The probabilists' Hermite polynomial of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "He", 0)
    reference: >-
      np.vectorize(lambda x, n: np.polynomial.hermite_e.hermeval(x, [0] * int(n) + [1]))(x, n)

  - op: special.laguerre_polynomial_l(Tensor x, Tensor n) -> Tensor
    doc: The Laguerre polynomial of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "L", 0)
    reference: >-
      np.vectorize(lambda x, n: np.polynomial.laguerre.lagval(x, [0] * int(n) + [1]))(x, n)

  - op: special.legendre_polynomial_p(Tensor x, Tensor n) -> Tensor
    doc: The Legendre polynomial of degree `n`.
    numbers: not_all
    <<: *polynomial
    composite: _polynomial(x, n, "P", 0)
    reference: >-
      np.vectorize(lambda x, n: np.polynomial.legendre.legval(x, [0] * int(n) + [1]))(x, n)
