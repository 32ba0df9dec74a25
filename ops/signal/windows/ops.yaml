# Windows for spectral analysis. A symmetric one ends as it starts. A periodic one is a symmetric
# one of one more point, without its last.
templates:
  - &window {variants: [requires_grad]}
  - &periodic
    variants: [requires_grad]
    check:
      window_length >= 0: the length must not be negative, got {window_length}
    samples: ["8", "7, periodic=False", "1", "0"]
    invalid: ["-1"]

helpers:
  window_span(length, symmetric): builtins.max(length - 1 if symmetric else length, 1)
  # Each point's distance from the middle, and the same as a fraction of half the window.
  window_offsets(length, symmetric, device):
    _window_points(length, window_span(length, symmetric) / 2 * (length > 1), device)
  window_fractions(length, symmetric, device):
    window_offsets(length, symmetric, device) / (window_span(length, symmetric) / 2)

ops:
  - op: _window_points(int length, float center, Device? device) -> Tensor
    check:
      length >= 0: {ValueError: "the length must not be negative, got {length}"}
    composite: _steps(-center, 1, length, float64, device)

  # As pointwise operators, these take one pass.
  - op: _triangle(Tensor offsets, float reach) -> Tensor
    family: pointwise
    kernel: 1 - abs(offsets / reach)

  - op: _plus_cosine(Tensor total, Tensor offsets, float reach, int k, float weight) -> Tensor
    family: pointwise
    kernel: total + weight * xp.cos(k * (offsets / reach * math.pi))

  - op: _window(Tensor heights, ScalarType? dtype) -> Tensor
    check:
      dtype in (None, float32, float64): {ValueError: "needs float32 or float64, got {dtype}"}
    composite: heights.to(dtype or zeros(()).dtype)

  - op: >-
      signal.windows.general_cosine(int M, *, float[] a, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A sum of cosines about the middle, with the weights `a` from the constant upwards.
    <<: *window
    check:
      len(a) > 0: {ValueError: "`a` needs at least one weight"}
    composite: |
      offsets, reach = window_offsets(M, sym, device), window_span(M, sym) / 2
      heights = full((), a[0], dtype=float64, device=device).expand(M)
      for k, weight in enumerate(a[1:], 1):
          heights = _plus_cosine(heights, offsets, reach, k, weight)
      return _window(ones_like(heights) if M == 1 else heights.contiguous(), dtype)
    samples: ["8, a=[0.5, 0.3, 0.2]", "7, a=[0.4, 0.2], sym=False", "1, a=[0.3]"]
    invalid: ["3, a=[]"]
    reference: scipy.signal.windows.general_cosine(M, a, sym=sym)

  - op: >-
      signal.windows.general_hamming(int M, *, float alpha=0.54, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A cosine of amplitude 1 - alpha, raised by `alpha`.
    <<: *window
    composite: signal.windows.general_cosine(M, a=(alpha, 1 - alpha), sym=sym, dtype=dtype, device=device)
    samples: ["8", "7, alpha=0.7, sym=False"]
    invalid: ["-1"]
    reference: scipy.signal.windows.general_hamming(M, alpha, sym=sym)

  - op: >-
      signal.windows.hamming(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Hamming window, a raised cosine whose ends are at 0.08.
    <<: *window
    composite: signal.windows.general_cosine(M, a=(0.54, 0.46), sym=sym, dtype=dtype, device=device)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.hamming(M, sym=sym)

  - op: >-
      signal.windows.hann(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Hann window, a raised cosine whose ends are at 0.
    <<: *window
    composite: signal.windows.general_cosine(M, a=(0.5, 0.5), sym=sym, dtype=dtype, device=device)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.hann(M, sym=sym)

  - op: >-
      signal.windows.blackman(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Blackman window, a sum of three cosines.
    <<: *window
    composite: signal.windows.general_cosine(M, a=(0.42, 0.5, 0.08), sym=sym, dtype=dtype, device=device)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.blackman(M, sym=sym)

  - op: >-
      signal.windows.nuttall(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Nuttall's four-term window with the lowest side lobes.
    <<: *window
    composite: >-
      signal.windows.general_cosine(M, a=(0.3635819, 0.4891775, 0.1365995, 0.0106411),
      sym=sym, dtype=dtype, device=device)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.nuttall(M, sym=sym)

  - op: >-
      signal.windows.bartlett(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A triangle whose ends are at 0.
    <<: *window
    composite: _window(_triangle(window_offsets(M, sym, device), window_span(M, sym) / 2), dtype)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.bartlett(M, sym=sym)

  - op: >-
      signal.windows.cosine(int M, *, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Half a period of a cosine.
    <<: *window
    composite: _window(cos(window_offsets(M, sym, device) * (pi / (window_span(M, sym) + 1))), dtype)
    samples: ["8", "7, sym=False", "1", "0"]
    invalid: ["-1"]
    reference: scipy.signal.windows.cosine(M, sym=sym)

  - op: >-
      signal.windows.gaussian(int M, *, float std=1.0, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A Gaussian bell, with `std` counted in points.
    <<: *window
    check:
      std > 0: {ValueError: "std must be positive, got {std}"}
    composite: _window(exp(-0.5 * square(window_offsets(M, sym, device) / std)), dtype)
    samples: ["8", "7, std=2.5, sym=False", "1"]
    invalid: ["3, std=0.0"]
    reference: scipy.signal.windows.gaussian(M, std, sym=sym)

  - op: >-
      signal.windows.kaiser(int M, *, float beta=12.0, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Kaiser window. A larger `beta` trades a wider main lobe for lower side lobes.
    <<: *window
    check:
      beta >= 0: {ValueError: "beta must not be negative, got {beta}"}
    composite: |
      # The scaled Bessel function keeps a large beta from overflowing.
      inner = beta * sqrt(1 - square(window_fractions(M, sym, device)))
      peak = special.i0e(full_like(inner, beta))
      return _window(special.i0e(inner) / peak * exp(inner - beta), dtype)
    samples: ["8", "7, beta=3.0, sym=False", "1"]
    invalid: ["3, beta=-1.0"]
    reference: scipy.signal.windows.kaiser(M, beta, sym=sym)

  - op: >-
      signal.windows.exponential(int M, *, float? center=None, float tau=1.0, bool sym=True,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: A decay to both sides of `center`, by a factor of e every `tau` points.
    <<: *window
    check:
      tau > 0: {ValueError: "tau must be positive, got {tau}"}
      center is None or not sym: {ValueError: "a window with a `center` needs sym=False"}
    composite: |
      offsets = window_offsets(M, sym, device) if center is None else _window_points(M, center, device)
      return _window(exp(-abs(offsets) / tau), dtype)
    samples: ["8", "7, sym=False", "7, center=2.0, tau=3.0, sym=False"]
    invalid: ["3, tau=0.0", "3, center=1.0"]
    reference: scipy.signal.windows.exponential(M, center, tau, sym=sym)

  - op: >-
      hann_window(int window_length, bool periodic=True, *,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Hann window, by default in its periodic form, as `stft` wants it.
    <<: *periodic
    composite: >-
      signal.windows.hann(window_length, sym=not periodic,
      dtype=dtype, device=device)
    reference: scipy.signal.windows.hann(window_length, sym=not periodic)

  - op: >-
      bartlett_window(int window_length, bool periodic=True, *,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Bartlett window, by default in its periodic form, as `stft` wants it.
    <<: *periodic
    composite: >-
      signal.windows.bartlett(window_length, sym=not periodic,
      dtype=dtype, device=device)
    reference: scipy.signal.windows.bartlett(window_length, sym=not periodic)

  - op: >-
      blackman_window(int window_length, bool periodic=True, *,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Blackman window, by default in its periodic form, as `stft` wants it.
    <<: *periodic
    composite: >-
      signal.windows.blackman(window_length, sym=not periodic,
      dtype=dtype, device=device)
    reference: scipy.signal.windows.blackman(window_length, sym=not periodic)

  - op: >-
      hamming_window(int window_length, bool periodic=True, float alpha=0.54, float beta=0.46, *,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Hamming window, by default in its periodic form, as `stft` wants it.
    <<: *periodic
    composite: >-
      signal.windows.general_cosine(window_length, a=(alpha, beta), sym=not periodic,
      dtype=dtype, device=device)
    reference: scipy.signal.windows.hamming(window_length, sym=not periodic)

  - op: >-
      kaiser_window(int window_length, bool periodic=True, float beta=12.0, *,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The Kaiser window, by default in its periodic form, as `stft` wants it.
    <<: *periodic
    composite: >-
      signal.windows.kaiser(window_length, beta=beta, sym=not periodic,
      dtype=dtype, device=device)
    reference: scipy.signal.windows.kaiser(window_length, beta, sym=not periodic)
