_bessel_of_order:
  partials:
    v: _bessel_of_order(v, z, kind, by_v + 1, by_z)
    z: _bessel_of_order(v, z, kind, by_v, by_z + 1)
