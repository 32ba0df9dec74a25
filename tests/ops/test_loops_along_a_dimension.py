import numpy as np
import pytest

import opgrad
from opgrad_runtime.arrays import fast

CALLS = {
    "cumsum": lambda x, dim, index: x.cumsum(dim),
    "cumprod": lambda x, dim, index: x.cumprod(dim),
    "cummax": lambda x, dim, index: x.cummax(dim).values,
    "cummin": lambda x, dim, index: x.cummin(dim).values,
    "prod": lambda x, dim, index: x.prod(dim),
    "flip": lambda x, dim, index: x.flip(sorted({dim, 2})),
    "rot90": lambda x, dim, index: x.rot90(1, (dim, dim - 1)).flip(-1),
    "scatter": lambda x, dim, index: x.scatter(dim, index, 2 * x),
    "scatter_prod": lambda x, dim, index: x.scatter_reduce(dim, index, 2 * x, "prod"),
    "scatter_amin": lambda x, dim, index: x.scatter_reduce(dim, index, 2 * x, "amin"),
    "index_amax": lambda x, dim, index: x.index_reduce(
        dim, index.flatten()[: x.shape[dim]], 2 * x, "amax", include_self=False
    ),
    "index_copy": lambda x, dim, index: x.index_copy(dim, index.flatten()[: x.shape[dim]], 2 * x),
    "tril": lambda x, dim, index: x.tril(6 * dim - 4),
    "triu": lambda x, dim, index: x.mT.triu(6 * dim - 4),
    "cross": lambda x, dim, index: x.narrow(dim, 0, 3).cross(x.narrow(dim, 2, 3), dim),
    "spaced_clone": lambda x, dim, index: x.transpose(dim, 2).flatten()[1::3].clone(),
    "put": lambda x, dim, index: x.put(index - 2, 2 * x),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("special", [[], [np.nan, np.inf, -np.inf]], ids=["finite", "special"])
def test_loop_matches_twin(name, dim, special, rng, forced):
    shape = (5, 7, 9)
    values = rng.choice([-2, -1, -0.5, 0.5, 1, 2] * 3 + [0, *special], shape).astype(np.float32)
    index = opgrad.tensor(rng.integers(shape[dim], size=shape))

    def value_and_gradient():
        x = opgrad.tensor(values, requires_grad=True)
        result = CALLS[name](x, dim, index)
        result.backward(opgrad.arange(1.0, result.numel() + 1).reshape(result.shape))
        return result.detach().numpy(), x.grad.numpy()

    with fast.disabled():
        expected = value_and_gradient()
    found = value_and_gradient()
    assert forced
    for each, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, wanted, rtol=1e-6)
