# Each duplicate gets the whole gradient of its cell.
_sparse_from:
  backward:
    values: elements_at(grad, indices)
  forward: linear

_sparse_at:
  backward:
    input: _sparse_from(indices, grad, input.shape, False)
  forward: linear

_stored_values: non_differentiable

_to_sparse:
  backward:
    input: densified(grad)
  forward: linear

_to_dense:
  backward:
    input: _to_sparse(grad, sparse_dim)
  forward: densified(input_t)

_coalesce:
  backward: {input: grad}
  forward: input_t

_sparse_product:
  backward:
    values: _sampled_product(indices, grad, conj(dense))
    dense: _sparse_product(flip(indices, 0), conj(values), grad, dense.shape[0])
  forward: multilinear

_sampled_product:
  backward:
    left: _sparse_product(indices, grad, conj(right), left.shape[0])
    right: _sparse_product(flip(indices, 0), grad, conj(left), right.shape[0])
  forward: multilinear
