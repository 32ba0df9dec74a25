_block_diag:
  backward:
    blocks: "[_slice(grad, key) for key in tiling.diagonal_keys(blocks.shape)]"
  forward: linear
