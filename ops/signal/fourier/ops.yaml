imports: [opgrad_runtime.kernels.signal.fourier as fourier]

templates:
  - &transform {dtype: {inputs: float, refuse: float16}, complex: true, variants: [out]}
  - &of_real {dtype: {inputs: float, refuse: float16}, variants: [out]}

helpers:
  # Cut, or padded with zeros, at the end of each of the dimensions.
  resized(input, dims, lengths): |
    size = fourier.with_lengths(input.shape, dims, lengths)
    if size == input.shape:
        return input
    key = fourier.overlap(size, input.shape)
    part = _slice(input, key)
    return part if part.shape == size else _unslice(part, size, key)

  as_complex(input): input.to(input.dtype.to_complex())

  complex_transform(input, sizes, dim, norm, inverse): |
    dims, lengths = fourier.extent(input.shape, sizes, dim, False)
    if not dims:
        return clone(as_complex(input))
    return _fft(resized(input, dims, lengths), dims, fourier.normalisation(norm), inverse)

  half_spectrum(input, sizes, dim, norm): |
    dims, lengths = fourier.extent(input.shape, sizes, dim, False)
    return _rfft(resized(input, dims, lengths), dims, fourier.normalisation(norm))

  real_signal(input, sizes, dim, norm): |
    dims, lengths = fourier.extent(input.shape, sizes, dim, True)
    if not dims:
        raise RuntimeError("a real transform needs at least one dimension")
    half = resized(as_complex(input), dims, (*lengths[:-1], lengths[-1] // 2 + 1))
    return _irfft(half, dims, fourier.normalisation(norm), lengths[-1])

ops:
  - op: _fft(Tensor input, int[] dims, str norm, bool inverse) -> Tensor
    dtype: {inputs: inexact, result: complex}
    complex: true
    dims: dims
    shape: input.shape
    batch: along
    kernel: fourier.complete(xp, input, dims, norm, inverse)

  - op: _rfft(Tensor input, int[] dims, str norm) -> Tensor
    dtype: {inputs: inexact, result: complex}
    dims: dims
    check:
      len(dims) > 0: a real transform needs at least one dimension
    shape: fourier.with_lengths(input.shape, dims[-1:], [input.shape[dims[-1]] // 2 + 1])
    batch: along
    kernel: fourier.transform(xp, "rfftn", input, None, dims, norm)

  - op: _irfft(Tensor input, int[] dims, str norm, int length) -> Tensor
    dtype: {inputs: inexact, result: real}
    complex: true
    dims: dims
    shape: fourier.with_lengths(input.shape, dims[-1:], [length])
    batch: along
    kernel: |
      lengths = [*[input.shape[dim] for dim in dims[:-1]], length]
      return fourier.transform(xp, "irfftn", input, lengths, dims, norm)

  - op: fft.fft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The discrete Fourier transform along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
      `norm` names the direction that divides by it: "backward" (the default), "forward", or "ortho" for
      its square root in both.
    <<: *transform
    dims: dim
    check: &positive
      n is None or n > 0: a transform needs at least one point, got {n}
    composite: complex_transform(input, (n,), (dim,), norm, False)
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.fft(input, n, dim, norm)

  - op: fft.fft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.fftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.fftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: np.fft.fft2(input, s, dim, norm)

  - op: fft.fftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.fft`, over the dimensions `dim` with lengths `s`, or over all.
    <<: *transform
    dims: dim
    composite: complex_transform(input, s, dim, norm, False)
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.fftn(input, s, dim, norm)

  - op: fft.ifft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The inverse discrete Fourier transform along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
    <<: *transform
    dims: dim
    check: *positive
    composite: complex_transform(input, (n,), (dim,), norm, True)
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.ifft(input, n, dim, norm)

  - op: fft.ifft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.ifftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.ifftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: np.fft.ifft2(input, s, dim, norm)

  - op: fft.ifftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.ifft`, over the dimensions `dim` with lengths `s`, or over all.
    <<: *transform
    dims: dim
    composite: complex_transform(input, s, dim, norm, True)
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.ifftn(input, s, dim, norm)

  - op: fft.rfft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The nonnegative frequencies of the transform of a real signal along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
    <<: *of_real
    dims: dim
    check: *positive
    composite: half_spectrum(input, (n,), (dim,), norm)
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.rfft(input, n, dim, norm)

  - op: fft.rfft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.rfftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.rfftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: np.fft.rfft2(input, s, dim, norm)

  - op: fft.rfftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.rfft`, over the dimensions `dim` with lengths `s`, or over all. Only the last is halved.
    <<: *of_real
    dims: dim
    composite: half_spectrum(input, s, dim, norm)
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.rfftn(input, s, dim, norm)

  - op: fft.irfft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The real signal with the given nonnegative frequencies along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
      The length is even by default.
    <<: *transform
    dims: dim
    check: *positive
    composite: real_signal(input, (n,), (dim,), norm)
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.irfft(input, n, dim, norm)

  - op: fft.irfft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.irfftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.irfftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: np.fft.irfft2(input, s, dim, norm)

  - op: fft.irfftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.irfft`, over the dimensions `dim` with lengths `s`, or over all. Only the last is halved.
    <<: *transform
    dims: dim
    composite: real_signal(input, s, dim, norm)
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.irfftn(input, s, dim, norm)

  - op: fft.hfft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The real spectrum of a Hermitian signal, given its first half, along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
      The length is even by default.
    <<: *transform
    dims: dim
    check: *positive
    composite: real_signal(conj(input), (n,), (dim,), fourier.opposite(norm))
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.hfft(input, n, dim, norm)

  - op: fft.hfft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.hfftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.hfftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: scipy.fft.hfft2(input, s, dim, norm)

  - op: fft.hfftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.hfft`, over the dimensions `dim` with lengths `s`, or over all. Only the last is halved.
    <<: *transform
    dims: dim
    composite: real_signal(conj(input), s, dim, fourier.opposite(norm))
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.hfftn(input, s, dim, norm)

  - op: fft.ihfft(Tensor input, int? n=None, int dim=-1, str? norm=None) -> Tensor
    doc: >-
      The first half of the Hermitian signal with a given real spectrum along `dim`.
      `n` is the signal's length, to which the input is cut or padded with zeros.
    <<: *of_real
    dims: dim
    check: *positive
    composite: conj(half_spectrum(input, (n,), (dim,), fourier.opposite(norm)))
    samples: ["t(2, 4)", 't(3, 2), 5, 0, "ortho"', 't(5), 2, norm="forward"']
    invalid: ["t(3), 0", 't(3), norm="none"', "t()"]
    reference: np.fft.ihfft(input, n, dim, norm)

  - op: fft.ihfft2(Tensor input, int[1]? s=None, int[1]? dim=[-2, -1], str? norm=None) -> Tensor
    doc: Like `fft.ihfftn`, over the last two dimensions by default.
    variants: [out]
    composite: fft.ihfftn(input, s, dim, norm)
    samples: ["t(2, 3, 4)"]
    invalid: ["t(3)"]
    reference: scipy.fft.ihfft2(input, s, dim, norm)

  - op: fft.ihfftn(Tensor input, int[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor
    doc: Like `fft.ihfft`, over the dimensions `dim` with lengths `s`, or over all. Only the last is halved.
    <<: *of_real
    dims: dim
    composite: conj(half_spectrum(input, s, dim, fourier.opposite(norm)))
    samples: ["t(2, 3)", 't(3, 2, 4), (2, 5), (2, 0), "ortho"']
    invalid: ["t(2, 3), (2, 3), (0,)"]
    reference: scipy.fft.ihfftn(input, s, dim, norm)

  - op: fft.fftshift(Tensor input, int[1]? dim=None) -> Tensor
    doc: A spectrum rolled so that frequency 0 is in the middle of the given dimensions, or of all.
    dims: dim
    composite: |
      dims = tuple(range(input.ndim)) if dim is None else dim
      return roll(input, [input.shape[each] // 2 for each in dims], dims) if dims else clone(input)
    samples: ["t(3, 4)", "t(3, 5), 1"]
    reference: np.fft.fftshift(input, dim)

  - op: fft.ifftshift(Tensor input, int[1]? dim=None) -> Tensor
    doc: The inverse of `fft.fftshift`.
    dims: dim
    composite: |
      dims = tuple(range(input.ndim)) if dim is None else dim
      return roll(input, [-(input.shape[each] // 2) for each in dims], dims) if dims else clone(input)
    samples: ["t(3, 4)", "t(3, 5), 1"]
    reference: np.fft.ifftshift(input, dim)

  - op: fft.fftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The frequency of each element of `fft.fft`, for `n` samples that lie `d` apart.
    variants: [out, requires_grad]
    check: &frequencies
      n >= 0: the number of samples must be at least 0, got {n}
      dtype is None or dtype.is_floating_point or dtype.is_complex: frequencies do not fit {dtype}
    composite: fft.ifftshift(arange(float(-(n // 2)), n - n // 2, dtype=dtype, device=device)) / (n * d)
    samples: ["5", "4, 0.5"]
    invalid: ["-1", "4, dtype=int64"]
    reference: np.fft.fftfreq(n, d)

  - op: fft.rfftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The frequency of each element of `fft.rfft`, for `n` samples that lie `d` apart.
    variants: [out, requires_grad]
    check: *frequencies
    composite: arange(0.0, n // 2 + 1, dtype=dtype, device=device) / (n * d)
    samples: ["5", "4, 0.5"]
    reference: np.fft.rfftfreq(n, d)
