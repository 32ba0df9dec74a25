"""Kernels keep their digits on huge, tiny and very many elements, and at the ends of a domain."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

import opgrad
from opgrad.func import grad, jvp
from opgrad.nn import functional as F
from opgrad_runtime.arrays import fast

both_paths = pytest.mark.parametrize("path", [fast.forced, fast.disabled])


def value_and_gradient(function, array, dtype):
    x = opgrad.tensor(array).to(dtype).requires_grad_()
    result = function(x)
    weights = opgrad.tensor(np.random.default_rng(1).uniform(0.5, 1, result.shape)).to(dtype)
    return result.detach().numpy(), opgrad.autograd.grad(result, x, weights)[0].numpy()


def assert_as_in_float64(function, array, tolerance, dtype=opgrad.float32):
    array = opgrad.tensor(array).to(dtype).numpy()
    with fast.disabled():
        wanted = value_and_gradient(function, array, opgrad.float64)
    for found, exact in zip(value_and_gradient(function, array, dtype), wanted, strict=True):
        assert abs(found - exact).max() <= tolerance * abs(exact).max()


@pytest.mark.parametrize("unit", [1e2, 1e8, 1e100])
def test_matrix_exp_does_not_depend_on_the_units_of_the_state(rng, unit):
    plain, change = np.array([[0, 1], [-1, -0.2]]), rng.normal(size=(2, 2))
    scales = np.array([[1, 1 / unit], [unit, 1]])
    value, slope = scipy.linalg.expm_frechet(plain, change)
    x = opgrad.tensor(np.stack([plain * scales, plain]))
    found = jvp(opgrad.matrix_exp, (x,), (opgrad.tensor(np.stack([change * scales, change])),))
    np.testing.assert_allclose(found[0].numpy(), [value * scales, value], rtol=1e-11)
    np.testing.assert_allclose(found[1].numpy(), [slope * scales, slope], rtol=1e-9)
    pulled = grad(lambda x: (x.matrix_exp() * opgrad.tensor(change / scales)).sum())(x[0])
    expected = scipy.linalg.expm_frechet(plain.T, change)[1] / scales
    np.testing.assert_allclose(pulled.numpy(), expected, rtol=1e-9)


LENGTHS = {
    "std": lambda x: x.std(0),
    "cdist": lambda x: opgrad.cdist(x[:2], x[2:]),
    "pdist": F.pdist,
}
RATIOS = {
    "layer_norm": lambda x: F.layer_norm(x, (4,)),
    "rms_norm": lambda x: F.rms_norm(x, (4,), eps=1e-6),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "renorm": lambda x: x.renorm(2, 0, 1),
    "cosine_embedding_loss": lambda x: F.cosine_embedding_loss(x[:2], x[2:], opgrad.ones(2)),
}


@pytest.mark.parametrize("scale", [1e-25, 1e25])
@pytest.mark.parametrize("name", LENGTHS)
def test_lengths_whose_squares_do_not_fit(rng, name, scale):
    assert_as_in_float64(LENGTHS[name], rng.normal(size=(4, 4)) * scale, 1e-5)


@both_paths
@pytest.mark.parametrize("name", RATIOS)
def test_ratios_of_elements_whose_squares_overflow(rng, name, path):
    with path():
        assert_as_in_float64(RATIOS[name], rng.normal(size=(4, 4)) * 1e25, 1e-4)


@both_paths
@pytest.mark.parametrize(
    "normalise",
    [
        lambda x: F.layer_norm(x, x.shape[1:]),
        lambda x: F.layer_norm(x.T.contiguous().T, x.shape[1:]),
        lambda x: F.group_norm(x[None], 1),
        lambda x: F.instance_norm(x[None]),
    ],
)
def test_a_long_row_with_a_large_mean(rng, normalise, path):
    with path():
        assert_as_in_float64(normalise, rng.normal(size=(2, 500_000)) + 1e6, 1e-4)


SUMS = {
    "index_add": lambda x, i: x[:3].index_add(0, i, x),
    "index_add of rows": lambda x, i: x[:24].view(3, 8).index_add(0, i, x[:, None].expand(-1, 8)),
    "scatter_add": lambda x, i: x[:3].scatter_add(0, i, x),
    "index_put": lambda x, i: x[:6].view(2, 3).T.index_put((i,), x[0], accumulate=True),
    "indexing": lambda x, i: x[:3][i],
    "embedding": lambda x, i: F.embedding(i, x[:6].view(3, 2)),
    "embedding_bag": lambda x, i: F.embedding_bag(i[None], x[:6].view(3, 2)),
    "bincount": lambda x, i: opgrad.bincount(i, x),
}
FLOAT32_SUMS = {
    "norm": lambda x, _: x.view(-1, 2).norm(3, dim=0),
    "cdist": lambda x, _: opgrad.cdist(x[None], -x[None], 1),
    "sparse.mm": lambda x, i: opgrad.sparse.mm(
        opgrad.sparse_coo_tensor(opgrad.stack([i, opgrad.arange(len(i))]), x), x[:, None]
    ),
}


@both_paths
@pytest.mark.parametrize("name", SUMS | FLOAT32_SUMS)
def test_many_terms_do_not_drift(name, path):
    index = opgrad.ones(100_000, dtype=opgrad.int64)
    with path():
        add = (SUMS | FLOAT32_SUMS)[name]
        assert_as_in_float64(lambda x: add(x, index), np.full(len(index), 0.1), 2e-5)


@pytest.mark.parametrize("name", SUMS)
def test_float16_terms_do_not_stall(name):
    index = opgrad.ones(5000, dtype=opgrad.int64)
    assert_as_in_float64(lambda x: SUMS[name](x, index), np.full(5000, 0.1), 2e-3, opgrad.float16)


@pytest.mark.parametrize(
    ("a", "slopes"),
    [
        (1, [1, -1, 1]),
        (2, [0, 1, -2]),
        (0.5, [math.inf, -math.inf]),
        (1.5, [0, math.inf]),
        (3.5, [0, 0, 0]),
    ],
)
def test_incomplete_gamma_derivatives_at_the_origin(a, slopes):
    shape, origin = opgrad.tensor(float(a)), opgrad.tensor(0.0)
    for sign, function in (1, opgrad.igamma), (-1, opgrad.igammac):
        for expected in slopes:
            function = grad(function, 1)
            assert function(shape, origin).item() == sign * expected


def test_incomplete_gamma_is_flat_at_both_ends():
    for x in 0, math.inf:
        second = opgrad.func.hessian(lambda v: opgrad.igamma(v[0], v[1]))(opgrad.tensor([3.5, x]))
        assert second.tolist() == [[0, 0], [0, 0]]


def test_incomplete_gamma_slope_of_a_large_shape():
    slope = grad(opgrad.igamma, 1)(opgrad.tensor(1e6), opgrad.tensor(1.001e6))
    assert slope.item() == pytest.approx(scipy.stats.gamma.pdf(1.001e6, 1e6), rel=1e-6)


def test_clamp_is_flat_between_equal_bounds():
    slopes = grad(opgrad.clamp, (0, 1, 2))(*opgrad.full((3,), 1.5))
    assert [each.item() for each in slopes] == [0, 0, 1]
