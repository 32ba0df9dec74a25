imports: [opgrad_runtime.kernels.ranges as ranges]

templates:
  - &factory {variants: [out, requires_grad]}

ops:
  - op: >-
      _spaced(Scalar start, Scalar end, int steps, float? base, ScalarType? dtype, Device? device)
      -> Tensor
    check:
      steps >= 0: the number of steps must not be negative, got {steps}
    shape: (steps,)
    kernel: ranges.spaced(xp, start, end, steps, base, dtype.dtype)

  - op: >-
      linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: "`steps` evenly spaced numbers, from `start` to `end` inclusive."
    <<: *factory
    composite: _spaced(start, end, steps, None, ranges.dtype_between(start, end, dtype), device)
    samples: ["-1, 2, 7", "3, 4, 1", "0, 1, 0", "0, 1j, 3"]
    invalid: ["0, 1, -1", "0, 1j, 3, dtype=float32"]
    reference: np.linspace(start, end, steps)

  - op: >-
      logspace(Scalar start, Scalar end, int steps, float base=10.0, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: "`base` to the power of `steps` evenly spaced numbers, from `start` to `end` inclusive."
    <<: *factory
    composite: _spaced(start, end, steps, base, ranges.dtype_between(start, end, dtype), device)
    samples: ["-1, 2, 7", "0, 4, 5, base=2"]
    invalid: ["0, 1, -1"]
    reference: np.logspace(start, end, steps, base=base)

  - op: scalar_tensor(Scalar s, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A number as a 0-d tensor, of the default float unless `dtype` says otherwise.
    variants: [requires_grad]
    composite: _full((), s, dtype, device)
    samples: ["2", "2.5, dtype=float64"]
    reference: np.array(s)
