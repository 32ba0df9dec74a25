imports: [opgrad_runtime.kernels.shape.tiling as tiling]

templates:
  - &split
    dims: dim
    variants: [method]

helpers:
  pieces_at(input, keys): |
    length_to_split(input, 0)
    return tuple([_slice(input, key) for key in keys])

  length_to_split(input, dim): |
    if not input.ndim:
        raise RuntimeError("a 0-d tensor cannot be split")
    return input.shape[dim]

  split_evenly(input, indices_or_sections, dim, least_rank): |
    if input.ndim < least_rank:
        raise RuntimeError(f"expected at least {least_rank} dimensions, got {input.ndim}")
    pieces = tensor_split(input, indices_or_sections, dim)
    if not isinstance(indices_or_sections, tuple | list) and input.shape[dim] % len(pieces):
        raise RuntimeError(f"a length of {input.shape[dim]} has no {len(pieces)} equal sections")
    return pieces

ops:
  - op: split(Tensor tensor, int split_size_or_sections, int dim=0) -> Tensor[]
    doc: Views of consecutive pieces of one length along `dim`. The last may be shorter.
    dims: dim
    composite: |
      length, size = length_to_split(tensor, dim), split_size_or_sections
      if size < 0 or (length and not size):
          raise RuntimeError(f"pieces of length {size} cannot cover a length of {length}")
      return pieces_at(tensor, tiling.spans(dim, [*(range(0, length, size) if length else [0]), length]))
    samples: ["t(5, 2), 2", "t(2, 4), 2, -1"]
    invalid: ["t(3), 0", "t(), 1"]
    reference: >-
      np.split(tensor, range(split_size_or_sections, tensor.shape[dim], split_size_or_sections),
      dim)

  - op: split.sizes(Tensor tensor, int[] split_size_or_sections, int dim=0) -> Tensor[]
    doc: Views of consecutive pieces of the given lengths.
    composite: split_with_sizes(tensor, split_size_or_sections, dim)
    samples: ["t(2, 5), [1, 4], 1"]

  - op: Tensor.split(Tensor input, Any split_size, int dim=0) -> Tensor[]
    doc: Views of consecutive pieces along `dim`, of one length or of each in a list.
    composite: split(input, split_size, dim)
    samples: ["t(5, 2), 2", "t(2, 4), [1, 3], 1"]

  - op: split_with_sizes(Tensor input, int[] split_sizes, int dim=0) -> Tensor[]
    doc: Views of consecutive pieces of the given lengths along `dim`.
    <<: *split
    composite: |
      length = length_to_split(input, dim)
      if builtins.sum(split_sizes) != length or builtins.min(split_sizes, default=0) < 0:
          raise RuntimeError(f"the lengths {split_sizes} do not divide up a length of {length}")
      return pieces_at(input, tiling.spans_of_lengths(dim, split_sizes))
    samples: ["t(5, 2), [2, 0, 3]"]
    invalid: ["t(5), [2, 2]", "t(5), [6, -1]"]
    reference: np.split(input, np.cumsum(split_sizes)[:-1], dim)

  - op: chunk(Tensor input, int chunks, int dim=0) -> Tensor[]
    doc: Views of at most `chunks` pieces of one length along `dim`. The last may be shorter.
    <<: *split
    check:
      chunks > 0: "`chunks` must be positive, got {chunks}"
    composite: |
      length = length_to_split(input, dim)
      return split(input, -(-length // chunks), dim) if length else split(input, [0] * chunks, dim)
    samples: ["t(5, 2), 3", "t(2, 4), 3, 1"]
    invalid: ["t(3), 0"]
    reference: |
      size = int(np.ceil(input.shape[dim] / chunks))
      return np.split(input, range(size, input.shape[dim], size), dim)

  - op: tensor_split(Tensor input, int sections, int dim=0) -> Tensor[]
    doc: Views of exactly `sections` pieces along `dim`, whose lengths differ by at most 1.
    <<: *split
    check:
      sections > 0: the number of sections must be positive, got {sections}
    composite: |
      size, longer = divmod(length_to_split(input, dim), sections)
      return split_with_sizes(input, [size + (at < longer) for at in range(sections)], dim)
    samples: ["t(5, 2), 3", "t(2, 2), 3, 1"]
    invalid: ["t(3), 0"]
    reference: np.array_split(input, sections, dim)

  - op: tensor_split.indices(Tensor input, int[] indices, int dim=0) -> Tensor[]
    doc: Views of the pieces between the given positions.
    <<: *split
    composite: pieces_at(input, tiling.spans(dim, [None, *indices, None]))
    samples: ["t(5, 2), [1, 3]", "t(2, 4), [3, 1, 9], 1"]
    reference: np.split(input, indices, dim)

  - op: tensor_split.tensor(Tensor input, Tensor tensor_indices_or_sections, int dim=0) -> Tensor[]
    doc: The same, with the number of sections or the positions in a tensor.
    <<: *split
    check:
      tensor_indices_or_sections.dtype is int64 and tensor_indices_or_sections.ndim <= 1:
        the sections or positions must be int64 with at most one dimension
    composite: tensor_split(input, tensor_indices_or_sections.tolist(), dim)
    samples: ["t(5), tensor(2)", "t(5), tensor([1, 3])"]
    reference: np.array_split(input, tensor_indices_or_sections)

  - op: hsplit(Tensor input, Any indices_or_sections) -> Tensor[]
    doc: >-
      Like `tensor_split` along the second dimension, or a vector's only one, but sections must be
      equal.
    variants: [method]
    composite: split_evenly(input, indices_or_sections, 1 if input.ndim > 1 else 0, 1)
    samples: ["t(4, 4, 4), 2", "t(3, 3, 3), [1, 2]"]
    invalid: ["t(3, 3, 3), 2", "t(), 1"]
    reference: np.hsplit(input, indices_or_sections)

  - op: vsplit(Tensor input, Any indices_or_sections) -> Tensor[]
    doc: Like `tensor_split` along the first dimension, but sections must be equal.
    variants: [method]
    composite: split_evenly(input, indices_or_sections, 0, 2)
    samples: ["t(4, 4, 4), 2", "t(3, 3, 3), [1, 2]"]
    invalid: ["t(3, 3, 3), 2", "t(2), 1"]
    reference: np.vsplit(input, indices_or_sections)

  - op: dsplit(Tensor input, Any indices_or_sections) -> Tensor[]
    doc: Like `tensor_split` along the third dimension, but sections must be equal.
    variants: [method]
    composite: split_evenly(input, indices_or_sections, 2, 3)
    samples: ["t(4, 4, 4), 2", "t(3, 3, 3), [1, 2]"]
    invalid: ["t(3, 3, 3), 2", "t(2, 2), 1"]
    reference: np.dsplit(input, indices_or_sections)

  - op: Tensor.unfold(Tensor input, int dimension, int size, int step) -> Tensor
    doc: >-
      A view of the windows of `size` along `dimension`, `step` apart, with each window in a new
      last dimension. Windows that overlap cannot be written to.
    dims: dimension
    check:
      0 <= size <= (input.shape[dimension] if input.ndim else 1):
        a window of {size} does not fit dimension {dimension} of shape {input.shape}
      step > 0: "`step` must be positive, got {step}"
    composite: _windows(input, dimension, size, step) if input.ndim else input[None][:size]
    samples: ["t(7), 0, 3, 2", "t(2, 6, 2), 1, 5, 1", "t(7, 2), 0, 2, 3", "t(27), 0, 10, 8"]
    invalid: ["t(3), 0, 4, 1", "t(3), 0, 1, 0"]
    reference: |
      starts = range(0, input.shape[dimension] - size + 1, step)
      windows = [np.moveaxis(input, dimension, -1)[..., at : at + size] for at in starts]
      return np.stack(windows, dimension)

  - op: _windows(Tensor input, int dim, int size, int step) -> Tensor
    family: view
    kernel: tiling.windows(xp, input, dim, size, step)
    on_arrays: kernel
    batch: _windows(input, dim + 1, size, step)

  - op: _sum_windows(Tensor input, int[] size, int dim, int step) -> Tensor
    complex: true
    shape: size
    kernel: tiling.sum_windows(xp, input, size, dim, step)
    on_arrays: kernel
    batch: _sum_windows(input, (batch_size, *size), dim + 1, step)
