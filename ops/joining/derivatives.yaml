_cat:
  backward:
    tensors: "[_slice(grad, key) for key in shapes.pieces(tensors.shape, dim)]"
  forward: linear

stack:
  backward:
    tensors: "[_slice(grad, shapes.key_along(dim, at)) for at in range(grad.shape[dim])]"
  forward: linear

flip:
  backward:
    input: flip(grad, dims)
  forward: linear
