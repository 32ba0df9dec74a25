# Bessel functions of any real order.
imports:
  - opgrad_runtime.kernels.pointwise.bessel_orders as bessel_orders

templates:
  - &bessel
    family: pointwise
    dtype: float
    numbers: not_all
    variants: [out]
    domain: {v: [-3, 3], z: [0.5, 8]}

ops:
  # A derivative of the function of kind J, Y, I or K, so many times by v and so many by z.
  - op: _bessel_of_order(Tensor v, Tensor z, str kind, int by_v, int by_z) -> Tensor
    family: pointwise
    kernel: bessel_orders.evaluate(v, z, kind, by_v, by_z)

  - op: special.jv(Tensor v, Tensor z) -> Tensor
    doc: The Bessel function of the first kind, of real order `v`. A negative `z` needs a whole order.
    <<: *bessel
    composite: _bessel_of_order(v, z, "J", 0, 0)
    reference: scipy.special.jve(v, z)

  - op: special.yv(Tensor v, Tensor z) -> Tensor
    doc: The Bessel function of the second kind, of real order `v`.
    <<: *bessel
    composite: _bessel_of_order(v, z, "Y", 0, 0)
    reference: scipy.special.yve(v, z)

  - op: special.iv(Tensor v, Tensor z) -> Tensor
    doc: >-
      The modified Bessel function of the first kind, of real order `v`. A negative `z` needs a whole
      order.
    <<: *bessel
    composite: _bessel_of_order(v, z, "I", 0, 0)
    reference: scipy.special.ive(v, z) * np.exp(abs(z + 0.0))

  - op: special.kv(Tensor v, Tensor z) -> Tensor
    doc: The modified Bessel function of the second kind, of real order `v`.
    <<: *bessel
    composite: _bessel_of_order(v, z, "K", 0, 0)
    reference: scipy.special.kve(v, z) / np.exp(z + 0.0)
