special.betainc:
  partials:
    a: _betainc_derivative(a, b, x, 1, 0, 0)
    b: _betainc_derivative(a, b, x, 0, 1, 0)
    x: _betainc_derivative(a, b, x, 0, 0, 1)

_betainc_derivative:
  partials:
    a: _betainc_derivative(a, b, x, by_a + 1, by_b, by_x)
    b: _betainc_derivative(a, b, x, by_a, by_b + 1, by_x)
    x: _betainc_derivative(a, b, x, by_a, by_b, by_x + 1)
