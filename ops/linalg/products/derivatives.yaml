_matmul:
  backward:
    input: _matmul(grad, other.mH)
    other: _matmul(input.mH, grad)
  forward: multilinear

_mm:
  backward:
    input: _mm(grad, other.mH)
    other: _mm(input.mH, grad)
  forward: multilinear

_vecmat:
  backward:
    input: _vecmat(grad, other.mH)
    other: _outer(conj(input), grad)
  forward: multilinear

_matvec:
  backward:
    input: _outer(grad, conj(other))
    other: _vecmat(grad, conj(input))
  forward: multilinear

_outer:
  backward:
    input: _vecmat(conj(other), transpose(grad, 0, 1))
    other: _vecmat(conj(input), grad)
  forward: multilinear
