_resample:
  backward:
    input: _resample(grad, resampling.transposed(maps))
  forward: linear

_extend_borders:
  backward:
    input: _fold_borders(grad, pad, mode)
  forward: linear

_fold_borders:
  backward:
    input: _extend_borders(grad, pad, mode)
  forward: linear
