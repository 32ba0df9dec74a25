# Bessel and Airy functions.
imports:
  - scipy.special
  - opgrad_runtime.kernels.pointwise.bessel as bessel
  - opgrad_runtime.kernels.pointwise.special_loops as special_loops

templates:
  - &special {family: pointwise, dtype: float, variants: [out]}
  - &positive {<<: *special, domain: {input: [0.3, 6]}}

ops:
  # The kinds are J, Y, I and K, and Ie and Ke for the exponentially scaled ones.
  - op: _bessel(Tensor input, str kind, int order) -> Tensor
    family: pointwise
    large: special_loops.bessel(input, kind, order)
    kernel: bessel.evaluate(input, kind, order)

  - op: i0(Tensor input) -> Tensor
    doc: The modified Bessel function of the first kind, of order 0.
    <<: *special
    variants: [method, in_place, out]
    aliases: [special.i0, special.modified_bessel_i0]
    stands_for: [scipy.special.i0, numpy.i0]
    composite: _bessel(input, "I", 0)
    reference: scipy.special.iv(0, input)

  - op: special.i1(Tensor input) -> Tensor
    doc: The modified Bessel function of the first kind, of order 1.
    <<: *special
    aliases: [special.modified_bessel_i1]
    stands_for: scipy.special.i1
    composite: _bessel(input, "I", 1)
    reference: scipy.special.iv(1, input)

  - op: special.i0e(Tensor input) -> Tensor
    doc: exp(-abs(input)) * i0(input), without overflow.
    <<: *special
    stands_for: scipy.special.i0e
    composite: _bessel(input, "Ie", 0)
    reference: scipy.special.ive(0, input)

  - op: special.i1e(Tensor input) -> Tensor
    doc: exp(-abs(input)) * i1(input), without overflow.
    <<: *special
    stands_for: scipy.special.i1e
    composite: _bessel(input, "Ie", 1)
    reference: scipy.special.ive(1, input)

  - op: special.bessel_j0(Tensor input) -> Tensor
    doc: The Bessel function of the first kind, of order 0.
    <<: *special
    stands_for: scipy.special.j0
    composite: _bessel(input, "J", 0)
    reference: scipy.special.jv(0, input)

  - op: special.bessel_j1(Tensor input) -> Tensor
    doc: The Bessel function of the first kind, of order 1.
    <<: *special
    stands_for: scipy.special.j1
    composite: _bessel(input, "J", 1)
    reference: scipy.special.jv(1, input)

  - op: special.bessel_y0(Tensor input) -> Tensor
    doc: The Bessel function of the second kind, of order 0.
    <<: *positive
    stands_for: scipy.special.y0
    composite: _bessel(input, "Y", 0)
    reference: scipy.special.yv(0, input)

  - op: special.bessel_y1(Tensor input) -> Tensor
    doc: The Bessel function of the second kind, of order 1.
    <<: *positive
    stands_for: scipy.special.y1
    composite: _bessel(input, "Y", 1)
    reference: scipy.special.yv(1, input)

  - op: special.modified_bessel_k0(Tensor input) -> Tensor
    doc: The modified Bessel function of the second kind, of order 0.
    <<: *positive
    stands_for: scipy.special.k0
    composite: _bessel(input, "K", 0)
    reference: scipy.special.kv(0, input)

  - op: special.modified_bessel_k1(Tensor input) -> Tensor
    doc: The modified Bessel function of the second kind, of order 1.
    <<: *positive
    stands_for: scipy.special.k1
    composite: _bessel(input, "K", 1)
    reference: scipy.special.kv(1, input)

  - op: special.scaled_modified_bessel_k0(Tensor input) -> Tensor
    doc: exp(input) * modified_bessel_k0(input), without underflow.
    <<: *positive
    stands_for: scipy.special.k0e
    composite: _bessel(input, "Ke", 0)
    reference: scipy.special.kve(0, input)

  - op: special.scaled_modified_bessel_k1(Tensor input) -> Tensor
    doc: exp(input) * modified_bessel_k1(input), without underflow.
    <<: *positive
    stands_for: scipy.special.k1e
    composite: _bessel(input, "Ke", 1)
    reference: scipy.special.kve(1, input)

  - op: special.airy_ai(Tensor input) -> Tensor
    doc: The Airy function Ai.
    <<: *special
    # SciPy gives NaN for huge input, and from 200 on the value is 0 in any precision.
    kernel: scipy.special.airy(np.minimum(input, 200))[0]
    large: special_loops.airy(input, 0)
    reference: >-
      0.3550280538878172 * scipy.special.hyp0f1(2 / 3, input**3 / 9)
      - 0.2588194037928068 * input * scipy.special.hyp0f1(4 / 3, input**3 / 9)

  - op: _airy_slope(Tensor input) -> Tensor
    family: pointwise
    large: special_loops.airy(input, 1)
    kernel: scipy.special.airy(np.minimum(input, 200))[1]
