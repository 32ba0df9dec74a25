where:
  backward:
    input: where(condition, grad, 0)
    other: where(condition, 0, grad)
  forward: linear
