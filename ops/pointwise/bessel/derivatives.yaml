# Each slope combines the neighbouring orders, which are equal up to a sign at order 0.
# The scaled I has a kink at 0, where its factor exp(-abs(x)) counts as flat.
bessel_slope(x, kind, order): |
  above = _bessel(x, kind, order + 1)
  if kind in ("J", "Y"):
      return (_bessel(x, kind, order - 1) - above) / 2 if order else -above
  mean = _bessel(x, kind, order - 1) / 2 + above / 2 if order else above
  if kind == "Ie":
      return mean - sign(x) * _bessel(x, kind, order)
  if kind == "Ke":
      return _bessel(x, kind, order) - mean
  return mean if kind == "I" else -mean

_bessel:
  partials:
    input: bessel_slope(input, kind, order)

special.airy_ai:
  partials:
    input: _airy_slope(input)

_airy_slope:
  partials:
    input: input * special.airy_ai(input)
