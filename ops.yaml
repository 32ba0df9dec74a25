# The core operators: copies and conversions. Each folder ops/<area>/<topic>/ adds a topic.
format: 1
package: opgrad_ops
namespaces: [distributed.functional, fft, linalg, nn.functional, signal.windows, sparse, special]
keyword_aliases: {axis: dim, keepdims: keepdim}
include: [ops/*/*]
imports:
  - opgrad_runtime.base.dtypes as dtypes
  - opgrad_runtime.tensor.promotion as promotion
  - opgrad_runtime.arrays.casts as casts
  - opgrad_runtime.base.backends as backends
  - opgrad_runtime.arrays.copies as copies
  - opgrad_runtime.kernels.shape.shapes as shapes
  - opgrad_runtime.autograd.writes as writes

ops:
  - op: clone(Tensor input, *, Any memory_format=None) -> Tensor
    doc: A copy on memory of its own, through which derivatives flow.
    family: pointwise
    complex: true
    role: clone
    variants: [method]
    sparse: values
    lowering: views.same
    kernel: input.copy("K")
    large: copies.cloned(input)
    reference: input

  - op: Tensor.contiguous(Tensor input, Any memory_format=None) -> Tensor
    doc: The tensor itself if its rows lie one after another in memory, and else a copy that does.
    composite: input if input.is_contiguous() else _row_major(input)
    samples: ["t(3, 4)", "t(2, 3, 4).mT"]
    reference: input

  - op: _row_major(Tensor input) -> Tensor
    family: pointwise
    complex: true
    lowering: views.same
    kernel: copies.row_major(xp, input)

  - op: _cast(Tensor input, ScalarType dtype) -> Tensor
    family: pointwise
    dtype: {inputs: keep, result: dtype}
    complex: true
    role: cast
    sparse: values
    lowering: pointwise.cast
    kernel: (input if dtype.dtype.kind in "bc" else input.real).astype(dtype.dtype)
    large: casts.converted(input, dtype.dtype)

  - op: _narrow_integers(Tensor input, ScalarType dtype) -> Tensor
    family: pointwise
    dtype: {inputs: keep, result: dtype}
    role: narrow
    kernel: |
      if input.size:
          promotion.check_fit(dtype.dtype, input.min().item(), input.max().item())
      return input.astype(dtype.dtype)

  - op: _transfer(Tensor input, Device device) -> Tensor
    family: pointwise
    complex: true
    role: transfer
    kernel:
      CPU: &transfer backends.DEVICES[device.type].receive(input)
      CUDA: *transfer
      Meta: *transfer

  - op: >-
      Tensor.to(Tensor input, Device? device=None, ScalarType? dtype=None, bool non_blocking=False,
      bool copy=False, *, Any memory_format=None) -> Tensor
    doc: The tensor on a device and with a dtype; the tensor itself if nothing changes, unless `copy`.
    composite: |
      moved = input
      if device is not None and device.type != input.device.type:
          moved = _transfer(moved, device)
      if dtype is not None and dtype is not input.dtype:
          moved = _cast(moved, dtype)
      return clone(input) if copy and moved is input else moved
    samples: ['t(3, 4), "cpu"', "t(3), dtype=complex128, copy=True"]
    invalid: ['t(3), "nowhere"']
    reference: input

  - op: Tensor.to.dtype(Tensor input, ScalarType dtype, bool non_blocking=False, bool copy=False) -> Tensor
    doc: The tensor with another dtype.
    composite: input if dtype is input.dtype and not copy else _cast(input, dtype)
    samples: ["t(3, 4), complex128", "t(3), dtype, copy=True"]
    reference: input

  - op: Tensor.to.other(Tensor input, Tensor other, bool non_blocking=False, bool copy=False) -> Tensor
    doc: The tensor with the device and dtype of `other`.
    composite: input.to(other.device, other.dtype, copy=copy)
    samples: ["t(3, 4), t(2, dtype=complex128)"]
    reference: input

  - op: Tensor.astype(Tensor input, Any dtype, *, bool copy=True) -> Tensor
    doc: A copy with another dtype, which may be given in any way that NumPy takes, as `float` is.
    composite: input.to(dtypes.from_numpy_name(dtype), copy=copy)
    samples: ["t(3, 4), complex128", "t(3), 'complex128', copy=False"]
    invalid: ["t(3), str"]
    reference: input

  - op: Tensor.copy(Tensor input) -> Tensor
    doc: NumPy's name for `clone`.
    composite: clone(input)
    samples: ["t(3, 4)"]
    reference: input

  - op: Tensor.type_as(Tensor input, Tensor other) -> Tensor
    doc: The tensor with the device and dtype of `other`.
    composite: input.to(other.device, other.dtype)
    samples: ["t(3, 4), t(2, dtype=complex128)"]
    reference: input

  - op: Tensor.cpu(Tensor input) -> Tensor
    doc: The tensor on the CPU.
    composite: input.to("cpu")
    samples: ["t(3, 4)"]
    reference: input

  - op: Tensor.bool(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as bool.
    composite: input.to(bool_)
    samples: ["t(3, 4)"]
    reference: input.astype(bool)

  - op: Tensor.byte(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as uint8.
    composite: input.to(uint8)
    samples: ["t(3, 4, low=0, high=9)"]
    reference: input.astype(np.uint8)

  - op: Tensor.char(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as int8.
    composite: input.to(int8)
    samples: ["t(3, 4, low=0, high=9)"]
    reference: input.astype(np.int8)

  - op: Tensor.short(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as int16.
    composite: input.to(int16)
    samples: ["t(3, 4, low=0, high=9)"]
    reference: input.astype(np.int16)

  - op: Tensor.int(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as int32.
    composite: input.to(int32)
    samples: ["t(3, 4, low=0, high=9)"]
    reference: input.astype(np.int32)

  - op: Tensor.long(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as int64.
    composite: input.to(int64)
    samples: ["t(3, 4, low=0, high=9)"]
    reference: input.astype(np.int64)

  - op: Tensor.half(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as float16.
    composite: input.to(float16)
    samples: ["t(3, 4)"]
    reference: input.astype(np.float16)

  - op: Tensor.float(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as float32.
    composite: input.to(float32)
    samples: ["t(3, 4)"]
    reference: input.astype(np.float32)

  - op: Tensor.double(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as float64.
    composite: input.to(float64)
    samples: ["t(3, 4)"]
    reference: input.astype(np.float64)

  - op: Tensor.cfloat(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as complex64.
    composite: input.to(complex64)
    samples: ["t(3, 4)"]
    reference: input.astype(np.complex64)

  - op: Tensor.cdouble(Tensor input, *, Any memory_format=None) -> Tensor
    doc: The tensor as complex128.
    composite: input.to(complex128)
    samples: ["t(3, 4)"]
    reference: input.astype(np.complex128)

  - op: Tensor.copy_(Tensor input, Tensor src, bool non_blocking=False) -> Tensor
    doc: Overwrite the tensor with `src`, broadcast and converted to fit.
    dtype: {src: follow}
    complex: true
    composite: writes.copy(input, src)
    samples: ["t(3, 4), t(3, 4)", "t(2, 3), t(3)", "t(), t()"]
    invalid: ["t(3), t(2, 3)"]
    reference: np.broadcast_to(src, input.shape)

  - op: fill(Tensor input, Tensor value) -> Tensor
    doc: A tensor like `input` in which every element is `value`, a number or a 0-d tensor.
    dtype: {value: follow}
    complex: true
    variants: [method, in_place]
    check:
      value.ndim == 0: the value must be a number or 0-d, got shape {value.shape}
    composite: where(_full((), True, bool_, input.device), value, input)
    in_place: _filled(input, value)
    samples: ["t(3, 4), t()", "t(3), 1"]
    invalid: ["t(3), t(3)"]
    reference: np.full_like(input, value)

  - op: _filled(Tensor input, Tensor value) -> Tensor
    dtype: {value: follow}
    complex: true
    check:
      value.ndim == 0: the value must be a number or 0-d, got shape {value.shape}
    composite: value.to(input.device).expand(input.shape)

  - op: Tensor.zero_(Tensor input) -> Tensor
    doc: Set every element to zero.
    composite: input.copy_(0)
    samples: ["t(3, 4)"]
    reference: 0 * input
