_cat:
  backward:
    tensors: "[_slice(grad, key) for key in shapes.pieces(tensors.shape, dim)]"
  forward: linear

stack:
  backward:
    tensors: unbind(grad, dim)
  forward: linear

flip:
  backward:
    input: flip(grad, dims)
  forward: linear
