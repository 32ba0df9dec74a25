imports:
  - opgrad_runtime.kernels.reductions.searching as searching
  - opgrad_runtime.tensor.promotion as promotion

helpers:
  # A number as a 0-d tensor, in the dtype that it would be compared with `other` in.
  compared_with(number, other): >-
    other.new_full((), number, dtype=promotion.dtype_to_compare(other, number))

  distinct_of(input, dim, consecutive, return_inverse, return_counts): |
    if dim is not None and not input.ndim:
        raise IndexError("a 0-d tensor has no dimension to compare along")
    items, along = (flatten(input), 0) if dim is None else (input, dim)
    front = movedim(items, along, 0)
    rows = reshape(front, (len(front), math.prod(front.shape[1:])))
    members, groups, counts = _distinct(rows, consecutive, return_inverse, return_counts)
    values = _index_select(items, along, members)
    inverse = reshape(groups, input.shape) if dim is None and return_inverse else groups
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *extras) if extras else values

ops:
  - op: _search(Tensor rows, Tensor values, bool right) -> Tensor
    dtype: int64
    shape: values.shape
    kernel: searching.search(xp, rows, values, right)
    batch: |
      if not rows_batched and rows.ndim == 1:
          return _search(rows, values, right)
      if rows_batched and rows.ndim == 2:
          flat = reshape(values, (batch_size, math.prod(values.shape[1:])))
          return reshape(_search(rows, flat, right), values.shape)
      return _search(rows.expand((*values.shape[:-1], -1)), values, right)

  - op: >-
      searchsorted(Tensor sorted_sequence, Tensor input, *, bool out_int32=False, bool right=False,
      str? side=None, Tensor? sorter=None) -> Tensor
    doc: >-
      Where each element would go in the last dimension of `sorted_sequence` to keep it in order:
      before equal ones, or after them with `right`. `sorter` holds positions that sort it first.
    variants: [out]
    check:
      side in (None, "left", "right"): "`side` must be left or right, got {side}"
      not (right and side == "left"): "`right` contradicts side='left'"
      sorted_sequence.ndim > 0: the sorted sequence needs a dimension
      sorted_sequence.ndim == 1 or sorted_sequence.shape[:-1] == input.shape[:-1]:
        the shapes {sorted_sequence.shape} and {input.shape} must agree before the last dimension
      sorter is None or (sorter.shape == sorted_sequence.shape and sorter.dtype is int64):
        "`sorter` must be int64 of shape {sorted_sequence.shape}"
    composite: |
      rows = sorted_sequence
      if sorter is not None:
          rows = _gather(rows, -1, _in_range(sorter, rows.shape[-1], "sorter"))
      common = promotion.dtype_to_compare(flatten(rows), input)
      found = _search(rows.to(common), input.to(common), right or side == "right")
      return found.int() if out_int32 else found
    samples: ["t(5).sort().values, t(2, 3)", "index(4, 2, 7).sort().values, index(5, 2, 6), right=True"]
    invalid: ["t(2, 3), t(3, 3)", "t(3), t(3), side='middle'"]
    reference: |
      rows = sorted_sequence if sorted_sequence.ndim == 1 else sorted_sequence[..., None, :]
      return (rows <= input[..., None] if right else rows < input[..., None]).sum(-1)

  - op: >-
      searchsorted.scalar(Tensor sorted_sequence, Scalar input, *, bool out_int32=False,
      bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
    doc: The same, for one number.
    variants: [out]
    composite: |
      value = compared_with(input, sorted_sequence)
      return searchsorted(sorted_sequence, value, out_int32=out_int32, right=right, side=side, sorter=sorter)
    samples: ["t(5).sort().values, 0.5"]
    reference: (sorted_sequence < input).sum()

  - op: bucketize(Tensor input, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
    doc: For each element, how many of the sorted `boundaries` lie below it, or with `right` not above.
    variants: [out]
    check: &one_row
      boundaries.ndim == 1: the boundaries must be a vector, got shape {boundaries.shape}
    composite: &bucket searchsorted(boundaries, input, out_int32=out_int32, right=right)
    samples: ["t(2, 3), t(4).sort().values", "index(4, 6), tensor([1, 2]), right=True"]
    invalid: ["t(3), t(2, 2)"]
    reference: np.digitize(input, boundaries, not right)

  - op: >-
      bucketize.scalar(Scalar input, Tensor boundaries, *, bool out_int32=False, bool right=False)
      -> Tensor
    doc: The same, for one number.
    check: *one_row
    composite: *bucket
    samples: ["0.5, t(4).sort().values"]
    reference: (boundaries < input).sum()

  - op: >-
      isin(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool invert=False) ->
      Tensor
    doc: Whether each of `elements` is among `test_elements`, or with `invert` is not.
    dtype: {result: bool, refuse: bool}
    variants: [out]
    shape: elements.shape
    kernel: xp.isin(elements, test_elements, invert=invert)
    batch: NotImplemented if test_elements_batched else isin(elements, test_elements, invert=invert)
    samples: ["index(5, 2, 3), index(5, 3)", "index(5, 4), index(5, 2, 2), invert=True"]
    reference: (elements[..., None] == test_elements.ravel()).any(-1) != invert

  - op: >-
      isin.scalar(Scalar element, Tensor test_elements, *, bool assume_unique=False, bool
      invert=False) -> Tensor
    doc: The same, for one number.
    composite: isin(compared_with(element, test_elements), test_elements, invert=invert)
    samples: ["2, index(4, 3)"]
    reference: (element == test_elements).any()

  - op: >-
      isin.test_scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, bool
      invert=False) -> Tensor
    doc: The same, among one number.
    composite: elements != test_element if invert else elements == test_element
    samples: ["index(4, 6), 2"]
    reference: np.isin(elements, [test_element])

  - op: >-
      _distinct(Tensor rows, bool consecutive, bool grouped, bool counted)
      -> (Tensor members, Tensor groups, Tensor counts)
    dtype: int64
    shape: dynamic
    kernel: searching.distinct(xp, rows, consecutive, grouped, counted)

  - op: >-
      unique(Tensor input, bool sorted=True, bool return_inverse=False, bool return_counts=False,
      int? dim=None) -> Tensor
    doc: >-
      The distinct elements, or slices along `dim`, always in order. On request also the place of
      each original among them, and how often each occurs. One occurrence gets the derivative.
    dims: dim
    variants: [method]
    composite: distinct_of(input, dim, False, return_inverse, return_counts)
    samples:
      - t(2, 3)
      - index(4, 3, 4), True, True, True
      - index(2, 2, 8), return_counts=True, dim=1
    reference: np.unique(input, False, return_inverse, return_counts, dim)

  - op: >-
      unique_consecutive(Tensor input, bool return_inverse=False, bool return_counts=False,
      int? dim=None) -> Tensor
    doc: Like `unique`, but only runs of equal neighbours are merged, and the order is kept.
    dims: dim
    variants: [method]
    composite: distinct_of(input, dim, True, return_inverse, return_counts)
    samples: ["t(4)", "index(2, 12)"]
    reference: input[np.append(True, input[1:] != input[:-1])]
