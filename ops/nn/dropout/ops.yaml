# Noise that is applied while training.
# No dropout saves its input, so the in-place forms are spelt out to do without a copy.
templates:
  - &dropout
    random: true
    variants: [inplace_argument]
    check: &probability
      0 <= p <= 1: {ValueError: "p must lie between 0 and 1, got {p}"}
      input.is_floating_point() or input.is_complex() or not (training and p):
        needs a floating tensor, got {input.dtype}

helpers:
  spared(input, size, p): _uniform(size, 0.0, 1.0, float32, input.device, None) >= p
  dropped(input, size, p): _keep_scaled(input, spared(input, size, p), 1 / (1 - p) if p < 1 else 0.0)
  # One draw for each of the first `count` dimensions' positions.
  draws_per_channel(input, count): (*input.shape[:count], *(1,) * (input.ndim - count))
  dropped_channels(input, count, p, training):
    dropped(input, draws_per_channel(input, count), p) if training and p else input

ops:
  - op: _keep_scaled(Tensor input, Tensor keep, float scale) -> Tensor
    family: pointwise
    dtype: {keep: bool}
    complex: true
    kernel: input * keep * scale

  - op: nn.functional.dropout(Tensor input, float p=0.5, bool training=True) -> Tensor
    doc: Zero each element with probability `p`, and scale the rest so that the mean is kept.
    module: Dropout
    <<: *dropout
    composite: &elements dropped(input, input.shape, p) if training and p else input
    in_place: *elements
    samples: ["t(3, 4)", "t(3, 4), p=1.0", "t(3), training=False"]
    invalid: ["t(3), p=1.5"]

  - op: dropout(Tensor input, float p, bool train) -> Tensor
    doc: The same as `nn.functional.dropout`.
    random: true
    variants: [in_place]
    composite: &plain nn.functional.dropout(input, p, train)
    in_place: *plain
    samples: ["t(3, 4), 0.5, True", "t(3), 0.5, False"]
    invalid: ["t(3), 1.5, True"]

  - op: nn.functional.dropout1d(Tensor input, float p=0.5, bool training=True) -> Tensor
    doc: Dropout of whole channels, for input of shape (batch, channels, length) or without a batch.
    module: Dropout1d
    <<: *dropout
    check:
      <<: *probability
      input.ndim in (2, 3): needs 2 or 3 dimensions, got shape {input.shape}
    composite: &channels_1d dropped_channels(input, input.ndim - 1, p, training)
    in_place: *channels_1d
    samples: ["t(2, 3, 4)", "t(3, 4), p=0.3"]
    invalid: ["t(3)"]

  - op: nn.functional.dropout2d(Tensor input, float p=0.5, bool training=True) -> Tensor
    doc: Dropout of whole channels. The first two dimensions are the batch and the channels.
    module: Dropout2d
    <<: *dropout
    check: &has_channels
      <<: *probability
      input.ndim >= 2: needs a batch and a channel dimension, got shape {input.shape}
    composite: &channels_2d dropped_channels(input, 2, p, training)
    in_place: *channels_2d
    samples: ["t(2, 3, 2, 2)"]
    invalid: ["t(3)"]

  - op: nn.functional.dropout3d(Tensor input, float p=0.5, bool training=True) -> Tensor
    doc: Dropout of whole channels. Only input with five dimensions has a batch.
    module: Dropout3d
    <<: *dropout
    composite: &channels_3d
      dropped_channels(input, 2 if input.ndim == 5 else builtins.min(input.ndim, 1), p, training)
    in_place: *channels_3d
    samples: ["t(2, 3, 1, 2, 2)", "t(3, 1, 2, 2)"]

  - op: _alpha_dropout(Tensor input, int[] size, float p) -> Tensor
    random: true
    composite: |
      floor = -1.7580993408473766  # the limit of selu far below zero
      scale = ((1 - p) * (1 + p * floor**2)) ** -0.5 if p < 1 else 0.0
      return (where(spared(input, size, p), input, floor) - p * floor) * scale

  - op: nn.functional.alpha_dropout(Tensor input, float p=0.5, bool training=False) -> Tensor
    doc: Dropout for `selu` networks, which keeps a mean of 0 and a variance of 1.
    module: AlphaDropout
    <<: *dropout
    composite: &alpha _alpha_dropout(input, input.shape, p) if training and p else input
    in_place: *alpha
    samples: ["t(3, 4), training=True", "t(3)"]

  - op: alpha_dropout(Tensor input, float p, bool train) -> Tensor
    doc: The same as `nn.functional.alpha_dropout`.
    random: true
    variants: [in_place]
    composite: &plain_alpha nn.functional.alpha_dropout(input, p, train)
    in_place: *plain_alpha
    samples: ["t(3, 4), 0.5, True", "t(3), 0.5, False"]

  - op: nn.functional.feature_alpha_dropout(Tensor input, float p=0.5, bool training=False) -> Tensor
    doc: "`alpha_dropout` of whole channels. The first two dimensions are the batch and the channels."
    module: FeatureAlphaDropout
    <<: *dropout
    check: *has_channels
    composite: &feature_alpha
      _alpha_dropout(input, draws_per_channel(input, 2), p) if training and p else input
    in_place: *feature_alpha
    samples: ["t(2, 3, 4), training=True"]

  - op: >-
      nn.functional.rrelu(Tensor input, float lower=0.125, float upper=0.3333333333333333,
      bool training=False) -> Tensor
    doc: "`leaky_relu` with slopes drawn evenly between the bounds while training, else their mean."
    module: RReLU(lower, upper, inplace)
    dtype: inexact
    random: true
    variants: [in_place, inplace_argument]
    aliases: [rrelu]
    check:
      lower <= upper: the range from {lower} to {upper} is empty
    composite: |
      if not training:
          return nn.functional.leaky_relu(input, (lower + upper) / 2)
      return _prelu(input, _uniform(input.shape, lower, upper, input.dtype, input.device, None))
    samples: ["t(3, 4)", "t(3, 4), training=True"]
    invalid: ["t(3), 0.5, 0.1"]

  - op: >-
      nn.functional.gumbel_softmax(Tensor logits, float tau=1.0, bool hard=False, float eps=1e-10,
      int dim=-1) -> Tensor
    doc: >-
      A draw from the categories along `dim`, softened by the temperature `tau`. With `hard` it is
      one-hot, and has the derivatives of the soft one. `eps` has no effect.
    dtype: inexact
    dims: [dim]
    random: true
    composite: |
      noise = -log(_exponential(logits.shape, logits.dtype, logits.device, None))
      soft = softmax((logits + noise) / tau, dim)
      if not hard:
          return soft
      return scatter(zeros_like(soft), dim, argmax(soft, dim, True), 1.0) + (soft - soft.detach())
    samples: ["t(3, 4), hard=const(False)", "t(3, 4), tau=0.5, dim=0"]
