imports: [opgrad_runtime.kernels.spatial.grid_sampling as grid_sampling]

helpers:
  # On the border itself the derivative is 0, as it is beyond.
  held_inside(place, length): where(place <= 0, 0, where(place >= length - 1, length - 1, place))

  padded_place(place, length, padding_mode, corners): |
    if padding_mode == "zeros":
        return place
    if padding_mode == "reflection" and length > 1:
        edge, span = (0, length - 1) if corners else (-0.5, length)
        lap = place - edge
        lap = lap - 2 * span * floor(lap.detach() / (2 * span))
        place = where(lap < span, lap, 2 * span - lap) + edge
    return held_inside(place, length)

  # Keys's cubic with a slope of -3/4, for the neighbours at -1, 0, 1 and 2.
  cubic_weights(share): |
    rest = 1 - share
    inner = [(1.25 * each - 2.25) * each * each + 1 for each in (share, rest)]
    return [-0.75 * share * rest * rest, *inner, -0.75 * rest * share * share]

  # The places read along one dimension, each with its weight. At a whole number, the derivative is
  # that towards the next one up.
  neighbours(coordinate, length, mode, padding_mode, corners): |
    place = (coordinate + 1) * ((length - 1) / 2) if corners else ((coordinate + 1) * length - 1) / 2
    if padding_mode != "reflection":
        place = clamp(place, -4, length + 3)  # nothing changes further out
    if mode != "bicubic":
        place = padded_place(place, length, padding_mode, corners)
    if mode == "nearest":
        nearest = round(place)  # a weight of 1 that follows it gives the grid its zero gradient
        return [(nearest, nearest - nearest.detach() + 1 if nearest.requires_grad else None)]
    below = floor(place.detach())
    share = place - below
    if mode == "bilinear":
        return [(below, 1 - share), (below + 1, share)]
    places = [padded_place(below + step, length, padding_mode, corners) for step in range(-1, 3)]
    return list(zip(places, cubic_weights(share)))

ops:
  - op: _step_positions(Tensor starts, Tensor places, int length, int pitch, int end) -> Tensor
    doc: The flat position of every combination of a start and a place in one more dimension.
    dtype: {inputs: keep, starts: index, result: int64}
    shape: (n, k, p), (n, t, p) -> (n, k * t, p)
    kernel: grid_sampling.step_positions(xp, starts, places, length, pitch, end)
    batch: |
      found = _step_positions(flatten(starts, 0, 1), flatten(places, 0, 1), length, pitch, end)
      return reshape(found, (*starts.shape[:2], *found.shape[1:]))

  - op: _blend_picks(Tensor planes, Tensor positions, Tensor weights) -> Tensor
    dtype: {inputs: same, positions: index}
    shape: (..., c, n), (..., k, p), (..., k, p) -> (..., c, p)
    kernel: grid_sampling.blend(xp, planes, positions, weights)

  - op: _unblend(Tensor values, Tensor positions, Tensor weights, int length) -> Tensor
    dtype: {inputs: same, positions: index}
    shape: (..., c, p), (..., k, p), (..., k, p) -> (..., c, length)
    kernel: grid_sampling.unblend(xp, values, positions, weights, length)

  - op: _unweigh(Tensor planes, Tensor positions, Tensor values) -> Tensor
    dtype: {inputs: same, positions: index}
    shape: (..., c, n), (..., k, p), (..., c, p) -> (..., k, p)
    kernel: grid_sampling.unweigh(xp, planes, positions, values)

  - op: >-
      nn.functional.grid_sample(Tensor input, Tensor grid, str mode="bilinear",
      str padding_mode="zeros", bool? align_corners=None) -> Tensor
    doc: >-
      Read images (N, C, [D,] H, W) at the points of a grid (N, [d,] h, w, 2 or 3), given as x, y[, z]
      from -1 to 1. The modes are 'bilinear', 'nearest' and 'bicubic'. Outside lie 'zeros', the
      'border' or a 'reflection'. With `align_corners`, -1 and 1 are the centres of the outer
      pixels, not their edges.
    dtype: inexact
    widen: true
    check:
      mode in ("bilinear", "nearest", "bicubic"):
        ValueError: "`mode` must be 'bilinear', 'nearest' or 'bicubic', got {mode}"
      padding_mode in ("zeros", "border", "reflection"):
        ValueError: "`padding_mode` must be 'zeros', 'border' or 'reflection', got {padding_mode}"
      input.ndim in (4, 5) and 0 not in input.shape[2:]: >-
        expected 4 or 5 dimensions, none empty after the channels, got shape {input.shape}
      grid.ndim == input.ndim and (len(grid), grid.shape[-1]) == (len(input), input.ndim - 2): >-
        a grid of shape {grid.shape} does not suit an input of shape {input.shape}
    composite: |
      size, samples = input.shape[2:], len(input)
      points = reshape(grid, (samples, 1, math.prod(grid.shape[1:-1]), len(size)))
      # Every place outside leads to one zero, behind the pixels.
      planes, outside = constant_pad_nd(flatten(input, 2), (0, 1)), math.prod(size)
      positions, weights = zeros(points.shape[:-1], dtype=int64, device=grid.device), None
      for axis, length in enumerate(size):
          places, shares = zip(*neighbours(points[..., -1 - axis], length, mode, padding_mode, align_corners))
          pitch = math.prod(size[axis + 1 :])
          positions = _step_positions(positions, cat(places, 1).detach(), length, pitch, outside)
          if shares[0] is not None:
              shares = cat(shares, 1)
              weights = flatten(weights[:, :, None] * shares[:, None], 1, 2) if axis else shares
      if weights is None:
          result = _pick(planes, positions)
      else:
          result = _blend_picks(planes, positions, weights)
      return reshape(result, (*input.shape[:2], *grid.shape[1:-1]))
    domain: {grid: [-1.5, 1.5]}
    samples:
      - t(2, 2, 3, 4), t(2, 2, 2, 2)
      - t(1, 2, 3, 4), t(1, 2, 3, 2), 'bicubic', 'reflection', True
      - t(1, 2, 3, 4), t(1, 2, 3, 2), 'nearest', 'reflection'
      - t(1, 1, 2, 3, 2), t(1, 2, 1, 2, 3), padding_mode='border'
    invalid: ["t(1, 1, 2, 2), t(2, 1, 1, 2)", "t(1, 1, 2, 2), t(1, 1, 1, 2), 'cubic'"]

  - op: nn.functional.affine_grid(Tensor theta, int[] size, bool? align_corners=None) -> Tensor
    doc: >-
      The grid for `grid_sample` that gives a result of `size`, with each point moved by an affine
      map (N, 2, 3) or (N, 3, 4).
    check:
      theta.is_floating_point(): {ValueError: "`theta` must be floating, got {theta.dtype}"}
      len(size) in (4, 5): {NotImplementedError: "`size` must have 4 or 5 lengths, got {size}"}
      builtins.min(size) > 0: {ValueError: "`size` must be positive, got {size}"}
      theta.shape == (size[0], len(size) - 2, len(size) - 1):
        ValueError: a `theta` of shape {theta.shape} does not suit a size of {size}
    composite: |
      rank = len(size) - 2
      maps = reshape(theta, (size[0], *(1,) * rank, rank, rank + 1))
      points = maps[..., rank]
      for axis, length in enumerate(size[:1:-1]):
          steps = arange(1 - length, length, 2, dtype=theta.dtype, device=theta.device)
          steps = steps / builtins.max(length - 1 if align_corners else length, 1)
          points = points + maps[..., axis] * reshape(steps, (length, *(1,) * (axis + 1)))
      return points
    samples: ["t(2, 2, 3), (2, 1, 3, 2)", "t(1, 3, 4), (1, 2, 2, 1, 3), True"]
    invalid: ["t(1, 2, 3), (2, 1, 3, 2)", "t(1, 2, 3), (1, 1, 3)"]
