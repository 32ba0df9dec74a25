# Every draw is made by one of the primitives at the top. The rest is arithmetic on their results.
imports: [numpy, opgrad_runtime.kernels.creation.random as random_kernels]

templates:
  - &source {random: true, shape: shapes.checked(size)}
  - &factory {random: true, variants: [out, requires_grad]}
  - &like {random: true, variants: [requires_grad]}
  - &inexact
    dtype is None or dtype.is_floating_point or dtype.is_complex:
      needs a floating or complex dtype, got {dtype}
  - &floating
    input.is_floating_point(): needs a floating tensor, got {input.dtype}

helpers:
  at_least_single(dtype): float64 if dtype is float64 else float32
  refilled(tensor, draws): writes.assign(tensor, draws.to(tensor.dtype))

ops:
  - op: >-
      _uniform(int[] size, float low, float high, ScalarType? dtype, Device? device,
      Generator? generator) -> Tensor
    <<: *source
    check: *inexact
    kernel: random_kernels.uniform(xp, size, low, high, dtype, generator)
    batch: _uniform((batch_size, *size), low, high, dtype, device, generator)

  - op: _normal(int[] size, ScalarType? dtype, Device? device, Generator? generator) -> Tensor
    <<: *source
    check: *inexact
    kernel: random_kernels.normal(xp, size, dtype, generator)
    batch: _normal((batch_size, *size), dtype, device, generator)

  - op: _exponential(int[] size, ScalarType? dtype, Device? device, Generator? generator) -> Tensor
    <<: *source
    kernel: random_kernels.exponential(xp, size, dtype, generator)
    batch: _exponential((batch_size, *size), dtype, device, generator)

  - op: >-
      _integers(int[] size, int low, int high, ScalarType? dtype, Device? device,
      Generator? generator) -> Tensor
    <<: *source
    check:
      low < high: there is no whole number from {low} up to but without {high}
      random_kernels.whole_range(dtype)[0] <= low and high <= random_kernels.whole_range(dtype)[1]:
        "{dtype} cannot hold every whole number from {low} to {high - 1}"
    kernel: random_kernels.integers(xp, size, low, high, dtype, generator)
    batch: _integers((batch_size, *size), low, high, dtype, device, generator)

  - op: _permutations(int[] size, ScalarType? dtype, Device? device, Generator? generator) -> Tensor
    <<: *source
    check:
      size[-1] <= random_kernels.whole_range(dtype)[1]: "{dtype} cannot count to {size[-1] - 1}"
    kernel: random_kernels.permutations(xp, size, dtype, generator)
    batch: _permutations((batch_size, *size), dtype, device, generator)

  - op: poisson(Tensor input, Generator? generator=None) -> Tensor
    doc: A draw from the Poisson distribution with each rate.
    family: pointwise
    dtype: inexact
    random: true
    domain: {input: [0.1, 5]}
    kernel: random_kernels.poisson(input, generator)
    invalid: ["t(3, low=-2, high=-1)"]

  - op: binomial(Tensor count, Tensor prob, Generator? generator=None) -> Tensor
    doc: The number of successes in `count` trials, each of which succeeds with probability `prob`.
    family: pointwise
    dtype: inexact
    random: true
    kernel: random_kernels.binomial(count, prob, generator)
    samples: ["t(3, 4, low=1, high=9).floor(), t(4, low=0.1, high=0.9)"]
    invalid: ["tensor([2.0]), tensor([1.5])", "tensor([2.5]), tensor([0.5])"]

  - op: standard_gamma(Tensor input, Generator? generator=None, *, bool inversion=False) -> Tensor
    doc: >-
      A draw from the gamma distribution with each concentration and a rate of 1. Its derivatives
      are those of the quantile that it falls on. `inversion` is slower, but makes seeded draws
      those quantiles, so that finite differences agree.
    random: true
    check: *floating
    composite: _gamma_quantile(input, _gamma_draws(input, generator, inversion))
    samples: ["t(3, 4, low=0.5, high=5), inversion=True", "t(low=0.5, high=5), inversion=True"]
    invalid: ["t(3, low=-2, high=-1)"]

  - op: _gamma_draws(Tensor input, Generator? generator, bool inversion) -> Tensor
    family: pointwise
    random: true
    kernel: random_kernels.gamma(input, generator, inversion)

  # The draws, as a function of the concentration. A random operator with derivatives of its own
  # could not be compiled.
  - op: _gamma_quantile(Tensor concentration, Tensor draws) -> Tensor
    family: pointwise
    kernel: draws.copy()

  - op: von_mises(Tensor input, Generator? generator=None) -> Tensor
    doc: An angle drawn from the von Mises distribution around 0 with each concentration.
    family: pointwise
    dtype: inexact
    random: true
    domain: {input: [0.5, 5]}
    kernel: random_kernels.von_mises(input, generator)
    invalid: ["t(3, low=-2, high=-1)"]

  # A gamma draw of a small concentration underflows, so its logarithm is drawn instead:
  # log Gamma(a) has the distribution of log Gamma(a + 1) - Exponential(1) / a.
  - op: dirichlet(Tensor input, Generator? generator=None, *, bool inversion=False) -> Tensor
    doc: >-
      A differentiable draw from the Dirichlet distribution with each row of concentrations.
      `inversion` is that of `standard_gamma`.
    random: true
    check:
      <<: *floating
      input.ndim > 0: needs a dimension of concentrations
    composite: |
      concentration = _concentration(input).to(float64)
      waits = _exponential(input.shape, float64, input.device, generator)
      boosted = standard_gamma(concentration + 1, generator, inversion=inversion)
      logs = log(boosted) - waits / concentration
      low, high = random_kernels.open_unit_interval(input.dtype)
      return clamp(softmax(logs, -1), low, high).to(input.dtype)
    samples: ["t(3, low=0.5, high=5), inversion=True", "t(2, 4, low=0.5, high=5), inversion=True"]
    invalid: ["t(3, low=-0.5, high=-0.1)", "t(low=1, high=2)"]

  - op: _concentration(Tensor input) -> Tensor
    raises: true
    family: pointwise
    kernel: |
      random_kernels.require(xp, input > 0, "concentrations must be positive")
      return input.copy()

  - op: require(Tensor condition, str message) -> Tensor
    doc: >-
      The condition, after raising `ValueError(message)` unless it is true everywhere. Unlike a
      branch on a tensor, it works under `vmap`.
    raises: true
    dtype: {condition: bool, result: bool}
    shape: condition.shape
    kernel: |
      if not xp.all(condition):
          raise ValueError(message)
      return condition.copy()
    batch: require(condition, message)
    samples: ["t(3, low=1, high=2) > 0, 'must be positive'"]
    invalid: ["t(3, low=1, high=2) < 0, 'must be negative'"]
    reference: condition

  - op: >-
      rand(int[] size, *, Generator? generator=None, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: Numbers drawn evenly from [0, 1).
    <<: *factory
    variadic: true
    composite: _uniform(size, 0.0, 1.0, dtype, device, generator)
    samples: ["(3, 4)", "(), dtype=complex128"]
    invalid: ["(3,), dtype=int64", "(-1,)"]

  - op: >-
      rand_like(Tensor input, *, Generator? generator=None, ScalarType? dtype=None,
      Device? device=None, Any memory_format=None) -> Tensor
    doc: Numbers drawn evenly from [0, 1), in a tensor like `input`.
    <<: *like
    composite: _uniform(input.shape, 0.0, 1.0, dtype or input.dtype, device or input.device, generator)
    samples: ["t(3, 4)"]

  - op: >-
      randn(int[] size, *, Generator? generator=None, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: Draws from the normal distribution with mean 0 and variance 1.
    <<: *factory
    variadic: true
    composite: _normal(size, dtype, device, generator)
    samples: ["(3, 4)", "(), dtype=complex128"]
    invalid: ["(3,), dtype=int64"]

  - op: >-
      randn_like(Tensor input, *, Generator? generator=None, ScalarType? dtype=None,
      Device? device=None, Any memory_format=None) -> Tensor
    doc: Draws from the standard normal distribution, in a tensor like `input`.
    <<: *like
    composite: _normal(input.shape, dtype or input.dtype, device or input.device, generator)
    samples: ["t(3, 4)"]

  - op: >-
      randint(int high, int[] size, *, Generator? generator=None, ScalarType? dtype=None,
      Device? device=None) -> Tensor
    doc: Whole numbers drawn evenly from 0 up to but without `high`.
    <<: *factory
    composite: _integers(size, 0, high, dtype or int64, device, generator)
    samples: ["5, (3, 4)"]
    invalid: ["0, (3,)", "300, (3,), dtype=uint8"]

  - op: >-
      randint.low(int low, int high, int[] size, *, Generator? generator=None,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Whole numbers drawn evenly from `low` up to but without `high`.
    <<: *factory
    composite: _integers(size, low, high, dtype or int64, device, generator)
    samples: ["-2, 5, (3, 4)"]

  - op: >-
      randint_like(Tensor input, int high, *, Generator? generator=None, ScalarType? dtype=None,
      Device? device=None, Any memory_format=None) -> Tensor
    doc: Whole numbers from 0 up to but without `high`, in a tensor like `input`.
    <<: *like
    composite: _integers(input.shape, 0, high, dtype or input.dtype, device or input.device, generator)
    samples: ["t(3, 4), 2"]

  - op: >-
      randint_like.low(Tensor input, int low, int high, *, Generator? generator=None,
      ScalarType? dtype=None, Device? device=None, Any memory_format=None) -> Tensor
    doc: Whole numbers from `low` up to but without `high`, in a tensor like `input`.
    <<: *like
    composite: _integers(input.shape, low, high, dtype or input.dtype, device or input.device, generator)
    samples: ["t(3, 4), 0, 2"]

  - op: >-
      randperm(int n, *, Generator? generator=None, ScalarType? dtype=None, Device? device=None)
      -> Tensor
    doc: The numbers from 0 to n - 1 in a random order.
    <<: *factory
    composite: _permutations((n,), dtype or int64, device, generator)
    samples: ["5", "0"]
    invalid: ["-1", "300, dtype=uint8"]

  - op: normal(Tensor mean, Tensor std=1.0, *, Generator? generator=None) -> Tensor
    doc: Draws from normal distributions. Derivatives flow as through mean + std * noise.
    family: pointwise
    dtype: float
    complex: true
    random: true
    variants: [out]
    domain: {std: [0.1, 2]}
    composite: |
      size = numpy.broadcast_shapes(mean.shape, std.shape)
      device = (mean if mean.ndim else std).device
      return mean + _spread(std) * _normal(size, mean.dtype, device, generator)
    samples: ["t(3, 4), t(4, low=0.1, high=2).abs()", "t(3), 2.0"]
    invalid: ["t(3), -1.0"]

  - op: _spread(Tensor std) -> Tensor
    raises: true
    family: pointwise
    complex: true
    kernel: |
      random_kernels.require(xp, (std.real >= 0) & (std.imag == 0), "std must be real and not negative")
      return std

  - op: >-
      normal.size(float mean, float std, int[] size, *, Generator? generator=None,
      ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: Draws from one normal distribution.
    <<: *factory
    check: &spread
      std >= 0: std must not be negative, got {std}
    composite: _normal(size, dtype, device, generator) * std + mean
    samples: ["1.0, 2.0, (3, 4)"]

  - op: bernoulli(Tensor input, float? p=None, *, Generator? generator=None) -> Tensor
    doc: 1 with the probability that each element gives, or with probability `p`, and else 0.
    random: true
    variants: [method, out]
    domain: {input: [0, 1]}
    check:
      p is not None or input.is_floating_point(): probabilities must be floating, got {input.dtype}
    composite: |
      chances = input if p is None else full((), p, dtype=float64)
      draws = _uniform(input.shape, 0.0, 1.0, float64, input.device, generator)
      return _successes(draws, chances).to(input.dtype)
    samples: ["t(3, 4, low=0, high=1)", "t(3), 0.3"]
    invalid: ["t(3, low=2, high=3)", "t(3), 1.5"]

  - op: _successes(Tensor draws, Tensor chances) -> Tensor
    family: pointwise
    dtype: bool
    kernel: |
      random_kernels.require(xp, (chances >= 0) & (chances <= 1), "probabilities must lie between 0 and 1")
      return draws < chances

  - op: >-
      multinomial(Tensor input, int num_samples, bool replacement=False, *,
      Generator? generator=None) -> Tensor
    doc: Indices drawn in proportion to a vector of weights, or to each row of a matrix of them.
    random: true
    variants: [method, out]
    check:
      input.is_floating_point(): the weights must be floating, got {input.dtype}
      input.ndim in (1, 2) and input.shape[-1]:
        the weights must be a vector or a matrix with some columns, got shape {input.shape}
      num_samples > 0: num_samples must be positive, got {num_samples}
      replacement or num_samples <= input.shape[-1]:
        cannot draw {num_samples} of {input.shape[-1]} without replacement
    composite: |
      if replacement or num_samples == 1:
          size = (*input.shape[:-1], num_samples)
          return _categories(input, _uniform(size, 0.0, 1.0, float64, input.device, generator))
      return _earliest(input, _exponential(input.shape, float64, input.device, generator), num_samples)
    samples: ["t(5, low=0.1, high=2), 3", "t(2, 5, low=0.1, high=2), 7, replacement=True"]
    invalid: ["t(3, low=1, high=2), 4", "t(3, low=-2, high=-1), 1", "t(2, 2, 2), 1"]

  - op: _categories(Tensor weights, Tensor uniforms) -> Tensor
    shape: (..., n), (..., k) -> (..., k)
    dtype: {uniforms: any, result: int64}
    kernel: random_kernels.categories(xp, weights, uniforms)

  - op: _earliest(Tensor weights, Tensor waits, int count) -> Tensor
    shape: (..., n), (..., n) -> (..., count)
    dtype: {waits: any, result: int64}
    kernel: random_kernels.earliest(xp, weights, waits, count)

  - op: >-
      Tensor.uniform_(Tensor input, float from_=0.0, float to=1.0, *, Generator? generator=None)
      -> Tensor
    doc: Fill the tensor with numbers drawn evenly from [from_, to).
    random: true
    check:
      from_ <= to: the range from {from_} to {to} is empty
    composite: refilled(input, _uniform(input.shape, from_, to, input.dtype, input.device, generator))
    samples: ["t(3, 4), -1.0, 2.0"]
    invalid: ["t(3), 2.0, 1.0"]

  - op: >-
      Tensor.normal_(Tensor input, float mean=0.0, float std=1.0, *, Generator? generator=None)
      -> Tensor
    doc: Fill the tensor with draws from a normal distribution.
    random: true
    check: *spread
    composite: refilled(input, _normal(input.shape, input.dtype, input.device, generator) * std + mean)
    samples: ["t(3, 4), 1.0, 2.0"]
    invalid: ["t(3), 0.0, -1.0"]

  - op: >-
      Tensor.log_normal_(Tensor input, float mean=1.0, float std=2.0, *, Generator? generator=None)
      -> Tensor
    doc: Fill the tensor with numbers whose logarithms are normal, with this mean and deviation.
    random: true
    check:
      <<: *floating
      std > 0: std must be positive, got {std}
    composite: |
      draws = _normal(input.shape, at_least_single(input.dtype), input.device, generator)
      return refilled(input, exp(draws * std + mean))
    samples: ["t(3, 4), 0.0, 0.5"]
    invalid: ["t(3), 0.0, 0.0"]

  - op: Tensor.exponential_(Tensor input, float lambd=1.0, *, Generator? generator=None) -> Tensor
    doc: Fill the tensor with draws from the exponential distribution with rate `lambd`.
    random: true
    check:
      <<: *floating
      lambd > 0: the rate must be positive, got {lambd}
    composite: refilled(input, _exponential(input.shape, input.dtype, input.device, generator) / lambd)
    samples: ["t(3, 4), 2.0"]
    invalid: ["t(3), 0.0"]

  - op: >-
      Tensor.cauchy_(Tensor input, float median=0.0, float sigma=1.0, *, Generator? generator=None)
      -> Tensor
    doc: Fill the tensor with draws from a Cauchy distribution.
    random: true
    check:
      <<: *floating
      sigma > 0: sigma must be positive, got {sigma}
    composite: |
      angles = _uniform(input.shape, -pi / 2, pi / 2, float64, input.device, generator)
      return refilled(input, tan(angles) * sigma + median)
    samples: ["t(3, 4), 1.0, 0.01"]
    invalid: ["t(3), 0.0, 0.0"]

  - op: Tensor.geometric_(Tensor input, float p, *, Generator? generator=None) -> Tensor
    doc: Fill the tensor with the numbers of trials up to a first success, of probability `p`.
    random: true
    dtype: {inputs: keep, refuse: bool}
    check:
      0 < p < 1: p must lie strictly between 0 and 1, got {p}
    composite: |
      waits = _exponential(input.shape, float64, input.device, generator)
      return refilled(input, floor(waits / -math.log1p(-p)) + 1)
    samples: ["t(3, 4), 0.3"]
    invalid: ["t(3), 1.0"]

  - op: Tensor.random_(Tensor input, int? to=None, *, Generator? generator=None) -> Tensor
    doc: Fill the tensor with whole numbers from 0 up to but without `to`, or as far as they fit.
    random: true
    composite: input.random_(0, to, generator=generator)
    samples: ["t(3, 4), 2"]

  - op: Tensor.random_.low(Tensor input, int from_, int? to, *, Generator? generator=None) -> Tensor
    doc: Fill the tensor with whole numbers from `from_` up to but without `to`.
    random: true
    composite: |
      high = random_kernels.whole_range(input.dtype)[1] if to is None else to
      return refilled(input, _integers(input.shape, from_, high, input.dtype, input.device, generator))
    samples: ["t(3, 4), 0, 2"]
    invalid: ["t(3), 2, 2"]

  - op: Tensor.bernoulli_(Tensor input, float p=0.5, *, Generator? generator=None) -> Tensor
    doc: Set each element to 1 with probability `p`, and else to 0.
    random: true
    composite: refilled(input, bernoulli(input, p, generator=generator))
    samples: ["t(3, 4), 0.3"]

  - op: Tensor.bernoulli_.each(Tensor input, Tensor p, *, Generator? generator=None) -> Tensor
    doc: Set each element to 1 with its own probability from `p`, and else to 0.
    random: true
    composite: refilled(input, bernoulli(p.expand(input.shape), generator=generator))
    samples: ["t(3, 4), t(4, low=0, high=1, dtype=float64)"]
