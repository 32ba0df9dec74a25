imports:
  - opgrad_runtime.kernels.nn.ctc as ctc
  - opgrad_runtime.kernels.nn.losses as loss_kernels

helpers:
  listed_lengths(name, lengths, count): |
    listed = flatten(lengths).tolist() if isinstance(lengths, Tensor) else lengths
    listed = list(listed) if hasattr(listed, "__iter__") else [listed]
    if len(listed) != count or not builtins.all(isinstance(n, int) and n >= 0 for n in listed):
        raise RuntimeError(f"{name} must be {count} integers of at least 0, got {listed}")
    return listed

  # The logarithm of the summed exponentials. The shift cancels, so it needs no derivative.
  log_of_sum(terms): |
    stacked = stack(terms)
    peak = amax(stacked.detach(), 0)
    return log(sum(exp(stacked - peak), 0)) + peak

  # The table behind a row for the start and two columns of padding. `never` stands for -inf,
  # whose differences would make derivatives NaN.
  with_start(table, never): |
    steps, width = table.shape[-2:]
    first = arange(steps + 1, device=table.device)[:, None] == 0
    start = first & (arange(width + 2, device=table.device) == 2)
    return where(start, 0, constant_pad_nd(table, (2, 0, 1, 0), never))

ops:
  - op: _alignment_totals(Tensor emissions, Tensor skip, float never) -> Tensor
    doc: The log-probability of being in each state after each frame.
    dtype: inexact
    shape: (..., t, s), (..., s) -> (..., t, s)
    kernel: ctc.log_totals(xp, emissions, skip, never)

  # Linear, and closed under differentiation, which gives the loss every order.
  - op: _alignment_flow(Tensor shares, Tensor terms, bool reverse) -> Tensor
    dtype: inexact
    shape: (..., t, k, s), (..., t, s) -> (..., t, s)
    kernel: ctc.flow(xp, shares, terms, reverse)

  - op: _length_tensor(int[] values, Device device) -> Tensor
    shape: (len(values),)
    dtype: int64
    kernel: xp.asarray(values, "int64")

  - op: >-
      _alignment_states(Tensor targets, int[] lengths, int blank, int classes,
      bool concatenated) -> Tensor
    doc: Each sequence's labels with blanks around and between them.
    shape: >-
      (*targets.shape[: -1 if concatenated else -2], len(lengths),
      2 * builtins.max(lengths, default=0) + 1)
    dtype: int64
    kernel: loss_kernels.alignment_states(xp, targets, lengths, blank, classes, concatenated)
    batch: _alignment_states(targets, lengths, blank, classes, concatenated)

  - op: >-
      nn.functional.ctc_loss(Tensor log_probs, Tensor targets, Any input_lengths,
      Any target_lengths, int blank=0, str reduction="mean", bool zero_infinity=False) -> Tensor
    doc: >-
      The connectionist temporal classification loss: minus the logarithm of the total probability
      of the paths through `log_probs`, of shape (T, N, C) or (T, C), that spell each target once
      repeats and blanks are dropped. Targets are padded to (N, S) or concatenated. The mean divides
      each loss by its target's length first. A target that no path spells has the loss inf, or 0
      with `zero_infinity`, and the derivative 0.
    module: CTCLoss(blank, reduction, zero_infinity)
    dtype: {inputs: inexact, targets: any}
    check:
      log_probs.ndim in (2, 3): log_probs must be (T, N, C) or (T, C), got {log_probs.shape}
      targets.ndim in (1, 2): the targets must have 1 or 2 dimensions, got {targets.shape}
      0 <= blank < log_probs.shape[-1]: the blank {blank} is not among the {log_probs.shape[-1]} classes
    widen: true
    composite: |
      how, device = chosen_reduction(reduction), log_probs.device
      frames = log_probs if log_probs.ndim == 3 else log_probs[:, None]
      steps, batch, classes = frames.shape
      durations = listed_lengths("input_lengths", input_lengths, batch)
      lengths = listed_lengths("target_lengths", target_lengths, batch)
      longest = builtins.max(durations, default=0)
      concatenated = targets.ndim == 1 and log_probs.ndim == 3
      if longest > steps:
          raise RuntimeError(f"an input length of {longest} exceeds the {steps} frames")
      labels = targets.to(device, int64)
      if concatenated:
          fits = builtins.sum(lengths) == len(labels)
      else:
          labels = labels if labels.ndim == 2 else labels[None]
          fits = len(labels) == batch and builtins.max(lengths, default=0) <= labels.shape[1]
      if not fits:
          raise RuntimeError(f"targets of shape {tuple(targets.shape)} cannot hold {lengths}")

      states = _alignment_states(labels, lengths, blank, classes, concatenated)
      ends, sizes = _length_tensor(durations, device), _length_tensor(lengths, device)
      samples, never = arange(batch, device=device), -1e30
      live = arange(longest, device=device)[:, None] < ends[:, None, None]
      scores = clamp(where(live, transpose(frames[:longest], 0, 1), 0), never)
      two_back = cat([states[:, :1], states[:, :1], states], 1)[:, : states.shape[1]]
      skip = where(states != two_back, zeros((), dtype=frames.dtype, device=device), never)
      table = with_start(_alignment_totals(_pick(scores, states[:, None]), skip, never), never)
      losses = 0 - log_of_sum([table[samples, ends, 2 * sizes + last] for last in (1, 2)])
      losses = where(losses > -never / 2, 0 if zero_infinity else inf, losses)
      if how == "mean":
          return mean(losses / clamp(sizes, 1))
      return losses if how == "none" and log_probs.ndim == 3 else sum(losses)
    samples:
      - t(4, 2, 3).log_softmax(2), tensor([[1, 1], [2, 0]]), [4, 3], [2, 1], const(0)
      - t(3, 3, 3), tensor([0, 1, 0]), (3, 2, 3), (2, 0, 1), blank=2, reduction="none"
      - t(3, 3), tensor([2, 1]), 3, 2, reduction="none"
      - t(2, 2, 3), tensor([[1, 1], [1, 2]]), [2, 2], [2, 2], reduction="sum", zero_infinity=True
    invalid:
      - t(3, 1, 3), tensor([[1]]), [4], [1]
      - t(3, 1, 3), tensor([[1]]), [3], [2]
      - t(3, 1, 3), tensor([[3]]), [3], [1]
      - t(3, 2, 3), tensor([1, 2]), [3], [2]
    reference: |
      frames = log_probs.reshape(len(log_probs), -1, log_probs.shape[-1])
      sizes, x = np.ravel(target_lengths), []
      labels = np.split(targets, np.cumsum(sizes)) if targets.ndim == 1 else targets
      for n, steps in enumerate(np.ravel(input_lengths)):
          total = 0.0
          for path in np.ndindex(*[frames.shape[-1]] * steps):
              spelt = [c for c, before in zip(path, (-1, *path)) if c not in (before, blank)]
              if spelt == list(labels[n][: sizes[n]]):
                  total += np.exp(frames[range(steps), n, path].sum())
          x.append(-np.log(total) if total else 0.0 if zero_infinity else np.inf)
      x = np.reshape(x, log_probs.shape[1:-1])
      return {"none": x, "sum": x.sum(), "mean": (x / np.maximum(sizes, 1)).mean()}[reduction]
