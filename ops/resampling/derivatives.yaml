_resample:
  backward:
    input: _resample(grad, resampling.transposed(maps))
  forward: linear
