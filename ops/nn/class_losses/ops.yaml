imports: [opgrad_runtime.kernels.nn.class_losses as class_losses]

helpers:
  # The older pair of flags, where given, overrides `reduction`.
  chosen_reduction(reduction, size_average=None, reduce=None): |
    if size_average is not None or reduce is not None:
        return "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("mean", "none", "sum"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    return reduction

  reduced_loss(losses, reduction, size_average=None, reduce=None): |
    how = chosen_reduction(reduction, size_average, reduce)
    return mean(losses) if how == "mean" else sum(losses) if how == "sum" else losses

  class_count(input, weight): |
    if not input.ndim:
        raise ValueError("the input needs a dimension of classes, but is 0-d")
    classes = input.shape[input.ndim > 1]
    if weight is not None and weight.shape != (classes,):
        raise RuntimeError(f"{classes} classes need as many weights, got {tuple(weight.shape)}")
    return classes

  # The input with its classes in dimension 1, and the class indices that go with it.
  with_class_indices(input, target): |
    if target.dtype is not int64:
        if target.dtype is not uint8:
            raise RuntimeError(f"class indices must be int64, got {target.dtype}")
        target = target.long()
    if input.ndim == 1 and target.shape in ((), (1,)):
        return input[None], reshape(target, 1)
    expected = (*input.shape[:1], *input.shape[2:])
    if input.ndim == 1 or target.shape != expected:
        kind = RuntimeError if target.shape[:1] == expected[:1] else ValueError
        raise kind(
            f"an input of shape {tuple(input.shape)} needs a target of shape "
            f"{expected if input.ndim > 1 else ()}, got {tuple(target.shape)}"
        )
    return input, target

  # Each target's weight, and 0 where it is ignored.
  target_weights(target, weight, ignore_index): |
    flat = flatten(target)[None]
    spread = weight[None, :, None].expand(1, len(weight), flat.shape[1])
    return reshape(_pick_class(spread, flat, ignore_index), target.shape)

  # The mean is over the weights of the targets that count.
  reduced_over_targets(losses, target, weights, ignore_index, how, is_batch): |
    if how == "mean":
        return sum(losses) / sum(target != ignore_index if weights is None else weights)
    return losses if how == "none" and is_batch else sum(losses)

  # Under vmap the samples join the first dimension.
  samples_joined(input): flatten(input, 0, 1)

ops:
  - op: _pick_class(Tensor input, Tensor target, int ignore_index) -> Tensor
    doc: The element of dimension 1 that each target names, or 0 where the target is ignored.
    raises: true
    shape: target.shape
    dtype: {inputs: inexact, target: index}
    kernel: class_losses.pick(xp, input, target, ignore_index)
    on_arrays: kernel
    batch: >-
      reshape(_pick_class(samples_joined(input), samples_joined(target), ignore_index), target.shape)

  - op: _place_class(Tensor input, Tensor target, int classes, int ignore_index) -> Tensor
    doc: The transpose of `_pick_class`.
    shape: (target.shape[0], classes, *target.shape[1:])
    dtype: {inputs: inexact, target: index}
    kernel: class_losses.place(xp, input, target, classes, ignore_index)
    on_arrays: kernel
    batch: |
      placed = _place_class(samples_joined(input), samples_joined(target), classes, ignore_index)
      return reshape(placed, (*target.shape[:2], *placed.shape[1:]))

  - op: _mean_nll(Tensor input, Tensor target, int ignore_index) -> Tensor
    doc: Minus the mean of `_pick_class` over the targets that count.
    raises: true
    shape: ()
    dtype: {inputs: inexact, target: index}
    kernel: class_losses.mean_nll(xp, input, target, ignore_index)
    batch: |
      picked = _pick_class(samples_joined(input), samples_joined(target), ignore_index)
      counts = sum(flatten(target != ignore_index, 1), 1)
      return sum(flatten(reshape(0 - picked, target.shape), 1), 1) / counts

  - op: _cross_entropy(Tensor input, Tensor target, int ignore_index, bool average) -> Tensor
    doc: The loss of each row of a matrix of logits, or the mean over the rows that count.
    raises: true
    shape: () if average else target.shape
    dtype: {inputs: inexact, target: index}
    kernel: class_losses.cross_entropy(xp, input, target, ignore_index, average)
    batch: |
      losses = _cross_entropy(samples_joined(input), samples_joined(target), ignore_index, False)
      losses = reshape(losses, target.shape)
      return sum(losses, 1) / sum(target != ignore_index, 1) if average else losses

  - op: >-
      _cross_entropy_backward(Tensor change, Tensor input, Tensor target, int ignore_index,
      bool average) -> Tensor
    shape: input.shape
    dtype: {inputs: inexact, target: index}
    kernel: class_losses.cross_entropy_backward(xp, change, input, target, ignore_index, average)
    on_arrays: kernel
    composite: |
      scale = change / clamp(sum(target != ignore_index), 1) if average else change[:, None]
      return cross_entropy_slopes(input, target, ignore_index) * scale

  - op: >-
      nn.functional.nll_loss(Tensor input, Tensor target, Tensor? weight=None,
      bool? size_average=None, int ignore_index=-100, bool? reduce=None,
      str reduction="mean") -> Tensor
    doc: >-
      Minus the log-probability that `input`, of shape (C) or (N, C, ...), gives each target class.
      `weight` weights the classes, also in the mean. Targets equal to `ignore_index` do not count.
    module: NLLLoss
    dtype: {inputs: inexact, target: any, weight: follow}
    widen: true
    composite: |
      how = chosen_reduction(reduction, size_average, reduce)
      class_count(input, weight)
      rows, classes = with_class_indices(input, target)
      if weight is None and how == "mean":
          return _mean_nll(rows, classes, ignore_index)
      losses = 0 - _pick_class(rows, classes, ignore_index)
      weights = None if weight is None else target_weights(classes, weight, ignore_index)
      losses = losses if weights is None else losses * weights
      return reduced_over_targets(losses, classes, weights, ignore_index, how, input.ndim > 1)
    samples:
      - t(4, 3), index(3, 4)
      - t(3), index(3), reduction="none"
      - t(4, 3), tensor([0, 1, 2, 1]), t(3, low=0.5, high=2), ignore_index=1
      - t(2, 3, 2, 2), index(3, 2, 2, 2), t(3), reduction="none"
      - t(3, 3), tensor([0, -100, 2]), reduction="sum"
    invalid: &bad_classes
      - t(2, 3), tensor([0, 3])
      - t(2, 3), tensor([0, -1])
      - t(2, 3), index(3, 4)
      - t(2, 3), t(2)
      - t(2, 3), index(3, 2), t(2)
      - t(2, 3), index(3, 2), reduction="max"
    reference: |
      rows = np.moveaxis(input, min(1, input.ndim - 1), -1)
      chosen = (target[..., None] == np.arange(rows.shape[-1])) & (target != ignore_index)[..., None]
      weights = chosen * (1 if weight is None else weight)
      losses = -(rows * weights).sum(-1)
      return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / weights.sum()}[reduction]

  - op: >-
      nn.functional.cross_entropy(Tensor input, Tensor target, Tensor? weight=None,
      bool? size_average=None, int ignore_index=-100, bool? reduce=None, str reduction="mean",
      float label_smoothing=0.0) -> Tensor
    doc: >-
      The cross entropy between targets and the softmax of logits of shape (C) or (N, C, ...).
      Targets are class indices, of which `ignore_index` does not count, or probabilities of the
      input's shape. `label_smoothing` mixes that share of the uniform distribution into them.
    module: CrossEntropyLoss
    check:
      0 <= label_smoothing <= 1: label_smoothing must be between 0 and 1, got {label_smoothing}
    widen: true
    composite: |
      how = chosen_reduction(reduction, size_average, reduce)
      plain = weight is None and not label_smoothing and input.ndim == 2
      if plain and target.dtype is int64 and target.shape == input.shape[:1]:
          losses = _cross_entropy(input, target, ignore_index, how == "mean")
          return sum(losses) if how == "sum" else losses
      count, dim = class_count(input, weight), int(input.ndim > 1)
      logs = log_softmax(input, dim)
      if weight is not None:
          weight = weight.to(input.dtype)
          logs = logs * reshape(weight, (count, *(1,) * (input.ndim - 2)))
      if target.shape == input.shape and target.is_floating_point():
          if ignore_index >= 0:
              raise RuntimeError("ignore_index needs class indices, but the target has probabilities")
          if label_smoothing:
              target = target * (1 - label_smoothing) + label_smoothing / count
          # A class that is ruled out by both the logits and the target adds nothing.
          return reduced_loss(-sum(where(isinf(logs) & (target == 0), 0, logs) * target, dim), how)
      rows, classes = with_class_indices(logs, target)
      losses = 0 - _pick_class(rows, classes, ignore_index)
      if label_smoothing:
          uniform = where(classes == ignore_index, 0, mean(rows, 1))
          losses = losses * (1 - label_smoothing) - uniform * label_smoothing
      weights = None if weight is None else target_weights(classes, weight, ignore_index)
      return reduced_over_targets(losses, classes, weights, ignore_index, how, dim)
    samples:
      - t(4, 3), index(3, 4)
      - t(4, 3), tensor([0, -100, 2, 1])
      - t(4, 3), tensor([0, 1, 2, 1]), ignore_index=1, reduction="none"
      - t(4, 3), index(3, 4), reduction="sum"
      - t(3), index(3), reduction="none"
      - t(4, 3), tensor([0, 1, 2, 1]), t(3, low=0.5, high=2), ignore_index=2, label_smoothing=0.2
      - t(2, 3, 2), index(3, 2, 2), t(3), reduction="none"
      - t(2, 3, 2), t(2, 3, 2, low=0, high=1), t(3), label_smoothing=0.1
    invalid: *bad_classes
    reference: |
      dim = min(1, input.ndim - 1)
      logs = np.moveaxis(scipy.special.log_softmax(input, dim), dim, -1)
      scale = 1 if weight is None else weight
      if target.dtype.kind == "f":
          chosen, counts, total = np.moveaxis(target, dim, -1), 1, logs[..., 0].size
      else:
          counts = (target != ignore_index)[..., None]
          chosen = target[..., None] == np.arange(logs.shape[-1])
          total = (chosen * counts * scale).sum()
      smooth = chosen * (1 - label_smoothing) + label_smoothing / logs.shape[-1]
      losses = -(logs * smooth * counts * scale).sum(-1)
      return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / total}[reduction]
