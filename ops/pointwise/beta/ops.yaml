# The incomplete beta function.
imports:
  - scipy.special
  - opgrad_runtime.kernels.pointwise.beta as beta_functions

ops:
  - op: special.betainc(Tensor a, Tensor b, Tensor x) -> Tensor
    doc: The regularised incomplete beta function, which is the beta distribution's probability up to `x`.
    family: pointwise
    dtype: float
    numbers: not_all
    variants: [out]
    domain: {a: [0.3, 5], b: [0.3, 5], x: [0.05, 0.95]}
    kernel: scipy.special.betainc(a, b, x)
    reference: scipy.special.betaincc(b, a, 1.0 - x)

  # A derivative of `betainc`, so many times by each argument.
  - op: _betainc_derivative(Tensor a, Tensor b, Tensor x, int by_a, int by_b, int by_x) -> Tensor
    family: pointwise
    kernel: beta_functions.derivative(a, b, x, by_a, by_b, by_x)
