imports:
  - opgrad_runtime.kernels.shape.tiling as tiling

ops:
  - op: Tensor.repeat(Tensor input, int[] repeats) -> Tensor
    doc: Copies of the tensor side by side, as many along each dimension as `repeats` says.
    variadic: true
    check:
      len(repeats) >= input.ndim: "{repeats} has fewer entries than the {input.ndim} dimensions"
      builtins.min(repeats, default=0) >= 0: "{repeats} has a negative entry"
    composite: |
      pairs = list(zip(repeats, (1,) * (len(repeats) - input.ndim) + tuple(input.shape)))
      spaced = reshape(input, [n for _, length in pairs for n in (1, length)])
      copies = _row_major(spaced.expand([n for pair in pairs for n in pair]))
      return reshape(copies, [count * length for count, length in pairs])
    samples: ["t(2, 3), (2, 1)", "t(2), (2, 0, 3)"]
    invalid: ["t(2, 3), (2,)", "t(2), (-1,)"]
    reference: np.tile(input, repeats)

  - op: tile(Tensor input, int[] dims) -> Tensor
    doc: Like `Tensor.repeat`, but leading dimensions that `dims` leaves out are kept as they are.
    variadic: true
    variants: [method]
    composite: input.repeat((1,) * (input.ndim - len(dims)) + dims)
    samples: ["t(2, 3), (2,)", "t(2), (2, 2)"]
    reference: np.tile(input, dims)

  - op: roll(Tensor input, int[1] shifts, int[1] dims=[]) -> Tensor
    doc: The elements moved on by `shifts` along `dims`, wrapping round. Without `dims`, as if flat.
    variants: [method]
    check:
      len(shifts) == (len(dims) or 1): the shifts {shifts} do not match the dimensions {dims}
      input.ndim or not dims: {IndexError: a 0-d tensor has no dimension to roll along}
    composite: |
      if not dims and input.ndim == 1:
          return _roll(input, shifts[0], 0)
      if not dims:
          return reshape(_roll(reshape(input, input.numel()), shifts[0], 0), input.shape)
      for shift, dim in zip(shifts, dims):
          input = _roll(input, shift, dim)
      return input
    samples: ["t(3, 4), 5", "t(3, 4), (1, -2), (0, -1)"]
    invalid: ["t(3, 4), (1, 2), 0", "t(3), 1, 1"]
    reference: np.roll(input, shifts, dims or None)

  - op: _roll(Tensor input, int shift, int dim) -> Tensor
    family: along
    complex: true
    lowering: joining.rolled
    kernel: tiling.rolled(xp, input, shift, dim)
    on_arrays: kernel

  - op: constant_pad_nd(Tensor input, int[] pad, Scalar value=0) -> Tensor
    doc: >-
      The input with margins of `value`. `pad` holds the widths before and after each dimension,
      starting from the last. A negative width crops.
    complex: true
    shape: tiling.padded_shape(input._data.shape, pad)
    lowering: joining.padded
    kernel: tiling.pad_constant(xp, input, pad, value)
    on_arrays: kernel
    batch: constant_pad_nd(input, pad, value)
    samples: ["t(2, 3), (1, 2)", "t(2, 3, 4), (-1, 2, 1, 0), 2"]
    invalid: ["t(3), (1,)", "t(3), (1, 1, 1, 1)", "t(3), (-2, -2)"]
    reference: |
      widths = [(0, 0)] * (input.ndim - len(pad) // 2) + list(np.reshape(pad, (-1, 2))[::-1])
      wide = np.pad(input, np.maximum(widths, 0), constant_values=value)
      return wide[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]
