histc: non_differentiable
_even_edges: non_differentiable
