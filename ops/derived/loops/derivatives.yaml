_run_loops:
  backward:
    operands: modes.gradients(call, operands, grad, needs_each_operands)
  # Testing for None keeps absent tangents from becoming zeros.
  forward: None if operands_t is None else cat(modes.tangents_of(call, operands, operands_t), -1)
