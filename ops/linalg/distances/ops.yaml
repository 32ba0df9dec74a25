imports:
  - opgrad_runtime.kernels.linalg.distances_cuda as cuda_distances
  - opgrad_runtime.kernels.linalg.distances as distances

helpers:
  all_differences(x1, x2): x1.unsqueeze(-2) - x2.unsqueeze(-3)

  # Each distance's derivative by its differences. Coincident points give 0, as does a coordinate
  # in which they agree; for p = inf, tied coordinates share equally.
  distance_slopes(x1, x2, lengths, p): |
    gaps, lengths = all_differences(x1, x2), lengths.unsqueeze(-1)
    if p == 2:
        return over_nonzero(gaps, lengths)
    if p == 0:
        return zeros_like(gaps)
    if p == 1 or not gaps.shape[-1]:
        return sgn(gaps)
    if p == inf:
        largest = (abs(gaps) == amax(abs(gaps), -1, True)).to(gaps.dtype)
        return sgn(gaps) * largest / sum(largest, -1, True)
    return sgn(gaps) * where(gaps == 0, 1, abs(gaps) / where(lengths == 0, 1, lengths)) ** (p - 1)

ops:
  - op: >-
      cdist(Tensor x1, Tensor x2, float p=2.0,
      str compute_mode="use_mm_for_euclid_dist_if_necessary") -> Tensor
    doc: >-
      The p-norm distance from each row of `x1` to each row of `x2`, over broadcast leading
      dimensions, for any p from 0 to infinity. It is accurate for near points in every
      `compute_mode`. Coincident points have the derivative 0.
    shape: (..., i, m), (..., j, m) -> (..., i, j)
    dtype: inexact
    check:
      p >= 0: p must not be negative, got {p}
      ? >-
        compute_mode in ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist",
        "donot_use_mm_for_euclid_dist")
      : {ValueError: "there is no compute_mode '{compute_mode}'"}
    kernel:
      CPU: distances.cdist(xp, x1, x2, p)
      CUDA: cuda_distances.cdist(xp, x1, x2, p)
    samples:
      - t(3, 4), t(2, 4)
      - t(2, 1, 3, 2), t(3, 2, 2), 1.0
      - t(3, 3), t(2, 2, 3), 0.0
      - t(2, 3), t(2, 3, low=3, high=4), 0.5
      - t(2, 3, 3), t(2, 3), 3.0
      - t(3, 4), t(2, 4), float("inf")
      - t(0, 3), t(2, 3)
    invalid: ["t(2, 3), t(2, 4)", "t(3), t(2, 3)", "t(2, 3), t(2, 3), -1.0"]
    reference: np.linalg.norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)

  - op: >-
      _cdist_backward(Tensor change, Tensor x1, Tensor x2, Tensor lengths, float p)
      -> (Tensor, Tensor)
    shape: (..., i, j), (..., i, m), (..., j, m), (..., i, j) -> (..., i, m), (..., j, m)
    dtype: inexact
    kernel:
      CPU: distances.cdist_backward(xp, change, x1, x2, lengths, p)
      CUDA: cuda_distances.cdist_backward(xp, change, x1, x2, lengths, p)
    on_arrays: kernel
    composite: |
      pulls = change.unsqueeze(-1) * distance_slopes(x1, x2, lengths, p)
      return sum(pulls, -2), -sum(pulls, -3)

  - op: _cdist_tangent(Tensor x1, Tensor x2, Tensor t1, Tensor t2, Tensor lengths, float p) -> Tensor
    shape: (..., i, m), (..., j, m), (..., i, m), (..., j, m), (..., i, j) -> (..., i, j)
    dtype: inexact
    kernel: distances.cdist_tangent(xp, x1, x2, t1, t2, lengths, p)
    composite: sum(all_differences(t1, t2) * distance_slopes(x1, x2, lengths, p), -1)

  - op: _above_diagonal(Tensor input) -> Tensor
    shape: (..., n, n) -> (..., n * (n - 1) // 2)
    kernel: distances.above_diagonal(xp, input)
    on_arrays: kernel

  - op: _place_above_diagonal(Tensor input, int size) -> Tensor
    shape: (..., k) -> (..., size, size)
    kernel: distances.place_above_diagonal(xp, input, size)
    on_arrays: kernel

  - op: pdist(Tensor input, float p=2.0) -> Tensor
    doc: >-
      The p-norm distance between each pair of a matrix's rows, in the order (0, 1), (0, 2), ...,
      (1, 2), and so on.
    aliases: [nn.functional.pdist]
    check:
      input.ndim == 2: the input must be a matrix, got shape {input.shape}
    composite: _above_diagonal(cdist(input, input, p))
    samples: ["t(4, 3)", "t(3, 2), 1.0", "t(4, 2), 3.0", "t(1, 3)"]
    invalid: ["t(3)", "t(3, 2), -1.0"]
    reference: scipy.spatial.distance.pdist(input, "minkowski", p=p)
