format: 1
package: exported_ops
imports: [kernels, loops]
namespaces: [special]

ops:
  - op: lambertw(Tensor x) -> Tensor
    family: pointwise
    dtype: float
    domain: {x: [-0.3, 5]}
    kernel: kernels.lambertw(x)

  - op: polar(Tensor x, Tensor y, Tensor? shift=None, *, float scale=1.0, str unit="rad") -> (Tensor radius, Tensor angle)
    shape: (n), (n), (n) -> (n), (n)
    dtype: float
    composite: |
      moved = x if shift is None else x + shift
      return scale * hypot(moved, y), atan2(y, moved) * (1 if unit == "rad" else 180 / pi)

  - op: solve(Tensor a, Tensor b) -> Tensor
    shape: (n, n), (n) -> (n)
    dtype: float
    samples: ["invertible(3), t(3)"]
    prepare: {inverse: kernels.invert(a)}
    kernel: inverse @ b

  - op: _adjoint(Tensor a, Tensor b) -> Tensor
    shape: (n, n), (n) -> (n)
    dtype: float
    prepare: {inverse: kernels.invert(a)}
    kernel: inverse.T @ b

  - op: garch(Tensor theta, Tensor returns) -> Tensor
    shape: (3), (t) -> ()
    dtype: float
    domain: {theta: [0.1, 0.4]}
    kernel: loops.garch(theta, returns)

  - op: special.forward_only(Tensor x) -> Tensor
    shape: (n) -> (n)
    dtype: float
    kernel: np.exp(x)

  - op: special.reverse_only(Tensor x) -> Tensor
    shape: (n) -> (n)
    dtype: float
    kernel: np.exp(x)

  - op: special.black_box(Tensor x) -> Tensor
    shape: (n) -> (n)
    dtype: float
    kernel: np.exp(x)
