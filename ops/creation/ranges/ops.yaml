imports: [opgrad_runtime.kernels.creation.ranges as ranges]

templates:
  - &factory {variants: [out, requires_grad]}

helpers:
  range_in(values, dtype): values.to(dtype) if dtype.is_floating_point or dtype.is_complex else _narrow_integers(values, dtype)
  range_end(end, dtype): |
    if isinstance(end, (int, float, builtins.complex)):
        return _range_end(full((), end, dtype=complex128 if dtype.is_complex else float64), dtype)
    return _range_end(end, dtype)
  evenly_between(start, end, steps, dtype, device): |
    first, last = range_end(start, dtype), range_end(end, dtype)
    own = (last if first.device.type == "cpu" else first).device
    place = own if device is None or own.type == "meta" else device
    counts = _spaced(0, steps - 1, steps, None, float64, place)
    first, last = first.to(place), last.to(place)
    step = (last - first) / builtins.max(steps - 1, 1)
    from_first = counts < builtins.max(steps // 2, 1)
    return where(from_first, first + step * counts, last - step * (steps - 1 - counts))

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

  - op: >-
      linspace.tensors(Any start, Any end, int steps, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: The same between ends that may be 0-d tensors, through which derivatives flow.
    <<: *factory
    composite: |
      target = ranges.dtype_between(start, end, dtype)
      return range_in(evenly_between(start, end, steps, target, device), target)
    samples: ["t(), t(), 5, dtype=t().dtype", "0, t(), 1, dtype=t().dtype"]
    invalid: ["t(2), 1, 5"]

  - op: >-
      logspace.tensors(Any start, Any end, int steps, float base=10.0, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: The same between ends that may be 0-d tensors, through which derivatives flow.
    <<: *factory
    composite: |
      target = ranges.dtype_between(start, end, dtype)
      return range_in(pow(base, evenly_between(start, end, steps, target, device)), target)
    samples: ["t(), t(), 5, 2.0, dtype=t().dtype"]

  - op: _range_end(Tensor end, ScalarType dtype) -> Tensor
    check:
      end.ndim == 0: an end must be a number or 0-d, got shape {end.shape}
    composite: |
      if dtype.is_complex:
          return end.to(complex128)
      return end.to(float64) if dtype.is_floating_point else trunc(end.to(float64))

  - op: scalar_tensor(Scalar s, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A number as a 0-d tensor, of the default float unless `dtype` says otherwise.
    variants: [requires_grad]
    composite: _full((), s, dtype, device)
    samples: ["2", "2.5, dtype=float64"]
    reference: np.array(s)
