imports:
  - opgrad_runtime.tensor.strides as strides
  - opgrad_runtime.kernels.shape.views as views_kernels
  - opgrad_runtime.tensor.views as views

ops:
  - op: _alias(Tensor input) -> Tensor
    family: view
    role: alias
    sparse: clone(input)
    kernel: input.view()
    batch: _alias(input)
    lowering: views.same

  # What `detach` is in a graph.
  - op: _detached(Tensor input) -> Tensor
    family: view
    role: detach
    kernel: input.view()
    batch: _detached(input)
    lowering: views.same

  # The key holds only integers, slices, None and one Ellipsis, which keeps a 0-d result a view.
  - op: _slice(Tensor input, Any key) -> Tensor
    family: view
    role: slice
    lowering: views.sliced
    kernel: input[key]
    on_arrays: kernel
    batch: _slice(input, (builtins.slice(None), *key))

  - op: _unslice(Tensor input, int[] size, Any key) -> Tensor
    doc: Zeros of the given size, with `input` at `key`.
    complex: true
    shape: size
    lowering: joining.unsliced
    kernel: |
      whole = xp.zeros(size, input.dtype)
      whole[key] = input
      return whole
    on_arrays: |
      if input.size == math.prod(size) and views_kernels.keeps_order(key):
          return input.reshape(size)
      whole = xp.zeros(size, input.dtype)
      whole[key] = input
      return whole
    batch: _unslice(input, (batch_size, *size), (builtins.slice(None), *key))

  - op: reshape(Tensor input, int[] shape) -> Tensor
    doc: The same elements in another shape, in which one length may be -1. A view where strides allow.
    family: view
    role: reshape
    variadic: true
    variants: [method]
    lowering: views.reshaped
    kernel: views_kernels.reshape(xp, input, shape)
    on_arrays: input.reshape(shape)
    batch: reshape(input, (batch_size, *shapes.resolved(shape, input.shape[1:])))
    samples: ["t(3, 4), (2, -1)", "t(2, 3).T, 6", "t(), (1, 1)", "t(0, 3), (3, 0)"]
    invalid: ["t(3, 4), (5, -1)", "t(4), (-1, -1)"]
    reference: np.reshape(input, shape)

  - op: Tensor.view(Tensor input, int[] size) -> Tensor
    doc: Like `reshape`, but it raises where that would copy.
    variadic: true
    composite: |
      viewed = reshape(input, size)
      if not views.shares_memory(viewed, input):
          raise RuntimeError(f"the strides do not allow a view of shape {size}; use reshape")
      return viewed
    on_arrays: input.reshape(size)
    samples: ["t(3, 4), 2, -1", "t(1), ()"]
    invalid: ["t(3, 4).T, 12"]
    reference: np.reshape(input, size)

  - op: Tensor.view.dtype(Tensor input, ScalarType dtype) -> Tensor
    doc: >-
      The same memory read as another dtype, outside differentiation. If the elements differ in
      size, the last dimension changes its length.
    # Detached at both ends, so that no write is traced through the change of dtype.
    composite: _reinterpret(input.detach(), dtype).detach()
    samples: ["index(9, 2, 3), int32", "index(9, 3), uint64"]
    invalid: ["tensor(1), int32", "mask(3), int16"]
    reference: input.view(dtype)

  - op: _reinterpret(Tensor input, ScalarType dtype) -> Tensor
    family: view
    dtype: {inputs: keep, result: dtype}
    shape: views_kernels.reinterpreted(input._data.shape, input._data.dtype.itemsize, dtype.dtype.itemsize)
    kernel: input.view(dtype.dtype)
    batch: _reinterpret(input, dtype)

  - op: Tensor.expand(Tensor input, int[] size) -> Tensor
    doc: A view that repeats dimensions of length 1 and may add some in front. -1 keeps a length.
    family: view
    role: expand
    variadic: true
    aliases: [broadcast_to, Tensor.broadcast_to]
    sparse: sparse_expand(input, size)
    lowering: views.expanded
    kernel: views_kernels.expand(xp, input, size)
    on_arrays: views_kernels.expand(xp, xp.asarray(input), tuple(size))
    batch: |
      padding = (1,) * (len(size) + 1 - input.ndim)
      target = shapes.expanded(input.shape[1:], size)
      return input.reshape(batch_size, *padding, *input.shape[1:]).expand(batch_size, *target)
    samples: ["t(3, 1), (2, 3, 4)", "t(), (2,)", "t(1, 3), (0, 3)"]
    invalid: ["t(3, 2), 3, 4", "t(3), -1, 3"]
    reference: np.broadcast_to(input, size)

  - op: permute(Tensor input, int[] dims) -> Tensor
    doc: A view with the dimensions in the given order.
    family: view
    dims: dims
    variadic: true
    variants: [method]
    check:
      len(dims) == input.ndim: "{dims} is not an order of {input.ndim} dimensions"
    sparse: sparse_permute(input, dims)
    lowering: views.permuted
    kernel: input.transpose(dims)
    on_arrays: kernel
    batch: permute(input, (0, *[dim + 1 for dim in dims]))
    samples: ["t(2, 3, 4), (2, 0, -2)", "t(), ()"]
    invalid: ["t(2, 3), (0, 0)", "t(2, 3), (0,)"]
    reference: np.transpose(input, dims)

  - op: transpose(Tensor input, int dim0, int dim1) -> Tensor
    doc: A view with two dimensions swapped.
    family: view
    dims: [dim0, dim1]
    variants: [method, in_place]
    aliases: [swapdims, swapaxes]
    sparse: sparse_transpose(input, dim0, dim1)
    lowering: views.transposed
    kernel: input.swapaxes(dim0, dim1) if input.ndim else input.view()
    on_arrays: input.swapaxes(dim0, dim1) if input.ndim else input
    batch: transpose(input, dim0 + 1, dim1 + 1) if input.ndim > 1 else _alias(input)
    samples: ["t(2, 3, 4), 0, -1", "t(3, 4), 1, 1", "t(), 0, -1"]
    invalid: ["t(2, 3), 0, 2"]
    reference: np.swapaxes(input, dim0, dim1) if input.ndim else input

  - op: t(Tensor input) -> Tensor
    doc: The transpose of a matrix. A vector or a scalar stays as it is.
    family: view
    variants: [method, in_place]
    check:
      input.ndim <= 2: expected at most 2 dimensions, got {input.ndim}
    composite: transpose(input, 0, -1)
    on_arrays: input.T
    samples: ["t(3, 4)", "t(3)", "t()"]
    invalid: ["t(2, 3, 4)"]
    reference: input.T

  - op: Tensor.T(Tensor input) -> Tensor
    doc: A view with all dimensions reversed.
    variants: [property]
    composite: |
      if input.ndim == 2:
          return transpose(input, 0, 1)
      return permute(input, tuple(range(input.ndim - 1, -1, -1)))
    on_arrays: input.T
    samples: ["t(3, 4)", "t(2, 3, 4)", "t()"]
    reference: input.T

  - op: Tensor.mT(Tensor input) -> Tensor
    doc: A view with the last two dimensions swapped.
    variants: [property]
    check: &matrices
      input.ndim != 1: a vector has no matrix transpose
    composite: transpose(input, -2, -1) if input.ndim else input
    on_arrays: input.mT
    samples: ["t(3, 4)", "t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: input.mT

  - op: Tensor.mH(Tensor input) -> Tensor
    doc: The conjugate transpose over the last two dimensions.
    variants: [property]
    check: *matrices
    composite: conj(input.mT)
    on_arrays: input.mT.conjugate()
    samples: ["t(3, 4)", "t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: input.mT.conj()

  - op: movedim(Tensor input, int[1] source, int[1] destination) -> Tensor
    doc: A view with the `source` dimensions at `destination`, and the others in their order.
    dims: [source, destination]
    variants: [method]
    aliases: [moveaxis]
    check:
      len(source) == len(destination): "{source} and {destination} differ in length"
    composite: permute(input, shapes.moved(input.ndim, source, destination))
    on_arrays: xp.moveaxis(input, source, destination)
    samples: ["t(2, 3, 4), 0, -1", "t(2, 3, 4), (0, 1), (2, 0)"]
    invalid: ["t(2, 3), (0, 1), 0", "t(2, 3), 2, 0"]
    reference: np.moveaxis(input, source, destination)

  - op: unsqueeze(Tensor input, int dim) -> Tensor
    doc: A view with a new dimension of length 1 at `dim`.
    family: view
    dims: {dim: input.ndim + 1}
    variants: [method, in_place]
    composite: _slice(input, shapes.key_along(dim, None))
    on_arrays: input[shapes.key_along(dim % (input.ndim + 1), None)]
    samples: ["t(3, 4), 1", "t(3, 4), -1", "t(), 0"]
    invalid: ["t(3), 2"]
    reference: np.expand_dims(input, dim)

  - op: squeeze(Tensor input, int[1]? dim=None) -> Tensor
    doc: A view without the dimensions of length 1, or without those of them in `dim`.
    family: view
    dims: dim
    variadic: true
    variants: [method, in_place]
    composite: >-
      reshape(input, [n for axis, n in enumerate(input.shape) if n != 1 or (dim is not None and axis not in dim)])
    samples: ["t(1, 3, 1)", "t(1, 3, 1), -1", "t(1, 3, 1), (0, 2)", "t()"]
    invalid: ["t(3), 1"]
    reference: np.squeeze(input, dim)

  - op: select(Tensor input, int dim, int index) -> Tensor
    doc: A view of one position along `dim`, without that dimension.
    dims: dim
    variants: [method]
    check:
      input.ndim > 0: {IndexError: a 0-d tensor has no dimension to select from}
    composite: _slice(input, shapes.key_along(dim, index))
    samples: ["t(2, 3, 4), 1, -1", "t(3), 0, 1"]
    invalid: ["t(3), 0, 3", "t(), 0, 0"]
    reference: np.take(input, index, dim)

  - op: narrow(Tensor input, int dim, int start, int length) -> Tensor
    doc: A view of `length` positions along `dim`, from `start`.
    dims: dim
    variants: [method]
    check:
      input.ndim > 0: a 0-d tensor has no dimension to narrow
      -input.shape[dim] <= start <= input.shape[dim]:
        IndexError: start {start} is outside a length of {input.shape[dim]}
      0 <= length <= (-start if start < 0 else input.shape[dim] - start):
        "{length} positions from {start} do not fit a length of {input.shape[dim]}"
    composite: |
      first = start + input.shape[dim] if start < 0 else start
      return _slice(input, shapes.key_along(dim, builtins.slice(first, first + length)))
    samples: ["t(3, 5), 1, 1, 3", "t(4, 2), 0, -3, 2", "t(3), 0, 3, 0"]
    invalid: ["t(3), 0, 2, 2", "t(3), 0, 4, 0", "t(3), 0, 0, -1"]
    reference: np.take(input, np.arange(start, start + length), dim)

  - op: narrow.Tensor(Tensor input, int dim, Tensor start, int length) -> Tensor
    doc: The same, with `start` in a 0-d tensor.
    variants: [method]
    check:
      start.ndim == 0 and start.dtype in (int8, int16, int32, int64, uint8):
        the start must be a 0-d tensor of integers
    composite: narrow(input, dim, start.item(), length)
    samples: ["t(3, 5), 1, tensor(1), 3"]
    invalid: ["t(3), 0, index(2, 2), 1", "t(3), 0, mask(), 1"]
    reference: np.take(input, np.arange(start, start + length), dim)

  - op: flatten(Tensor input, int start_dim=0, int end_dim=-1) -> Tensor
    doc: The dimensions from `start_dim` to `end_dim` merged into one.
    module: Flatten(start_dim=1, end_dim)
    dims: [start_dim, end_dim]
    variants: [method]
    check:
      start_dim <= end_dim: start_dim {start_dim} comes after end_dim {end_dim}
    composite: |
      size = input.shape
      return reshape(input, (*size[:start_dim], math.prod(size[start_dim : end_dim + 1]), *size[end_dim + 1 :]))
    samples: ["t(2, 3, 4)", "t(2, 3, 4), 1", "t(2, 3, 4), 0, 1", "t()"]
    invalid: ["t(2, 3), 1, 0"]
    reference: input.reshape(*input.shape[:start_dim], -1, *input.shape[end_dim:][1:])

  - op: as_strided(Tensor input, int[] size, int[] stride, int? storage_offset=None) -> Tensor
    doc: >-
      A view of the memory of a contiguous tensor, or of a view of one, in which neighbours along
      each dimension are `stride` elements apart. If it may overlap itself, it cannot be written to.
    variants: [method]
    reads_layout: true
    check:
      len(size) == len(stride): "{size} and {stride} differ in length"
      builtins.min((0, *size, *stride)) == 0: "{size} and {stride} must not be negative"
    composite: strides.strided(input, size, stride, storage_offset)
    samples: ["t(2, 3), (2, 2), (1, 2)", "t(7), (3, 2, 2), (1, 0, 3)", "t(2, 3), (), ()", "t(4), (0, 2), (1, 1)"]
    invalid: ["t(3), (2, 2), (1,)", "t(3), (2,), (-1,)", "t(3), (2, 2), (2, 1)"]
    reference: np.ravel(input)[np.tensordot(np.array(stride, int), np.indices(size), 1)]

  - op: diagonal(Tensor input, int offset=0, int dim1=0, int dim2=1) -> Tensor
    doc: A view of a diagonal of `dim1` and `dim2`, as the last dimension. A positive offset is above.
    family: view
    dims: [dim1, dim2]
    variants: [method]
    check:
      dim1 != dim2: dim1 and dim2 are both {dim1}
    lowering: views.diagonal
    kernel: views_kernels.diagonal(xp, input, offset, dim1, dim2)
    on_arrays: input.diagonal(offset, dim1, dim2)
    batch: diagonal(input, offset, dim1 + 1, dim2 + 1)
    samples: ["t(3, 4)", "t(3, 2, 4), 1, 2, 0", "t(3, 4), -1", "t(2, 3), 5"]
    invalid: ["t(3, 3), 0, 1, 1", "t(3)"]
    reference: np.diagonal(input, offset, dim1, dim2)

  - op: _undiagonal(Tensor input, int[] size, int offset, int dim1, int dim2) -> Tensor
    doc: Zeros of the given size, with `input` on a diagonal.
    complex: true
    shape: size
    lowering: joining.on_diagonal
    kernel: |
      whole = xp.zeros(size, input.dtype)
      views_kernels.diagonal(xp, whole, offset, dim1, dim2)[...] = input
      return whole
    on_arrays: kernel
    batch: _undiagonal(input, (batch_size, *size), offset, dim1 + 1, dim2 + 1)

  - op: view_as_real(Tensor input) -> Tensor
    doc: A view of a complex tensor with a last dimension of 2, for the real and imaginary parts.
    family: view
    dtype: real
    complex: true
    role: pairs_from_complex
    check:
      input.is_complex(): expected a complex tensor, got {input.dtype}
    kernel: input[..., None].view(input.real.dtype)
    batch: view_as_real(input)
    samples: ["t(3, 4)", "t()"]
    invalid: ["t(3, dtype=float32)"]
    reference: np.stack([input.real, input.imag], -1)

  - op: view_as_complex(Tensor input) -> Tensor
    doc: A complex view of a tensor whose last dimension holds real and imaginary parts.
    family: view
    dtype: {inputs: inexact, result: complex, refuse: float16}
    role: complex_from_pairs
    check:
      input.shape[-1:] == (2,): the last dimension must have length 2, got shape {input.shape}
    kernel: views_kernels.pairs_as_complex(xp, input)
    batch: view_as_complex(input)
    samples: ["t(3, 2)", "t(2)"]
    invalid: ["t(2, 3)"]
    reference: input[..., 0] + 1j * input[..., 1]

  - op: real(Tensor input) -> Tensor
    doc: A view of the real part. A real tensor is returned as it is.
    variants: [property]
    composite: _slice(view_as_real(input), (..., 0)) if input.is_complex() else input
    on_arrays: input.real
    samples: ["t(3, 4)", "t()"]
    reference: np.real(input)

  - op: imag(Tensor input) -> Tensor
    doc: A view of the imaginary part of a complex tensor.
    variants: [property]
    composite: _slice(view_as_real(input), (..., 1))
    on_arrays: input.imag
    samples: ["t(3, 4)", "t()"]
    invalid: ["t(3, dtype=float32)"]
    reference: np.imag(input)
