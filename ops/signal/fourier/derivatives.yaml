_fft:
  backward:
    input: _fft(grad, dims, fourier.opposite(norm), not inverse)
  forward: linear

# How often each element of a half spectrum occurs in the whole one.
occurrences(half, dim, length): |
  place = arange(half.shape[dim], device=half.device)
  twice = reshape((place > 0) & (2 * place < length), (-1, *(1,) * (half.ndim - dim - 1)))
  return 1 + twice.to(half.dtype.to_real())

_rfft:
  backward:
    let: length = input.shape[dims[-1]]
    input: _irfft(grad / occurrences(grad, dims[-1], length), dims, fourier.opposite(norm), length)
  forward: linear

_irfft:
  backward:
    let: half = _rfft(grad, dims, fourier.opposite(norm))
    input: half * occurrences(half, dims[-1], length)
  forward: linear
