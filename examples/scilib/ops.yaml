# Things that people ask other frameworks for. Try: opgrad check examples/scilib
format: 1
package: scilib
imports: [kernels, scipy.linalg, scipy.special]

ops:
  - op: lambertw(Tensor x) -> Tensor
    doc: The w with w * exp(w) = x, on the principal branch.
    family: pointwise
    dtype: float
    domain: {x: [-0.3, 5]}
    kernel: scipy.special.lambertw(x).real

  - op: betainc(Tensor a, Tensor b, Tensor x) -> Tensor
    doc: The regularised incomplete beta function, differentiable in all three arguments.
    family: pointwise
    dtype: float
    domain: &beta {a: [0.5, 4], b: [0.5, 4], x: [0.1, 0.9]}
    kernel: scipy.special.betainc(a, b, x)

  - op: beta_moment(Tensor a, Tensor b, Tensor x, int i=1, int j=0) -> Tensor
    doc: The integral from 0 to x of log(t) ** i * log(1 - t) ** j times the beta density.
    family: pointwise
    dtype: float
    domain: *beta
    check:
      i >= 0 and j >= 0: the powers cannot be negative, got {i} and {j}
    kernel: kernels.beta_moment(a, b, x, i, j)

  - op: lyapunov(Tensor a, Tensor q) -> Tensor
    doc: The x with a @ x + x @ a.T = q.
    shape: (n, n), (n, n) -> (n, n)
    dtype: float
    samples: ["spd(3) + t(3, 3) / 4, t(3, 3)"]
    kernel: scipy.linalg.solve_continuous_lyapunov(a, q)

  - op: eccentric_anomaly(Tensor mean_anomaly, Tensor eccentricity) -> Tensor
    doc: The root E of Kepler's equation, E - eccentricity * sin(E) = mean_anomaly.
    family: pointwise
    dtype: float
    domain: {eccentricity: [0, 0.9]}
    kernel: kernels.solve_kepler(mean_anomaly, eccentricity)
