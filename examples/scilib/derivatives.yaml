lambertw:
  partials:
    x: exp(-result) / (1 + result)

beta_density(a, b, x): exp((a - 1) * log(x) + (b - 1) * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b))

# Differentiating the density brings down a logarithm, so the moments are closed under
# differentiation, and every order follows.
betainc:
  partials:
    a: beta_moment(a, b, x, 1, 0) + result * (digamma(a + b) - digamma(a))
    b: beta_moment(a, b, x, 0, 1) + result * (digamma(a + b) - digamma(b))
    x: beta_density(a, b, x)

beta_moment:
  partials:
    a: beta_moment(a, b, x, i + 1, j) + result * (digamma(a + b) - digamma(a))
    b: beta_moment(a, b, x, i, j + 1) + result * (digamma(a + b) - digamma(b))
    x: beta_density(a, b, x) * log(x) ** i * log1p(-x) ** j

# Forward mode is derived from these.
lyapunov:
  backward:
    let: s = lyapunov(a.mT, grad)
    a: -(s @ result.mT + s.mT @ result)
    q: s

# The implicit function theorem: no step of the root finder is differentiated.
eccentric_anomaly:
  partials:
    let: slope = 1 - eccentricity * cos(result)
    mean_anomaly: 1 / slope
    eccentricity: sin(result) / slope
