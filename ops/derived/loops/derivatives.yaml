_run_loops:
  backward:
    inputs: modes.gradients(call, inputs, grad, needs_each_inputs)
  forward: "result if inputs_t is None else cat(modes.tangents_of(call, inputs, inputs_t), -1)"
