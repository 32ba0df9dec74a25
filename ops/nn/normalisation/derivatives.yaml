_blend: non_differentiable
