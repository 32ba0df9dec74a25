imports: [opgrad_runtime.kernels.nn.softmax as softmaxes]

templates:
  - &along {family: along, dtype: inexact}
  - &samples
    samples: ["t(3, 4), 1", "t(3, 4), 0", "t(2, 3, 4), -2", "t(), 0", "t(2, 0), 1"]
    invalid: ["t(3), 1", "index(3, 4), 0"]
  - &functional_samples
    samples: ["t(3, 4), 1", "t(2, 3, 4), dim=0"]
    invalid: ["t(3), 1"]

ops:
  - op: softmax(Tensor input, int dim, ScalarType? dtype=None) -> Tensor
    doc: The exponentials of the elements, scaled to sum to 1 along `dim`.
    <<: [*along, *samples]
    variants: [method, out]
    aliases: [special.softmax]
    widen: true
    lowering: reductions.softmax
    kernel: softmaxes.softmax(xp, input, dim)
    reference: np.exp(input) / np.exp(input).sum(dim if input.ndim else None, keepdims=True)

  - op: log_softmax(Tensor input, int dim, ScalarType? dtype=None) -> Tensor
    doc: The logarithm of the softmax along `dim`, accurate also where the softmax underflows.
    <<: [*along, *samples]
    variants: [method, out]
    aliases: [special.log_softmax]
    widen: true
    lowering: reductions.log_softmax
    kernel: softmaxes.log_softmax(xp, input, dim)
    reference: input - np.log(np.exp(input).sum(dim if input.ndim else None, keepdims=True))

  - op: _softmax_backward(Tensor change, Tensor output, int dim, float scale) -> Tensor
    <<: *along
    lowering: reductions.softmax_backward
    kernel: softmaxes.softmax_backward(xp, change, output, dim, scale)
    on_arrays: kernel
    composite: |
      result = output * (change - sum(change * output, dim, True))
      return result if scale == 1 else result * scale

  - op: _log_softmax_backward(Tensor change, Tensor output, int dim) -> Tensor
    <<: *along
    lowering: reductions.log_softmax_backward
    kernel: softmaxes.log_softmax_backward(xp, change, output, dim)
    on_arrays: kernel
    composite: change - exp(output) * sum(change, dim, True)

  - op: >-
      nn.functional.softmax(Tensor input, int? dim=None, int _stacklevel=3,
      ScalarType? dtype=None) -> Tensor
    doc: The exponentials of the elements, scaled to sum to 1 along `dim`.
    module:
      Softmax(dim):
      Softmax2d(): dim=-3
    <<: *functional_samples
    composite: softmax(input, softmaxes.implicit_dim(input.ndim) if dim is None else dim, dtype)
    reference: scipy.special.softmax(input, dim)

  - op: >-
      nn.functional.log_softmax(Tensor input, int? dim=None, int _stacklevel=3,
      ScalarType? dtype=None) -> Tensor
    doc: The logarithm of the softmax along `dim`, accurate also where the softmax underflows.
    module: LogSoftmax(dim)
    <<: *functional_samples
    composite: log_softmax(input, softmaxes.implicit_dim(input.ndim) if dim is None else dim, dtype)
    reference: scipy.special.log_softmax(input, dim)

  - op: >-
      nn.functional.softmin(Tensor input, int? dim=None, int _stacklevel=3,
      ScalarType? dtype=None) -> Tensor
    doc: The softmax of the negated input, which favours the smallest elements.
    module: Softmin(dim)
    <<: *functional_samples
    composite: nn.functional.softmax(-(input if dtype is None else input.to(dtype)), dim)
    reference: scipy.special.softmax(-input, dim)
