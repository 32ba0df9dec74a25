imports:
  - opgrad_runtime.arrays.blocks as blocks
  - opgrad_runtime.kernels.creation.ranges as ranges
  - opgrad_runtime.tensor.promotion as promotion

templates:
  - &factory {variants: [out, requires_grad]}
  - &like {variants: [requires_grad]}

helpers:
  all_finite(*numbers): builtins.all(each is not None and math.isfinite(each) for each in numbers)
  dtype_for(*numbers): promotion.dtype_of_numbers(numbers)

ops:
  - op: _full(int[] size, Scalar value, ScalarType? dtype, Device? device) -> Tensor
    role: full
    shape: shapes.checked(size)
    lowering: pointwise.full
    kernel:
      CPU: &full blocks.full(xp, size, promotion.element(value, dtype))
      CUDA: *full

  - op: full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor with one value throughout, whose type gives the dtype unless that is named.
    <<: *factory
    composite: _full(size, fill_value, dtype or dtype_for(fill_value), device)
    samples: ["(2, 3), 1.5", "(), 2, dtype=int32", "(2,), 1j"]
    invalid: ["(-1,), 0", "(2,), 300, dtype=int8"]
    reference: np.full(size, fill_value)

  - op: >-
      full_like(Tensor input, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor like `input` with one value throughout.
    <<: *like
    composite: _full(input.shape, fill_value, dtype or input.dtype, device or input.device)
    on_arrays: xp.full_like(input, fill_value, dtype)
    samples: ["t(2, 3), 1", "t(3), 2.5, dtype=float32"]
    reference: np.full(input.shape, fill_value)

  - op: >-
      Tensor.new_full(Tensor input, int[] size, Scalar fill_value, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: A tensor with one value throughout, and with this tensor's dtype and device.
    <<: *like
    composite: _full(size, fill_value, dtype or input.dtype, device or input.device)
    samples: ["t(4), (2, 3), 1"]
    invalid: ["t(3), (-1,), 0"]
    reference: np.full(size, fill_value)

  - op: zeros(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of zeros.
    <<: *factory
    variadic: true
    composite: _full(size, 0, dtype, device)
    samples: ["2, 3", "(0, 2), dtype=int32", "()"]
    invalid: ["-1"]
    reference: np.full(size, 0)

  - op: >-
      zeros_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor of zeros, like `input`.
    <<: *like
    composite: _full(input.shape, 0, dtype or input.dtype, device or input.device)
    on_arrays: xp.zeros_like(input, dtype)
    samples: ["t(2, 3)", "t(), dtype=int32"]
    reference: np.full(input.shape, 0)

  - op: Tensor.new_zeros(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of zeros, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 0, dtype or input.dtype, device or input.device)
    samples: ["t(4), 2, 3", "t(), (), dtype=int32"]
    invalid: ["t(3), -1"]
    reference: np.full(size, 0)

  - op: ones(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of ones.
    <<: *factory
    variadic: true
    composite: _full(size, 1, dtype, device)
    samples: ["2, 3", "(0, 2), dtype=int32", "()"]
    invalid: ["-1"]
    reference: np.full(size, 1)

  - op: >-
      ones_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor of ones, like `input`.
    <<: *like
    composite: _full(input.shape, 1, dtype or input.dtype, device or input.device)
    on_arrays: xp.ones_like(input, dtype)
    samples: ["t(2, 3)", "t(), dtype=int32"]
    reference: np.full(input.shape, 1)

  - op: Tensor.new_ones(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of ones, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 1, dtype or input.dtype, device or input.device)
    samples: ["t(4), 2, 3", "t(), (), dtype=int32"]
    invalid: ["t(3), -1"]
    reference: np.full(size, 1)

  - op: empty(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor whose elements are not to be relied on.
    <<: *factory
    variadic: true
    composite: _full(size, 0, dtype, device)
    samples: ["2, 3", "(0, 2), dtype=int32", "()"]
    invalid: ["-1"]
    reference: np.full(size, 0)
    process: zeros_like(result)

  - op: >-
      empty_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor whose elements are not to be relied on, like `input`.
    <<: *like
    composite: _full(input.shape, 0, dtype or input.dtype, device or input.device)
    on_arrays: xp.zeros_like(input, dtype)
    samples: ["t(2, 3)", "t(), dtype=int32"]
    reference: np.full(input.shape, 0)
    process: zeros_like(result)

  - op: Tensor.new_empty(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor whose elements are not to be relied on, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 0, dtype or input.dtype, device or input.device)
    samples: ["t(4), 2, 3", "t(), (), dtype=int32"]
    invalid: ["t(3), -1"]
    reference: np.full(size, 0)
    process: zeros_like(result)

  - op: _steps(Scalar start, Scalar step, int count, ScalarType? dtype, Device? device) -> Tensor
    shape: (count,)
    kernel: ranges.stepped(xp, start, step, count, dtype.dtype)

  - op: >-
      arange(Scalar? start=None, Scalar? end=None, Scalar step=1, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: The numbers from `start` up to but without `end`, `step` apart. One argument is the end.
    <<: *factory
    composite: |
      first, last = (0, start) if end is None else (start or 0, end)
      stride = step
      if dtype is int64 and all_finite(first, last, step):  # as in PyTorch, they are cut to integers first
          first, last, stride = int(first), int(last), int(step)
      count = shapes.steps_between(first, last, stride)
      return _steps(first, stride, count, dtype or dtype_for(0, first, last, step), device)
    samples: ["5", "1, 7, 2", "1, -1, -0.25", "0"]
    invalid: ["0, 5, 0", "0, 5, -1", "inf"]
    reference: np.arange(start, end, step)

  - op: _eye(int n, int m, ScalarType? dtype, Device? device) -> Tensor
    shape: shapes.checked((n, m))
    lowering: pointwise.identity
    kernel:
      CPU: &eye |
        whole = blocks.zeros(xp, (n, m), promotion.element(1, dtype).dtype)
        whole.reshape(-1)[: m * m : m + 1] = 1
        return whole
      CUDA: *eye

  - op: eye(int n, int? m=None, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A matrix with ones on its diagonal and zeros elsewhere.
    <<: *factory
    composite: _eye(n, n if m is None else m, dtype, device)
    samples: ["3", "2, 4, dtype=int64", "0"]
    invalid: ["-1"]
    reference: np.eye(n, m)
