_polynomial:
  partials:
    x: _polynomial(x, n, kind, order + 1)
    n: 0
