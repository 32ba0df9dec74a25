imports: [opgrad_runtime.derived.modes as modes]

ops:
  # A derivative of a derived kernel, or the kernel over a batch. Its outputs lie side by side, so
  # that one operator serves any number of them. The operators that use it test it.
  - op: _run_loops(Tensor[] operands, Any call, ScalarType dtype) -> Tensor
    dtype: {inputs: keep, result: dtype}
    role: run_loops
    shape: (*call.leading, call.bounds[-1])
    lowering: derived.packed
    kernel: {CPU: call.packed(operands)}
    batch: _run_loops(operands, modes.batched(call, batch_size), dtype)
