# A row that sees no key is zero whatever its scores, and so is its derivative.
_attention_weights:
  backward:
    scores: _softmax_backward(grad, result, -1, scale)
    bias: _softmax_backward(grad, result, -1, 1.0)
  forward:
    let: change = scores_t * scale if bias_t is None else scores_t * scale + bias_t
    result: _softmax_backward(change.expand(result.shape), result, -1, 1.0)
