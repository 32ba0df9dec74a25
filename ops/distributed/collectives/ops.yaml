# Collectives over all ranks. Samples and references are for the world of one that the harness runs
# in; tests/frontend/distributed has the several ranks.
imports:
  - opgrad_runtime.kernels.distributed.collectives as collectives

templates:
  collective: &collective {effects: true, complex: true}
  op_check: &op_check
    op in ("sum", "avg", "product", "min", "max", "band", "bor", "bxor"):
      ValueError: "`op` must be sum, avg, product, min, max, band, bor or bxor, got {op}"

helpers:
  # For the operations that MPI's would do without a derivative, or without propagating NaN.
  fold_ranks(stacked, op): |
    if op in ("min", "max"):
        return amin(stacked, 0) if op == "min" else amax(stacked, 0)
    total = stacked[0]
    for each in unbind(stacked)[1:]:
        if op == "product":
            total = total * each
        else:
            total = total & each if op == "band" else total | each if op == "bor" else total ^ each
    return total

  # A rank's term of an average. Dividing before the sum keeps that from overflowing, and float16
  # is widened so that the quotient does not underflow.
  share_of_average(tensor): |
    return (tensor.float() if tensor.dtype is float16 else tensor) / collectives.size()

ops:
  - op: distributed.functional.all_reduce(Tensor tensor, str op="sum") -> Tensor
    doc: The tensors of all ranks, combined element by element with `op`, a `ReduceOp` or its name.
    effects: true
    check: *op_check
    composite: |
      call = f"all_reduce ({op})"
      if op not in ("sum", "avg"):
          return fold_ranks(_all_gather(tensor, call), op)
      total = _all_sum(tensor if op == "sum" else share_of_average(tensor), call)
      return total.to(float16) if tensor.dtype is float16 else total
    samples: ["t(3, 4)", "t()", "t(0, 2)", "t(3), 'avg'", "t(3), 'max'", "t(3), 'product'"]
    invalid: ["t(3), 'median'"]
    reference: tensor

  - op: distributed.functional.broadcast(Tensor tensor, int src=0) -> Tensor
    doc: The tensor of rank `src`. The other ranks give one of the same shape and dtype.
    <<: *collective
    check:
      0 <= src < collectives.size():
        ValueError: there is no rank {src} among {collectives.size()}
    shape: tensor.shape
    kernel: collectives.broadcast(tensor, src)
    batch: distributed.functional.broadcast(tensor, src)
    samples: ["t(3, 4)", "t(), 0", "t(0, 2)"]
    invalid: ["t(3), 1", "t(3), -1"]
    reference: tensor

  - op: distributed.functional.all_gather(Tensor tensor) -> Tensor
    doc: The tensors of all ranks, stacked along a new first dimension in the order of the ranks.
    effects: true
    composite: _all_gather(tensor, "all_gather")
    samples: ["t(3, 4)", "t()", "t(0, 2)"]
    reference: np.stack([tensor])

  - op: distributed.functional.reduce_scatter(Tensor tensor, str op="sum") -> Tensor
    doc: On rank `r`, `tensor[r]` combined over all ranks with `op`.
    effects: true
    check:
      <<: *op_check
      tensor.shape[:1] == (collectives.size(),):
        the first dimension must be the number of ranks, {collectives.size()}, in {tensor.shape}
    composite: |
      call = f"reduce_scatter ({op})"
      if op not in ("sum", "avg"):
          return fold_ranks(_all_gather(tensor, call), op)[collectives.rank()]
      total = _sum_scatter(tensor if op == "sum" else share_of_average(tensor), call)
      return total.to(float16) if tensor.dtype is float16 else total
    samples: ["t(1, 3, 4)", "t(1)", "t(1, 0)", "t(1, 3), 'avg'", "t(1, 3), 'min'"]
    invalid: ["t(2, 3)", "t()", "t(1, 3), 'median'"]
    reference: tensor[0]

  # `call` names what the user called. The ranks must agree on it.
  - op: _all_gather(Tensor tensor, str call) -> Tensor
    <<: *collective
    shape: (collectives.size(), *tensor.shape)
    kernel: collectives.all_gather(tensor, call)
    batch: _all_gather(tensor, call).transpose(0, 1)

  - op: _all_sum(Tensor tensor, str call) -> Tensor
    <<: *collective
    shape: tensor.shape
    kernel: collectives.all_sum(tensor, call)
    batch: _all_sum(tensor, call)

  - op: _sum_to(Tensor tensor, int dst) -> Tensor
    <<: *collective
    shape: tensor.shape
    kernel: collectives.sum_to(tensor, dst)
    batch: _sum_to(tensor, dst)
    samples: ["t(3, 4), 0"]
    reference: tensor

  - op: _sum_scatter(Tensor tensor, str call) -> Tensor
    <<: *collective
    shape: tensor.shape[1:]
    kernel: collectives.sum_scatter(tensor, call)
    batch: _sum_scatter(tensor.transpose(0, 1), call)
