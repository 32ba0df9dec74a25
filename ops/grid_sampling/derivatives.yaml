_weighted_picks:
  backward:
    let: places = positions[..., None, :, :]
    planes: >-
      _unpick(flatten(grad[..., None, :] * weights[..., None, :, :], -2), flatten(places, -2),
      planes.shape[-1])
    weights: >-
      stack([sum(grad * _pick(planes, places[..., k, :]), -2) for k in range(positions.shape[-2])], -2)
  forward: multilinear
