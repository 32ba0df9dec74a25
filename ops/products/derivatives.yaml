_matmul:
  backward:
    input: _matmul(grad, other.mH)
    other: _matmul(input.mH, grad)
  forward: multilinear
