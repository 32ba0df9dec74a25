imports: [opgrad_runtime.kernels.nn.softmax as softmaxes]

helpers:
  # Each of the key's or value's heads serves a run of neighbouring query heads.
  shared_heads(input, heads): |
    own = input.shape[-3]
    if own == heads:
        return input
    if not own or heads % own:
        raise RuntimeError(f"{heads} query heads cannot be shared out among {own} heads")
    repeated = input.unsqueeze(-3).expand(*input.shape[:-2], heads // own, *input.shape[-2:])
    return flatten(repeated, -4, -3)

  additive_mask(allowed, like): where(allowed, like.new_zeros(()), -inf)

ops:
  - op: _attention_weights(Tensor scores, Tensor? bias, float scale) -> Tensor
    doc: The softmax of each row of `scores * scale + bias`, or zeros if the row is all -inf.
    shape: (..., s), (..., s) -> (..., s)
    dtype: inexact
    kernel: softmaxes.attention_weights(xp, scores, bias, scale)

  - op: >-
      nn.functional.scaled_dot_product_attention(Tensor query, Tensor key, Tensor value,
      Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None,
      bool enable_gqa=False) -> Tensor
    doc: >-
      The values averaged with the weights softmax(scale * query @ key.mT), where `scale` defaults
      to 1 / sqrt(query.shape[-1]). A bool mask says which keys a query may see, and a floating one
      is added to the scores. `is_causal` hides later keys. A query that sees no key gives zeros.
      With `enable_gqa`, groups of query heads (dimension -3) share a key and value head.
    dtype: {inputs: inexact, attn_mask: any}
    widen: true
    check:
      builtins.min(query.ndim, key.ndim, value.ndim) >= 2 + enable_gqa: >-
        query, key and value need at least {2 + enable_gqa} dimensions, got {query.ndim},
        {key.ndim} and {value.ndim}
      query.shape[-1] == key.shape[-1]: >-
        the queries have {query.shape[-1]} features, but the keys {key.shape[-1]}
      key.shape[-2] == value.shape[-2]: there are {key.shape[-2]} keys for {value.shape[-2]} values
      attn_mask is None or attn_mask.dtype in (bool_, float32, query.dtype): >-
        the mask must be bool, float32 or {query.dtype}, got {attn_mask.dtype}
      0 <= dropout_p <= 1: dropout_p must be between 0 and 1, got {dropout_p}
    composite: |
      if enable_gqa:
          key, value = shared_heads(key, query.shape[-3]), shared_heads(value, query.shape[-3])
      scores = query @ key.mT
      (queries, keys), bias = scores.shape[-2:], None
      if attn_mask is not None:
          shapes.expanded(attn_mask.shape, tuple(scores.shape))
          is_bool = attn_mask.dtype is bool_
          bias = additive_mask(attn_mask, scores) if is_bool else attn_mask.to(scores.dtype)
          if bias.shape[-1:] != (keys,):
              bias = bias.expand(*bias.shape[:-1], keys)
      if is_causal:
          earlier = arange(keys, device=key.device) <= arange(queries, device=key.device)[:, None]
          bias = additive_mask(earlier, scores) if bias is None else where(earlier, bias, -inf)
      if scale is None:
          scale = builtins.max(query.shape[-1], 1) ** -0.5
      weights = _attention_weights(scores, bias, scale)
      return (nn.functional.dropout(weights, dropout_p) if dropout_p else weights) @ value
    samples:
      - t(2, 3, 4), t(2, 5, 4), t(2, 5, 2)
      - t(2, 3, 4), t(5, 4), t(5, 2), t(3, 5), scale=0.3
      - t(2, 3, 4), t(2, 2, 4), t(2, 2, 3), mask(2, 1, 2)
      - t(3, 2), t(2, 2), t(2, 3), tensor([[True], [False], [True]])
      - t(2, 3, 2), t(2, 4, 2), t(2, 4, 2), is_causal=True
      - t(4, 2, 2), t(2, 3, 2), t(1, 3, 2), enable_gqa=True
    invalid:
      - t(3, 4), t(5, 3), t(5, 2)
      - t(3, 4), t(5, 4), t(4, 2)
      - t(3, 4), t(5, 4), t(5, 2), mask(2, 3, 5)
      - t(3, 2, 2), t(2, 3, 2), t(2, 3, 2), enable_gqa=True
    reference: |
      if enable_gqa:
          key, value = (np.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
      weights = np.exp(query @ key.swapaxes(-1, -2) * (scale or query.shape[-1] ** -0.5))
      if attn_mask is not None:
          weights = weights * (attn_mask if attn_mask.dtype == bool else np.exp(attn_mask))
      weights = np.tril(weights) if is_causal else weights
      total = weights.sum(-1, keepdims=True)
      return weights / np.where(total == 0, 1, total) @ value
