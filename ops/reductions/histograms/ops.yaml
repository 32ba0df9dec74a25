imports: [opgrad_runtime.kernels.reductions.histograms as histograms]

helpers:
  # `points` has a row for each point. Each bin holds its left edge, and the last its right one too.
  binned(points, edges, weight, density): |
    if not points.is_floating_point():
        raise RuntimeError(f"the input must be floating, got {points.dtype}")
    if len(edges) != points.shape[-1]:
        raise RuntimeError(f"there are bins for {len(edges)} of {points.shape[-1]} coordinates")
    if weight is not None and (weight.shape != points.shape[:-1] or weight.dtype is not points.dtype):
        raise RuntimeError(f"`weight` must be {points.dtype} of shape {tuple(points.shape[:-1])}")
    cells, inside = points.new_zeros(points.shape[:-1], dtype=int64), True
    for column, marks in zip(unbind(points, -1), edges):
        if marks.ndim != 1 or len(marks) < 2 or marks.dtype is not points.dtype:
            raise RuntimeError(f"bin edges must be a vector of at least two of {points.dtype}")
        _ensure(marks[:-1] <= marks[1:], "bin edges cannot fall")
        cells = cells * (len(marks) - 1) + _search(marks[1:-1], column, True)
        inside = (column >= marks[0]) & (column <= marks[-1]) & inside
    size = [len(marks) - 1 for marks in edges]
    mass = where(inside, 1, 0) if weight is None else where(inside, weight, 0)
    counts = _index_total(flatten(mass), 0, flatten(cells), (math.prod(size),))
    hist = reshape(counts, size).to(points.dtype)
    if density:
        hist = hist / sum(hist)
        for axis, marks in enumerate(edges):
            hist = hist / reshape(diff(marks), (-1, *(1,) * (len(size) - 1 - axis)))
    return hist

ops:
  - op: _bincount(Tensor input, int minlength) -> Tensor
    raises: true
    shape: dynamic
    dtype: int64
    kernel: histograms.count_values(xp, input, minlength)

  - op: bincount(Tensor input, Tensor? weights=None, int minlength=0) -> Tensor
    doc: How often each whole number from 0 occurs in a vector, or the sum of its `weights`.
    variants: [method]
    check:
      input.ndim == 1 and input.dtype in (uint8, int8, int16, int32, int64):
        the input must be a vector of integers, got {input.dtype} of shape {input.shape}
      weights is None or weights.shape == input.shape: the weights must have the shape {input.shape}
      minlength >= 0: "`minlength` cannot be negative, got {minlength}"
    composite: |
      counts = _bincount(input.long(), minlength)
      if weights is None or not len(input):
          return counts
      total = _index_total(weights.double(), 0, input.long(), counts.shape)
      return total.float() if weights.dtype is float32 else total
    samples: ["index(4, 8)", "index(3, 6), t(6), 5"]
    invalid: ["tensor([-1])", "index(3, 2, 2)"]
    reference: np.bincount(input, weights, minlength)

  - op: histc(Tensor input, int bins=100, Scalar min=0, Scalar max=0) -> Tensor
    doc: The counts in equal bins from `min` to `max`, or between the extremes if those are equal.
    raises: true
    dtype: inexact
    variants: [method, out]
    check:
      bins > 0: "`bins` must be positive, got {bins}"
    shape: (bins,)
    kernel: histograms.count_evenly(xp, input, bins, min, max)
    samples: ["t(3, 4), 3", "t(12), 4, -1, 1"]
    invalid: ["t(3), 0", "t(3), 2, 1, 0"]
    reference: np.histogram(input, bins, None if min == max else (min, max))[0]

  - op: _even_edges(Tensor input, int bins, float[]? limits) -> Tensor
    raises: true
    dtype: inexact
    check:
      bins > 0: the number of bins must be positive, got {bins}
      limits is None or len(limits) == 2: "`range` must hold two numbers for each coordinate"
    shape: (bins + 1,)
    kernel: histograms.even_edges(xp, input, bins, limits)

  - op: >-
      histogram(Tensor input, int bins=100, *, float[]? range=None, Tensor? weight=None,
      bool density=False) -> (Tensor hist, Tensor bin_edges)
    doc: >-
      The counts, or sums of `weight`, in equal bins over `range` or between the extremes, and the
      bins' edges. With `density`, they integrate to 1.
    variants: [method, out]
    composite: histogram(input, _even_edges(input, bins, range), weight=weight, density=density)
    samples:
      - t(3, 4), 3, range=(-9, 9)
      - t(8), 4, range=(-9, 9), weight=t(8, low=1, high=2), density=True
    invalid: ["t(3), 0", "t(3), 2, range=(1, 0)"]
    reference: np.histogram(input, bins, range, density, weight)

  - op: >-
      histogram.edges(Tensor input, Tensor bins, *, Tensor? weight=None, bool density=False)
      -> (Tensor hist, Tensor bin_edges)
    doc: The same, with the edges given.
    variants: [method, out]
    composite: (binned(unsqueeze(input, -1), [bins], weight, density), clone(bins))
    samples: ["t(9), t(4).sort().values"]
    reference: np.histogram(input, bins)

  - op: >-
      histogramdd(Tensor input, int[1] bins, float[]? range=None, Tensor? weight=None,
      bool density=False) -> (Tensor hist, Tensor[] bin_edges)
    doc: >-
      Like `histogram`, for points with their coordinates in the last dimension. `bins` is one
      count or one for each coordinate, and `range` holds the limits of each in turn.
    check:
      input.ndim >= 2: the points need at least 2 dimensions, got {input.ndim}
      len(bins) in (1, input.shape[-1]): "{bins} does not fit {input.shape[-1]} coordinates"
      range is None or len(range) == 2 * input.shape[-1]: "`range` must hold two numbers for each coordinate"
    composite: |
      columns = zip(unbind(input, -1), bins * input.shape[-1])
      edges = [_even_edges(x, n, range and range[2 * at : 2 * at + 2]) for at, (x, n) in enumerate(columns)]
      return histogramdd.edges(input, edges, weight=weight, density=density)
    samples: ["t(9, 2), (2, 3), (-9, 9, -8, 9)"]
    invalid: ["t(3), 2", "t(3, 2), (1, 2, 3)"]

  - op: >-
      histogramdd.edges(Tensor input, Tensor[] bins, float[]? range=None, Tensor? weight=None,
      bool density=False) -> (Tensor hist, Tensor[] bin_edges)
    doc: The same, with the edges given for each coordinate.
    check:
      input.ndim >= 2: the points need at least 2 dimensions, got {input.ndim}
    composite: (binned(input, bins, weight, density), tuple([clone(each) for each in bins]))
    samples: ["t(9, 2), [t(3).sort().values, t(4).sort().values]"]
