_spaced: non_differentiable
