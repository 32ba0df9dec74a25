# Losses with a hinge. Exactly on it, the derivative is 0 for the losses over classes, and that of
# the sloping side for the others.
imports: [opgrad_runtime.kernels.nn.losses as loss_kernels]

helpers:
  score_rows(input, target): |
    if input.ndim > 2 or input.shape[-1:] == (0,):
        raise RuntimeError(f"the input must be (C) or (N, C) with C above 0, got {tuple(input.shape)}")
    if target.dtype is not int64:
        raise RuntimeError(f"class indices must be int64, got {target.dtype}")
    return reshape(input, (math.prod(input.shape[:-1]), math.prod(input.shape[-1:])))

ops:
  - op: _margin_violations(Tensor scores, Tensor target) -> Tensor
    doc: The derivative of the sum of all pairs' hinges, which counts the pairs that break the margin.
    shape: (..., c), (..., c) -> (..., c)
    dtype: {inputs: inexact, target: index, result: int64}
    kernel: loss_kernels.margin_violations(xp, scores, target)

  - op: >-
      nn.functional.hinge_embedding_loss(Tensor input, Tensor target, float margin=1.0,
      bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
    doc: The input, a distance, where the target is 1, and max(0, margin - input) where it is -1.
    module: HingeEmbeddingLoss
    composite: |
      losses = where(target != 1, clamp(margin - input, 0), 0) + where(target != -1, input, 0)
      return reduced_loss(losses, reduction, size_average, reduce)
    samples: ["t(2, 4), tensor([1, -1, -1, 1])", "t(3), tensor([-1, 1, -1]), 0.3, reduction='none'"]
    invalid: ["t(3), t(3), reduction='max'"]
    reference: |
      x = np.where(target == 1, input, np.maximum(0, margin - input))
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.margin_ranking_loss(Tensor input1, Tensor input2, Tensor target,
      float margin=0.0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
    doc: max(0, margin - target * (input1 - input2)), for a target of 1 where `input1` should be larger.
    module: MarginRankingLoss
    check:
      input1.ndim == input2.ndim == target.ndim: >-
        the tensors must have one rank, got shapes {input1.shape}, {input2.shape} and {target.shape}
    composite: >-
      reduced_loss(clamp(margin - target * (input1 - input2), 0), reduction, size_average, reduce)
    samples: ["t(5), t(5), t(5)", "t(3), t(3), tensor([-1, 1, -1]), 0.3, reduction='none'"]
    invalid: ["t(2, 3), t(2, 3), t(3)"]
    reference: |
      x = np.maximum(0, margin - target * (input1 - input2))
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target,
      float margin=0.0, bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
    doc: >-
      With c the cosine between two rows, 1 - c where the target is 1, and max(0, c - margin) where
      it is -1.
    module: CosineEmbeddingLoss
    dtype: {inputs: float, target: any}
    check:
      target.ndim < 2 and input1.ndim == input2.ndim == target.ndim + 1: >-
        the inputs must be (N, D) for a target (N), or (D) for a 0-d one, got {input1.shape},
        {input2.shape} and {target.shape}
    composite: |
      first, second = (
          each / hypot(linalg.vector_norm(each, 2, -1, True), each.new_full((), 1e-6))
          for each in (input1, input2)
      )
      cosine = sum(first * second, -1)
      losses = where(target == 1, 1 - cosine, where(target == -1, clamp(cosine - margin, 0), 0))
      return reduced_loss(losses, reduction, size_average, reduce)
    samples: ["t(3, 4), t(3, 4), tensor([1, -1, -1])", "t(3), t(3), tensor(-1), -0.9, reduction='none'"]
    invalid: ["t(3), t(3), tensor([1])"]
    reference: |
      c = (input1 * input2).sum(-1) / np.linalg.norm(input1, axis=-1) / np.linalg.norm(input2, axis=-1)
      x = np.where(target == 1, 1 - c, np.maximum(0, c - margin))
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.multi_margin_loss(Tensor input, Tensor target, int p=1, float margin=1.0,
      Tensor? weight=None, bool? size_average=None, bool? reduce=None,
      str reduction="mean") -> Tensor
    doc: >-
      The sum over the wrong classes of max(0, margin - right score + wrong score) ** p, divided by
      the number of classes, and times the right class's weight.
    module: MultiMarginLoss
    dtype: {inputs: inexact, target: any, weight: follow}
    check:
      p in (1, 2): {ValueError: "p must be 1 or 2, got {p}"}
      weight is None or weight.ndim == 1:
        ValueError: the weight must be a vector, got {weight.shape}
    composite: |
      rows = score_rows(input, target)
      classes, right = class_count(rows, weight), flatten(target)
      if target.ndim > 1 or len(right) != len(rows):
          raise RuntimeError(f"{len(rows)} samples need as many targets, got {tuple(target.shape)}")
      no_class = -(2**63)  # nothing is ignored
      excess = relu(rows + (margin - _pick_class(rows, right, no_class))[:, None])
      wrong = right[:, None] != arange(classes, device=input.device)
      losses = mean(where(wrong, excess if p == 1 else excess * excess, 0), 1)
      if weight is not None:
          losses = losses * target_weights(right, weight, no_class)
      return reduced_loss(losses if target.ndim else losses[0], reduction, size_average, reduce)
    samples:
      - t(3, 4), index(4, 3)
      - t(4), index(4), reduction="none"
      - t(3, 4), index(4, 3), 2, 0.5, t(4), reduction="none"
    invalid: ["t(2, 3), tensor([0, 3])", "t(2, 3), index(3, 4)", "t(2, 3), index(3, 2), 3"]
    reference: |
      right = np.take_along_axis(input, target[..., None], -1)
      x = (np.maximum(0, margin - right + input) ** p).sum(-1) - margin**p
      x = x / input.shape[-1] * (1 if weight is None else weight[target])
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.multilabel_margin_loss(Tensor input, Tensor target, bool? size_average=None,
      bool? reduce=None, str reduction="mean") -> Tensor
    doc: >-
      The sum over all pairs of a right and a wrong class of max(0, 1 - right score + wrong score),
      divided by the number of classes. A row of `target` lists the right classes up to its first -1.
    module: MultiLabelMarginLoss
    dtype: {inputs: inexact, target: any}
    composite: |
      rows = score_rows(input, target)
      if target.shape != input.shape and not (input.ndim < 2 and target.numel() == input.numel() == 1):
          raise RuntimeError(
              f"the target must have shape {tuple(input.shape)}, got {tuple(target.shape)}"
          )
      slopes = _margin_violations(rows, reshape(target, rows.shape))
      scores = where(isinf(rows) & (slopes == 0), 0, rows).double()  # the terms largely cancel
      losses = mean(slopes * scores + clamp(slopes, 0), 1).to(input.dtype)
      return reduced_loss(losses if input.ndim == 2 else losses[0], reduction, size_average, reduce)
    samples:
      - t(2, 4), tensor([[3, 0, -1, 1], [2, 2, 1, -1]])
      - t(3), tensor([1, -1, 0]), reduction="none"
    invalid: ["t(3), tensor([3, -1, 0])", "t(2, 3), index(3, 3)"]
    reference: |
      x = []
      for row, listed in zip(np.atleast_2d(input), np.atleast_2d(target)):
          right = listed[: list(listed).index(-1)]
          x.append(np.maximum(0, 1 - row[right, None] + np.delete(row, right)).sum() / len(row))
      return np.reshape(x, input.shape[:-1]) if reduction == "none" else np.mean(x)

  - op: >-
      nn.functional.triplet_margin_with_distance_loss(Tensor anchor, Tensor positive,
      Tensor negative, *, Any distance_function=None, float margin=1.0, bool swap=False,
      str reduction="mean") -> Tensor
    doc: >-
      max(0, margin + d(anchor, positive) - d(anchor, negative)), where d is `distance_function` or
      `pairwise_distance`. With `swap`, d(positive, negative) stands in where it is smaller.
    module: TripletMarginWithDistanceLoss(*, distance_function, margin, swap, reduction)
    check:
      margin > 0: {ValueError: "the margin must be positive, got {margin}"}
      anchor.ndim == positive.ndim == negative.ndim: >-
        the tensors must have one rank, got shapes {anchor.shape}, {positive.shape} and
        {negative.shape}
    composite: |
      distance = distance_function or nn.functional.pairwise_distance
      near, far = distance(anchor, positive), distance(anchor, negative)
      if swap:
          far = minimum(far, distance(positive, negative))
      return reduced_loss(clamp(margin + near - far, 0), reduction)
    samples: ["t(3, 4), t(3, 4), t(3, 4)", "t(4, 2), t(4, 2), t(1, 2), swap=True, reduction='none'"]
    invalid: ["t(3), t(2, 3), t(2, 3)", "t(3), t(3), t(3), margin=0.0"]
    reference: |
      pairs = [(anchor, positive), (anchor, negative), (positive, negative)]
      near, far, other = (np.linalg.norm(a - b + 1e-6, axis=-1) for a, b in pairs)
      x = np.maximum(0, margin + near - (np.minimum(far, other) if swap else far))
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative,
      float margin=1.0, float p=2.0, float eps=1e-06, bool swap=False, bool? size_average=None,
      bool? reduce=None, str reduction="mean") -> Tensor
    doc: >-
      max(0, margin + d(anchor, positive) - d(anchor, negative)), where d is the p-norm of the
      difference plus `eps`. With `swap`, d(positive, negative) stands in where it is smaller.
    module: TripletMarginLoss
    composite: |
      return nn.functional.triplet_margin_with_distance_loss(
          anchor, positive, negative, margin=margin, swap=swap,
          distance_function=lambda x1, x2: nn.functional.pairwise_distance(x1, x2, p, eps),
          reduction=chosen_reduction(reduction, size_average, reduce),
      )
    samples: ["t(3, 4), t(3, 4), t(3, 4)", "t(4, 2), t(4, 2), t(4, 2), 2.0, 3.0, 0.01, True"]
    invalid: ["t(3), t(2, 3), t(2, 3)", "t(3), t(3), t(3), margin=0.0"]
    reference: |
      pairs = [(anchor, positive), (anchor, negative), (positive, negative)]
      near, far, other = (np.linalg.norm(a - b + eps, p, -1) for a, b in pairs)
      return np.maximum(0, margin + near - (np.minimum(far, other) if swap else far)).mean()
