# The diagonals of left @ right.mH, stored like those of the matrix.
banded_product(left, right, lower, upper): |
  size = left.shape[-2]
  padded = nn.functional.pad(left, (0, 0, upper, lower))
  rows = [padded[..., row : row + size, :] for row in range(lower + upper + 1)]
  return stack([sum(each * conj(right), -1) for each in rows], -2)

_solve_banded:
  backward:
    let: |
      pulled = _solve_banded(ab, grad, lower, not adjoint)
      upper = ab.shape[-2] - lower - 1
    ab: >-
      -banded_product(result, pulled, lower, upper) if adjoint
      else -banded_product(pulled, result, lower, upper)
    B: pulled
