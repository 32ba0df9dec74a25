_alias:
  backward: {input: grad}
  forward: linear

_slice:
  backward:
    input: _unslice(grad, input.shape, key)
  # Without its Ellipsis, the key of one element adds as a scalar, which is several times quicker.
  add_into: total[key[:-1] if key[-1] is ... else key] += grad
  forward: linear

_unslice:
  backward:
    input: _slice(grad, key)
  forward: linear

reshape:
  backward:
    input: reshape(grad, input.shape)
  forward: linear

Tensor.expand:
  backward:
    input: grad.sum_to_size(input.shape)
  forward: linear

permute:
  backward:
    input: permute(grad, shapes.inverse(dims))
  forward: linear

transpose:
  backward:
    input: transpose(grad, dim0, dim1)
  forward: linear

diagonal:
  backward:
    input: _undiagonal(grad, input.shape, offset, dim1, dim2)
  forward: linear

_undiagonal:
  backward:
    input: diagonal(grad, offset, dim1, dim2)
  forward: linear

view_as_real:
  backward:
    input: view_as_complex(grad)
  forward: linear

view_as_complex:
  backward:
    input: view_as_real(grad)
  forward: linear

_reinterpret: non_differentiable

_detached: non_differentiable
