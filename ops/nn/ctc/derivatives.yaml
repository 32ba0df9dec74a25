# For each frame and state, the three states of the frame before from which it is reached.
predecessors(table): stack([constant_pad_nd(table, (move, -move, 1, -1)) for move in range(3)], -2)

# The part of each state's probability that came by each of the three moves.
shares_of_moves(table, skip, never): |
  last = with_start(table, never)[..., :-1, :]
  ways = [last[..., 2:], last[..., 1:-1], last[..., :-2] + skip[..., None, :]]
  return softmax(stack(ways, -2), -2)

_alignment_totals:
  backward:
    emissions: _alignment_flow(shares_of_moves(result, skip, never), grad, True)
    skip: non_differentiable
  forward: _alignment_flow(shares_of_moves(result, skip, never), emissions_t, False)

_alignment_flow:
  backward:
    let: adjoint = _alignment_flow(shares, grad, not reverse)
    shares: >-
      predecessors(adjoint) * result[..., None, :] if reverse else
      adjoint[..., None, :] * predecessors(result)
    terms: adjoint
  forward:
    let: |
      moved = shares_t * (result[..., None, :] if reverse else predecessors(result))
      parts = [constant_pad_nd(moved[..., k, :], (-k, k, -1, 1)) for k in range(3)]
      pushed = parts[0] + parts[1] + parts[2] if reverse else sum(moved, -2)
    result: _alignment_flow(shares, terms_t + pushed, reverse)
