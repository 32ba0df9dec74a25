_spsolve:
  backward:
    let: pulled = _spsolve(indices, values, grad, not adjoint)
    values: >-
      -_sampled_product(indices, result, conj(pulled)) if adjoint
      else -_sampled_product(indices, pulled, conj(result))
    right: pulled
  forward:
    let: |
      change = right_t
      if values_t is not None:
          places, entries = (flip(indices, 0), conj(values_t)) if adjoint else (indices, values_t)
          product = _sparse_product(places, entries, result, right.shape[0])
          change = -product if right_t is None else right_t - product
    result: _spsolve(indices, values, change, adjoint)
