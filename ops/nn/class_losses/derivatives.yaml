_pick_class:
  backward:
    input: _place_class(grad, target, input.shape[1], ignore_index)
  forward: linear

_place_class:
  backward:
    input: _pick_class(grad, target, ignore_index)
  forward: linear

_mean_nll:
  backward:
    let: share = -grad / sum(target != ignore_index, dtype=grad.dtype)
    input: _place_class(share.expand(target.shape), target, input.shape[1], ignore_index)
  forward: linear

# An ignored row has the derivative 0, even if its logits are not finite.
cross_entropy_slopes(input, target, ignore_index): |
  counts = (target != ignore_index)[:, None]
  chosen = target[:, None] == arange(input.shape[1], device=input.device)
  return where(counts, softmax(where(counts, input, 0), 1) - chosen.to(input.dtype), 0)

_cross_entropy:
  backward:
    input: _cross_entropy_backward(grad, input, target, ignore_index, average)
  forward:
    let: changes = sum(input_t * cross_entropy_slopes(input, target, ignore_index), 1)
    result: sum(changes) / clamp(sum(target != ignore_index), 1) if average else changes

_cross_entropy_backward: composite
