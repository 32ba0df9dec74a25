imports: [opgrad_runtime.promotion as promotion]

templates:
  - &factory {variants: [out, requires_grad]}
  - &like {variants: [requires_grad]}

helpers:
  dtype_for(*numbers): promotion.dtype_of_numbers(numbers)

ops:
  - op: _full(int[] size, Scalar value, ScalarType? dtype, Device? device) -> Tensor
    role: full
    shape: shapes.checked(size)
    kernel: |
      element = promotion.element(value, dtype)
      return xp.full(size, element) if value or math.copysign(1, value.real) < 0 else xp.zeros(size, element.dtype)

  - op: full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor with one value throughout, whose type gives the dtype unless that is named.
    <<: *factory
    composite: _full(size, fill_value, dtype or dtype_for(fill_value), device)

  - op: >-
      full_like(Tensor input, Scalar fill_value, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor like `input` with one value throughout.
    <<: *like
    composite: _full(input.shape, fill_value, dtype or input.dtype, device or input.device)
    on_arrays: xp.full_like(input, fill_value, dtype)

  - op: >-
      Tensor.new_full(Tensor input, int[] size, Scalar fill_value, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: A tensor with one value throughout, and with this tensor's dtype and device.
    <<: *like
    composite: _full(size, fill_value, dtype or input.dtype, device or input.device)

  - op: zeros(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of zeros.
    <<: *factory
    variadic: true
    composite: _full(size, 0, dtype, device)

  - op: >-
      zeros_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor of zeros, like `input`.
    <<: *like
    composite: _full(input.shape, 0, dtype or input.dtype, device or input.device)
    on_arrays: xp.zeros_like(input, dtype)

  - op: Tensor.new_zeros(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of zeros, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 0, dtype or input.dtype, device or input.device)

  - op: ones(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of ones.
    <<: *factory
    variadic: true
    composite: _full(size, 1, dtype, device)

  - op: >-
      ones_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor of ones, like `input`.
    <<: *like
    composite: _full(input.shape, 1, dtype or input.dtype, device or input.device)
    on_arrays: xp.ones_like(input, dtype)

  - op: Tensor.new_ones(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor of ones, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 1, dtype or input.dtype, device or input.device)

  - op: empty(int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor whose elements are not to be relied on.
    <<: *factory
    variadic: true
    composite: _full(size, 0, dtype, device)

  - op: >-
      empty_like(Tensor input, *, ScalarType? dtype=None, Device? device=None,
      Any memory_format=None) -> Tensor
    doc: A tensor whose elements are not to be relied on, like `input`.
    <<: *like
    composite: _full(input.shape, 0, dtype or input.dtype, device or input.device)
    on_arrays: xp.zeros_like(input, dtype)

  - op: Tensor.new_empty(Tensor input, int[] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A tensor whose elements are not to be relied on, with this tensor's dtype and device.
    <<: *like
    variadic: true
    composite: _full(size, 0, dtype or input.dtype, device or input.device)

  - op: _steps(Scalar start, Scalar step, int count, ScalarType? dtype, Device? device) -> Tensor
    shape: (count,)
    kernel: (start + step * xp.arange(count)).astype(dtype.dtype)

  - op: >-
      arange(Scalar? start=None, Scalar? end=None, Scalar step=1, *, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: The numbers from `start` up to but without `end`, `step` apart. One argument is the end.
    <<: *factory
    composite: |
      first, last = (0, start) if end is None else (start or 0, end)
      count = shapes.steps_between(first, last, step)
      return _steps(first, step, count, dtype or dtype_for(0, first, last, step), device)

  - op: eye(int n, int? m=None, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A matrix with ones on its diagonal and zeros elsewhere.
    <<: *factory
    composite: |
      size = shapes.checked((n, n if m is None else m))
      return _undiagonal(_full((builtins.min(size),), 1, dtype, device), size, 0, 0, 1)
