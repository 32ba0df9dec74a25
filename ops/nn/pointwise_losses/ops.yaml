# Losses that compare each element with its own target. `reduction` is "mean", "sum" or "none".
imports: [opgrad_runtime.kernels.nn.losses as loss_kernels]

templates:
  - &elementwise {family: pointwise, dtype: float}

helpers:
  paired_target(input, target): |
    if input.shape != target.shape:
        loss_kernels.warn_of_broadcast(input.shape, target.shape)
    return target

  weighted_losses(losses, weight): losses if weight is None else losses * weight.expand(losses.shape)

  # The mean is over the weights.
  reduced_by_weight(losses, weight, how): |
    if weight is None:
        return reduced_loss(losses, how)
    if weight.shape != losses.shape:
        raise ValueError(f"the weight must have shape {tuple(losses.shape)}, got {tuple(weight.shape)}")
    return sum(losses * weight) / sum(weight) if how == "mean" else reduced_loss(losses * weight, how)

ops:
  - op: _squared_error(Tensor input, Tensor target) -> Tensor
    <<: *elementwise
    kernel: xp.square(input - target)

  - op: _huber(Tensor input, Tensor target, float delta) -> Tensor
    <<: *elementwise
    kernel: |
      gap = xp.abs(input - target)
      inner = xp.minimum(gap, delta)
      return inner * (gap - 0.5 * inner)

  - op: _log_loss(Tensor input, Tensor target) -> Tensor
    raises: true
    <<: *elementwise
    kernel: |
      loss_kernels.check_probabilities(xp, "input", input)
      loss_kernels.check_probabilities(xp, "target", target)
      no, yes = xp.maximum(xp.log1p(-input), -100), xp.maximum(xp.log(input), -100)
      return (target - 1) * no - target * yes

  - op: _logistic_loss(Tensor input, Tensor target) -> Tensor
    <<: *elementwise
    kernel: |
      share = xp.where(input > 0, 1 - target, -target)
      return xp.where(share == 0, 0, share * input) + xp.log1p(xp.exp(-xp.abs(input)))

  - op: _kept_nonnegative(Tensor input) -> Tensor
    doc: A copy of a variance, which must not be negative.
    raises: true
    <<: *elementwise
    kernel: |
      if (input < 0).any():
          raise ValueError(f"a variance must not be negative, got {input.min()}")
      return input

  - op: >-
      nn.functional.mse_loss(Tensor input, Tensor target, bool? size_average=None,
      bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
    doc: The squared difference between input and target. With `weight`, the mean is a weighted one.
    module: MSELoss(size_average, reduce, reduction)
    composite: |
      how = chosen_reduction(reduction, size_average, reduce)
      return reduced_by_weight(_squared_error(input, paired_target(input, target)), weight, how)
    samples: &regression
      - t(3, 4), t(3, 4)
      - t(), t(), reduction="none"
      - t(5), t(5), reduction="sum"
      - t(2, 3), t(2, 3), weight=t(2, 3, low=0.5, high=2)
    invalid: &bad_reduction ["t(3), t(3), reduction='max'"]
    reference: |
      x = (input - target) ** 2
      return {"none": x, "sum": x.sum(), "mean": np.average(x, weights=weight)}[reduction]

  - op: >-
      nn.functional.l1_loss(Tensor input, Tensor target, bool? size_average=None,
      bool? reduce=None, str reduction="mean", Tensor? weight=None) -> Tensor
    doc: The absolute difference between input and target. With `weight`, the mean is a weighted one.
    module: L1Loss(size_average, reduce, reduction)
    composite: |
      how = chosen_reduction(reduction, size_average, reduce)
      return reduced_by_weight(abs(input - paired_target(input, target)), weight, how)
    samples: *regression
    invalid: *bad_reduction
    reference: |
      x = abs(input - target)
      return {"none": x, "sum": x.sum(), "mean": np.average(x, weights=weight)}[reduction]

  - op: >-
      nn.functional.huber_loss(Tensor input, Tensor target, str reduction="mean", float delta=1.0,
      Tensor? weight=None) -> Tensor
    doc: Half the squared difference up to `delta`, continued as a straight line of that slope.
    module: HuberLoss(reduction, delta)
    check:
      delta > 0: delta must be positive, got {delta}
      weight is None or weight.shape == input.shape:
        ValueError: the weight must have shape {input.shape}, got {weight.shape}
    composite: |
      losses = _huber(input, paired_target(input, target), delta)
      return reduced_loss(weighted_losses(losses, weight), reduction)
    samples: ["t(3, 4), t(3, 4)", "t(6), t(6), 'none', 0.4, t(6)"]
    invalid: ["t(3), t(3), delta=0.0", "t(3), t(3), weight=t(2)"]
    reference: |
      x = scipy.special.huber(delta, input - target) * (1 if weight is None else weight)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.smooth_l1_loss(Tensor input, Tensor target, bool? size_average=None,
      bool? reduce=None, str reduction="mean", float beta=1.0) -> Tensor
    doc: The absolute difference less beta / 2, rounded off to a parabola within `beta` of zero.
    module: SmoothL1Loss
    check:
      beta >= 0: beta must not be negative, got {beta}
    composite: |
      if not beta:
          return nn.functional.l1_loss(input, target, size_average, reduce, reduction)
      losses = _huber(input, paired_target(input, target), beta)
      return reduced_loss(losses if beta == 1 else losses / beta, reduction, size_average, reduce)
    samples: ["t(3, 4), t(3, 4)", "t(6), t(6), reduction='none', beta=0.5", "t(3), t(3), beta=0.0"]
    invalid: ["t(3), t(3), beta=-1.0"]
    reference: |
      x = scipy.special.huber(beta, input - target) / beta if beta else abs(input - target)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.binary_cross_entropy(Tensor input, Tensor target, Tensor? weight=None,
      bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
    doc: >-
      The cross entropy between target and input probabilities of yes-or-no events. Logarithms stop
      at -100, so the loss is finite.
    module: BCELoss
    check: &same_shape
      input.shape == target.shape:
        ValueError: the target must have the input's shape {input.shape}, got {target.shape}
    composite: >-
      reduced_loss(weighted_losses(_log_loss(input, target), weight), reduction, size_average, reduce)
    domain: {input: [0.05, 0.95], target: [0.05, 0.95]}
    samples: ["t(3, 4), t(3, 4)", "t(2, 3), t(2, 3), t(3), reduction='none'"]
    invalid: ["t(3), t(1)", "t(3, low=1.5, high=2), t(3)", "t(3), t(3, low=-2, high=-1)"]
    reference: |
      x = -(target * np.log(input) + (1 - target) * np.log(1 - input))
      x = x * (1 if weight is None else weight)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.binary_cross_entropy_with_logits(Tensor input, Tensor target,
      Tensor? weight=None, bool? size_average=None, bool? reduce=None, str reduction="mean",
      Tensor? pos_weight=None) -> Tensor
    doc: >-
      The binary cross entropy of the input's sigmoid, accurate for any logit. `pos_weight` weights
      the term of the positive outcome.
    module: BCEWithLogitsLoss
    check: *same_shape
    composite: |
      if pos_weight is None:
          losses = _logistic_loss(input, target)
      else:
          positive = target * pos_weight.expand(input.shape) * _logistic_loss(input, 1)
          losses = positive + (1 - target) * _logistic_loss(input, 0)
      return reduced_loss(weighted_losses(losses, weight), reduction, size_average, reduce)
    domain: {target: [0, 1]}
    samples: ["t(3, 4), t(3, 4)", "t(2, 3), t(2, 3), t(3), reduction='none', pos_weight=t(3)"]
    invalid: ["t(3), t(1)", "t(3), t(3), t(2, 3)"]
    reference: |
      yes = target * np.log1p(np.exp(-input)) * (1 if pos_weight is None else pos_weight)
      x = (yes + (1 - target) * np.log1p(np.exp(input))) * (1 if weight is None else weight)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.soft_margin_loss(Tensor input, Tensor target, bool? size_average=None,
      bool? reduce=None, str reduction="mean") -> Tensor
    doc: The logistic loss log(1 + exp(-target * input)), for targets of 1 and -1.
    module: SoftMarginLoss
    composite: |
      losses = _logistic_loss(input * target.expand(input.shape), 1)
      return reduced_loss(losses, reduction, size_average, reduce)
    samples: ["t(3, 4), t(3, 4)", "t(2, 3), t(3), reduction='none'"]
    invalid: ["t(3), t(2)"]
    reference: |
      x = np.log1p(np.exp(-input * target))
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.multilabel_soft_margin_loss(Tensor input, Tensor target, Tensor? weight=None,
      bool? size_average=None, bool? reduce=None, str reduction="mean") -> Tensor
    doc: The binary cross entropy of logits, averaged over the labels in the last dimension.
    module: MultiLabelSoftMarginLoss
    composite: |
      losses = _logistic_loss(input, target)
      losses = mean(losses if weight is None else losses * weight, input.ndim - 1)
      return reduced_loss(losses, reduction, size_average, reduce)
    domain: {target: [0, 1]}
    samples: ["t(3, 4), t(3, 4)", "t(2, 3), t(2, 3), t(3), reduction='none'"]
    invalid: ["t(3), t(2)"]
    reference: |
      x = ((np.log1p(np.exp(input)) - target * input) * (1 if weight is None else weight)).mean(-1)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.kl_div(Tensor input, Tensor target, bool? size_average=None, bool? reduce=None,
      str reduction="mean", bool log_target=False) -> Tensor
    doc: >-
      The terms target * (log(target) - input) of the Kullback-Leibler divergence, where `input`
      holds log-probabilities, as does `target` with `log_target`. A probability of 0 adds nothing.
      The reduction "batchmean" gives the divergence per sample.
    module: KLDivLoss
    widen: true
    composite: |
      if log_target:
          losses = exp(target) * where(target == -inf, 0, target - input)
      else:
          absent = target == 0
          losses = target * (log(where(absent, 1, target)) - where(absent & isinf(input), 0, input))
      if reduction == "batchmean" and size_average is None and reduce is None:
          return sum(losses) / len(input) if input.ndim else sum(losses)
      return reduced_loss(losses, reduction, size_average, reduce)
    domain: {target: [0.1, 1]}
    samples:
      - t(3, 4), t(3, 4), reduction="batchmean"
      - t(5), t(5), reduction="none", log_target=True
    invalid: *bad_reduction
    reference: |
      x = scipy.special.rel_entr(np.exp(target) if log_target else target, np.exp(input))
      return x if reduction == "none" else x.sum() / len(x)

  - op: >-
      nn.functional.poisson_nll_loss(Tensor input, Tensor target, bool log_input=True,
      bool full=False, bool? size_average=None, float eps=1e-08, bool? reduce=None,
      str reduction="mean") -> Tensor
    doc: >-
      Minus the log-likelihood of Poisson counts, given the logarithm of their rate, or the rate
      itself without `log_input`. `full` adds Stirling's approximation of log(target!).
    module: PoissonNLLLoss
    dtype: float
    composite: |
      losses = exp(input) - target * input if log_input else input - target * log(input + eps)
      if full:
          count = where(target > 1, target, 1)
          stirling = count * log(count) - count + 0.5 * log(2 * pi * count)
          losses = losses + where(target > 1, stirling, 0)
      return reduced_loss(losses, reduction, size_average, reduce)
    domain: {input: [0.2, 2], target: [0, 4]}
    samples: ["t(3, 4), t(3, 4)", "t(6), t(6), False, True, eps=0.1, reduction='none'"]
    invalid: *bad_reduction
    reference: |
      x = np.exp(input) - target * input if log_input else input - target * np.log(input + eps)
      x = x + full * (target > 1) * np.log(np.sqrt(2 * np.pi * target) * (target / np.e) ** target)
      return x if reduction == "none" else getattr(x, reduction)()

  - op: >-
      nn.functional.gaussian_nll_loss(Tensor input, Tensor target, Any var, bool full=False,
      float eps=1e-06, str reduction="mean") -> Tensor
    doc: >-
      Minus the log-likelihood of the target under a normal distribution with mean `input` and
      variance `var`: a number, or a tensor of the input's shape, which may lack the last dimension
      or have length 1 in one. A variance below `eps` counts as `eps`, but still gets that
      variance's derivative. `full` adds the constant term.
    module: GaussianNLLLoss(*, full, eps, reduction)
    composite: |
      if not isinstance(var, Tensor):
          if not hasattr(var, "real"):
              raise TypeError(f"`var` must be Tensor or a number, got {var!r}")
          var = input.new_zeros(()) + var
      elif var.shape != input.shape:
          if var.shape == input.shape[:-1]:
              var = var.unsqueeze(-1)
          elif var.ndim != input.ndim or [n for n, m in zip(var.shape, input.shape) if n != m] != [1]:
              raise ValueError(f"a var of shape {tuple(var.shape)} does not fit {tuple(input.shape)}")
      var = _kept_nonnegative(var)
      var = where(var < eps, var - var.detach() + eps, var)
      losses = 0.5 * (log(var) + _squared_error(input, target) / var)
      return reduced_loss(losses + 0.5 * math.log(2 * pi) if full else losses, reduction)
    samples:
      - t(3, 4), t(3, 4), t(3, 4, low=0.5, high=2)
      - t(2, 3), t(2, 3), t(2, 1, low=0.5, high=2), True, reduction="none"
      - t(3), t(3), 0.7
    invalid: ["t(2, 3), t(2, 3), t(2, 2, low=1, high=2)", "t(3), t(3), t(3, low=-2, high=-1)"]
    reference: |
      x = -scipy.stats.norm.logpdf(target, input, np.sqrt(var)) - (not full) * np.log(2 * np.pi) / 2
      return x if reduction == "none" else getattr(x, reduction)()
