imports: [opgrad_runtime.kernels.shape.tiling as tiling]

helpers:
  # The window in the middle of a frame of zeros. Without one, it is all ones.
  frame_window(input, window, n_fft, win_length): |
    width = n_fft if win_length is None else win_length
    if not 0 < width <= n_fft:
        raise RuntimeError(f"`win_length` must lie in [1, n_fft], got {width} with n_fft={n_fft}")
    if window is not None and window.shape != (width,):
        raise RuntimeError(f"the window must have shape ({width},), got {tuple(window.shape)}")
    weights = ones(width, dtype=input.dtype.to_real(), device=input.device) if window is None else window
    start = (n_fft - width) // 2
    return _unslice(weights, (n_fft,), (builtins.slice(start, start + width),))

  frame_step(n_fft, hop_length): |
    hop = n_fft // 4 if hop_length is None else hop_length
    if hop < 1:
        raise RuntimeError(f"`hop_length` must be positive, got {hop}")
    return hop

ops:
  - op: >-
      stft(Tensor input, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None,
      bool center=True, str pad_mode="reflect", bool normalized=False, bool? onesided=None,
      bool? return_complex=None) -> Tensor
    doc: >-
      The Fourier transforms of windowed frames of a signal, of shape (..., frequencies, frames). With
      `center` the signal is padded so that frame t is centred on t * hop_length. Real signals give
      only the nonnegative frequencies unless `onesided` is False.
    variants: [method]
    check:
      input.ndim in (1, 2): expected a signal or a batch of them, got shape {input.shape}
      input.is_floating_point() or input.is_complex(): expected floating or complex input, got {input.dtype}
      0 < n_fft <= input.shape[-1] + n_fft // 2 * 2 * center:
        frames of length {n_fft} do not fit a signal of length {input.shape[-1]}
    composite: |
      weights = frame_window(input, window, n_fft, win_length)
      is_complex = input.is_complex() or weights.is_complex()
      if return_complex is None and not is_complex:
          raise RuntimeError("a real signal needs `return_complex`")
      if onesided and is_complex:
          raise RuntimeError("the spectrum of a complex signal cannot be `onesided`")
      padded = nn.functional.pad(input[None], (n_fft // 2,) * 2, pad_mode)[0] if center else input
      frames = padded.unfold(-1, n_fft, frame_step(n_fft, hop_length)) * weights
      transform = fft.fft if is_complex or onesided is False else fft.rfft
      found = transform(frames, norm="ortho" if normalized else None).mT
      return view_as_real(found) if return_complex is False else found
    samples:
      - t(12), 4, 2, return_complex=True
      - t(2, 10), 5, 3, 3, t(3), center=False, normalized=True, onesided=False, return_complex=True
    invalid: ["t(3), 8, center=False, return_complex=True", "t(12), 4, window=t(3), return_complex=True"]
    reference: |
      padded = np.pad(input, n_fft // 2, pad_mode) if center else input
      weights = np.ones(win_length or n_fft) if window is None else window
      weights = np.pad(weights, ((n_fft - len(weights)) // 2, (n_fft - len(weights) + 1) // 2))
      waves = np.fft.fft(np.diag(weights), axis=0, norm="ortho" if normalized else None)
      starts = range(0, padded.shape[-1] - n_fft + 1, hop_length)
      found = np.stack([padded[..., at : at + n_fft] @ waves.T for at in starts], -1)
      return found if onesided is False or np.iscomplexobj(input) else found[..., : n_fft // 2 + 1, :]

  - op: _join_frames(Tensor frames, int hop) -> Tensor
    complex: true
    shape: (..., count, width) -> (..., width + hop * (count - 1))
    kernel: |
      *batch, count, width = frames.shape
      return tiling.sum_windows(xp, frames, (*batch, width + hop * (count - 1)), len(batch), hop)

  - op: _covering(Tensor envelope) -> Tensor
    doc: A copy of the summed squares of the windows, which must not vanish anywhere.
    raises: true
    family: pointwise
    complex: true
    kernel: |
      if (abs(envelope) < 1e-11).any():
          raise RuntimeError("the windows leave some samples with no weight, so those are lost")
      return envelope.copy()

  - op: >-
      istft(Tensor input, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None,
      bool center=True, bool normalized=False, bool? onesided=None, int? length=None,
      bool return_complex=False) -> Tensor
    doc: >-
      The inverse of `stft`: a weighted mean of the overlapping frames, cut or padded to `length`. The
      windows must cover every sample.
    variants: [method]
    check:
      input.is_complex(): expected a complex spectrogram, got {input.dtype}
      input.ndim in (2, 3) and input.numel() > 0:
        expected a spectrogram or a batch of them, got shape {input.shape}
      length is None or length > 0: "`length` must be positive, got {length}"
    composite: |
      weights, hop = frame_window(input, window, n_fft, win_length), frame_step(n_fft, hop_length)
      frequencies, count = input.shape[-2:]
      halved = frequencies != n_fft if onesided is None else onesided
      if frequencies != (n_fft // 2 + 1 if halved else n_fft):
          raise RuntimeError(f"{frequencies} frequencies do not fit n_fft={n_fft}")
      if hop > (win_length or n_fft):
          raise RuntimeError(f"a hop of {hop} leaves gaps between the windows")
      if halved if return_complex else weights.is_complex():
          raise RuntimeError("a complex signal needs `return_complex` and a spectrum with both sides")
      frames = (fft.ifft if return_complex else fft.irfft)(input.mT, n_fft, -1, "ortho" if normalized else None)
      total = _join_frames(frames * weights, hop)
      envelope = _join_frames((weights * weights).expand(count, n_fft), hop)
      start = n_fft // 2 * center
      size = len(envelope) - 2 * start if length is None else length
      found = total[..., start : start + size] / _covering(envelope[start : start + size])
      return resized(found, (found.ndim - 1,), (size,))
    samples:
      - fft.fft(t(3, 4)), 4, 2
      - fft.fft(t(2, 5, 3)), 5, 2, 3, t(3, low=0.5, high=1), length=5, return_complex=True
    invalid: ["fft.fft(t(3, 4)), 8", "fft.fft(t(3, 4)), 4, window=t(4) * 0"]
