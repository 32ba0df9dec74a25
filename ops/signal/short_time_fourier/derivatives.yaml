_join_frames:
  backward:
    frames: grad.unfold(-1, frames.shape[-1], hop)
  forward: linear

_covering:
  partials: {envelope: 1}
