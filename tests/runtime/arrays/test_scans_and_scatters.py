"""Loops along a dimension agree with their twins, also at ties, zeros, infinities and NaN."""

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


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_joining_on_threads(dim, rng, forced):
    first, second = rng.random((2, 17, 17, 17))
    found = opgrad.cat([opgrad.tensor(first), opgrad.tensor(second).mT], dim)
    np.testing.assert_array_equal(found.numpy(), np.concatenate([first, second.mT], dim))


@pytest.mark.parametrize("offset", [-(2**62), -3, 0, 2, 2**62])
@pytest.mark.parametrize("shape", [(4, 7), (7, 4)])
def test_triangle_indices(shape, offset, forced):
    gaps = np.arange(shape[1]) - np.arange(shape[0])[:, None]
    assert opgrad.tril_indices(*shape, offset).T.tolist() == np.argwhere(gaps <= offset).tolist()
    assert opgrad.triu_indices(*shape, offset).T.tolist() == np.argwhere(gaps >= offset).tolist()
    assert forced["triangles.indices"] == 2


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [1, 2, 7, 64])
def test_searching(side, length, rng, forced):
    choices = [*range(9), np.nan, np.inf, -np.inf]
    rows, values = np.sort(rng.choice(choices, (2, length))), rng.choice(choices, (2, 600))
    found = opgrad.searchsorted(opgrad.tensor(rows), opgrad.tensor(values), side=side)
    assert found.tolist() == [
        row.searchsorted(v, side).tolist() for row, v in zip(rows, values, strict=True)
    ]
    found = opgrad.searchsorted(opgrad.tensor(rows[0]), opgrad.tensor(values), side=side)
    assert found.tolist() == rows[0].searchsorted(values, side).tolist()
    assert forced["searching.search"] == 2


def test_a_vector_crossed_with_itself_is_exactly_zero(rng, forced):
    vectors = opgrad.tensor(rng.normal(size=(50, 3)))
    assert not opgrad.linalg.cross(vectors, vectors).any()
    assert forced["contractions_cross.cross"]


def test_clone_and_flip_keep_the_order_of_the_axes_in_memory(rng, forced):
    array = rng.random((3, 4, 5)).transpose(1, 2, 0)
    x = opgrad.from_numpy(array)
    for found, expected in [(x.clone(), array), (x.flip(0, 2), array[::-1, :, ::-1])]:
        np.testing.assert_array_equal(found.numpy(), expected)
        assert found.stride() == x.stride()
