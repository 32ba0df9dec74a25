# Differences and integrals of sampled functions.
helpers:
  stretch(input, dim, start, stop): _slice(input, shapes.key_along(dim, builtins.slice(start, stop)))

  # Integers become floats first, so that their sums and differences cannot wrap round.
  fractional(input): input if input.is_floating_point() or input.is_complex() else input / 1

  # A vector, shaped to broadcast along `dim` of a tensor with `rank` dimensions.
  lying_along(vector, dim, rank): reshape(vector, (len(vector), *(1,) * (rank - 1 - dim)))

  integrand(y, x, dx): |
    if not y.ndim:
        raise IndexError("a 0-d tensor has no dimension to integrate along")
    if x is not None and dx is not None:
        raise TypeError("give `x` or `dx`, not both")
    if y.dtype is bool_ or (x is not None and x.dtype is bool_):
        raise RuntimeError("bool input is not supported")
    return fractional(y)

  # The trapezoids' areas, and the dimension along which they lie, counted from the end.
  trapezoids(y, x, dx, dim): |
    heights = (stretch(y, dim, 1, None) + stretch(y, dim, None, -1)) / 2
    if x is None:
        return heights if dx is None else heights * dx, dim - y.ndim
    if x.ndim == 1:
        if len(x) != y.shape[dim]:
            raise RuntimeError(f"there are {len(x)} positions for {y.shape[dim]} values")
        x = lying_along(x, dim, y.ndim)
    x = reshape(x.long() if x.dtype is uint8 else x, (*(1,) * (y.ndim - x.ndim), *x.shape))
    return heights * diff(x, 1, dim - y.ndim), dim - y.ndim

  # `spacing` is the step between samples, or a vector of their positions.
  slope_along(input, dim, spacing, edge_order): |
    if not input.ndim or input.shape[dim] <= edge_order:
        raise RuntimeError(
            f"dimension {dim} of shape {tuple(input.shape)} needs {edge_order + 1} samples"
        )
    steps = before = after = first = last = spacing
    uneven = isinstance(spacing, Tensor) and spacing.ndim
    if uneven:
        if spacing.shape != (input.shape[dim],):
            raise RuntimeError(
                f"positions of shape {tuple(spacing.shape)} do not fit {input.shape[dim]} samples"
            )
        steps = lying_along(diff(spacing), dim, input.ndim)
        before, after, first, last = steps[:-1], steps[1:], steps[:1], steps[-1:]
    secants = diff(input, 1, dim) / steps
    start, end = stretch(secants, dim, 0, 1), stretch(secants, dim, -1, None)
    # The slope of the parabola through three samples follows from their divided differences.
    bends = diff(secants, 1, dim) / (before + after) if uneven or edge_order == 2 else None
    if edge_order == 2:
        start = start - stretch(bends, dim, 0, 1) * first
        end = end + stretch(bends, dim, -1, None) * last
    if uneven:
        middle = stretch(secants, dim, None, -1) + bends * before
    else:
        middle = (stretch(input, dim, 2, None) - stretch(input, dim, None, -2)) / (2 * steps)
    return _cat([start, middle, end], dim)

ops:
  - op: diff(Tensor input, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
    doc: The differences between neighbours along `dim`, taken `n` times, after joining on the ends.
    dims: dim
    variants: [method, out]
    check:
      input.ndim > 0: a 0-d tensor has no neighbours
      n >= 0: "`n` cannot be negative, got {n}"
    composite: |
      if not n:
          return clone(input)
      if prepend is not None or append is not None:
          input = _cat([each for each in (prepend, input, append) if each is not None], dim)
      for _ in range(n):
          later, earlier = stretch(input, dim, 1, None), stretch(input, dim, None, -1)
          input = later != earlier if input.dtype is bool_ else later - earlier
      return input
    samples: ["t(2, 4)", "t(4, 2), 2, 0", "t(2, 3), 1, 1, t(2, 1), t(2, 2)", "mask(5)"]
    invalid: ["t()", "t(3), -1"]
    reference: >-
      np.diff(np.concatenate([x for x in (prepend, input, append) if x is not None], dim), n, dim)
      if n else input

  - op: trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
    doc: The integral along `dim` by the trapezoid rule, of samples at `x` or `dx` (by default 1) apart.
    dims: dim
    aliases: [trapz]
    composite: |
      values = integrand(y, x, dx)
      if x is not None or values.shape[dim] < 3 or values.dtype is float16:
          return sum(*trapezoids(values, x, dx, dim))
      ends = (select(values, dim, 0) + select(values, dim, -1)) / 2
      total = sum(stretch(values, dim, 1, -1), dim) + ends
      return total if dx is None else total * dx
    samples: &integrands ["t(2, 4)", "t(4, 2), t(4), dim=0", "t(2, 3), t(2, 3)", "t(4), dx=0.5"]
    invalid: ["t(4), t(3)"]
    reference: scipy.integrate.trapezoid(y, x, dx or 1, dim)

  - op: cumulative_trapezoid(Tensor y, Tensor? x=None, *, Scalar? dx=None, int dim=-1) -> Tensor
    doc: The integrals that `trapezoid` gives up to each sample after the first.
    dims: dim
    composite: cumsum(*trapezoids(integrand(y, x, dx), x, dx, dim))
    samples: *integrands
    reference: scipy.integrate.cumulative_trapezoid(y, x, dx or 1, dim)

  - op: gradient(Tensor input, *, Any spacing=None, int[1]? dim=None, int edge_order=1) -> Tensor[]
    doc: >-
      The slope along each of the given dimensions, or along all, estimated from neighbouring
      samples. `spacing` is one step, or for each dimension a step or a vector of positions.
      `edge_order`, 1 or 2, is the order of accuracy at the ends.
    dims: dim
    check:
      edge_order in (1, 2): "`edge_order` must be 1 or 2, got {edge_order}"
      input.dtype not in (uint8, bool_): "{input.dtype} input is not supported"
    composite: |
      dims = range(input.ndim) if dim is None else dim
      spacings = spacing if isinstance(spacing, tuple | list) else [1 if spacing is None else spacing] * len(dims)
      if len(spacings) != len(dims):
          raise RuntimeError(f"there are {len(spacings)} spacings for {len(dims)} dimensions")
      return tuple([slope_along(input, *pair, edge_order) for pair in zip(dims, spacings)])
    samples:
      - t(3, 4)
      - t(3, 4), spacing=[2, 0.5], edge_order=2
      - t(4, 2), spacing=[tensor([0, 1, 3, 7])], dim=0, edge_order=2
    invalid: ["t(1)", "t(3), edge_order=3", "t(3), spacing=[1, 2]"]
    reference: np.gradient(input, *(spacing or ()), axis=dim, edge_order=edge_order)

  - op: >-
      interp(Tensor input, Tensor points, Tensor values, Tensor? left=None, Tensor? right=None,
      float? period=None) -> Tensor
    doc: >-
      The function that has `values` at the increasing `points`, and is linear between them. Outside
      them it is `left` and `right`, by default the first and last value. With a `period`, all
      positions are angles, and the points may be in any order. At a point, the slope is that of
      the piece which starts there, or ends there if it is the last.
    dtype: float
    complex: true
    check:
      points.ndim == 1 and points.shape == values.shape:
        ValueError: the points and values must be vectors of one length, got {points.shape} and {values.shape}
      points.numel() > 0:
        ValueError: there must be at least one point
      period != 0:
        ValueError: "`period` cannot be zero"
    composite: |
      input, points = real(input), real(points)
      if period is not None:
          period, left, right = builtins.abs(period), None, None
          input, (points, order) = input % period, sort(points % period)
          points = _cat([points[-1:] - period, points, points[:1] + period], 0)
          values = values[_cat([order[-1:], order, order[:1]], 0)]
      below, above = input < points[0], input > points[-1]
      # Infinite input stays out of the arithmetic, whose derivatives would be NaN.
      inside = where(below, points[0], where(above, points[-1], input))
      end = clamp_max(clamp_min(searchsorted(points, inside, right=True), 1), len(points) - 1)
      start = clamp_min(end - 1, 0)
      origin, first, last = take(points, start), take(values, start), take(values, end)
      width = take(points, end) - origin
      share = where(width == 0, 1, (inside - origin) / where(width == 0, 1, width))
      near, offset = where(share < 1, first, last), where(share < 1, share, share - 1)
      rise = last - first
      finite = isfinite(rise)
      line = near + where(finite, rise, 0) * offset
      line = where(finite | (offset == 0) | isnan(offset), line, first + last)  # infinite between the points
      line = where(below, values[0] if left is None else left, line)
      return where(above, values[-1] if right is None else right, line)
    samples:
      - t(2, 3), tensor([-1.0, -0.25, 0.5, 1.0]) + 0.1 * t(4).tanh(), t(4)
      - 3 * t(6), tensor([-1.0, 0.0, 1.0]), t(3), t(), t()
      - 3 * t(5), tensor([2.5, 0.25, -0.75]), t(3), period=2.0
      - t(3), t(1), t(1)
    invalid: ["t(2), t(3), t(2)", "t(2), t(0), t(0)", "t(2), t(2), t(2), period=0.0"]
    reference: np.interp(input, points, values, left, right, period)
