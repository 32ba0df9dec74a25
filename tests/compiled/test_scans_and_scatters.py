"""Loops along a dimension agree with their twins, also at ties, zeros, infinities and NaN."""

import numpy as np
import pytest

import opgrad
from opgrad_runtime import compiled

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

    with compiled.disabled():
        expected = value_and_gradient()
    found = value_and_gradient()
    assert forced
    for each, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, wanted, rtol=1e-6)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_joining_on_threads(dim, rng, forced):
    first, second = rng.random((2, 17, 17, 17))
    found = opgrad.cat([opgrad.tensor(first), opgrad.tensor(second).mT], dim)
    np.testing.assert_array_equal(found.numpy(), np.concatenate([first, second.mT], dim))
