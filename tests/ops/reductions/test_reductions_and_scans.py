"""Ties, zeros, tails and long inputs of reductions, scans and order statistics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad import func

INF, NAN = np.inf, np.nan


def doubles(data):
    return opgrad.tensor(data, dtype=opgrad.float64)


def slope(function, data):
    x = doubles(data).requires_grad_()
    function(x).sum().backward()
    return x.grad.numpy()


def derivative(function):
    return lambda t: func.jvp(function, (t,), (opgrad.ones_like(t),))[1]


@pytest.mark.parametrize(
    ("function", "data", "expected"),
    [
        (opgrad.max, [3, 1, 3], [0.5, 0, 0.5]),
        (lambda x: x.max(0).values, [3, 1, 3], [1, 0, 0]),
        (lambda x: x.cummax(0).values, [3, 1, 3], [2, 0, 1]),
        (opgrad.median, [2, 2, 5], [0.5, 0.5, 0]),
        (opgrad.nanmedian, [NAN, 2, 5], [0, 1, 0]),
        (opgrad.std, [2, 2, 2], [0, 0, 0]),
        (opgrad.prod, [2, 0, 5], [0, 10, 0]),
        (opgrad.prod, [0, 0, 5], [0, 0, 0]),
        (opgrad.prod, [1e-200, 1e-200], [1e-200, 1e-200]),
        (lambda x: x.logsumexp(0), [1e300, 1e300], [0.5, 0.5]),
        (lambda x: x.logcumsumexp(0), [1e300, 1e300], [1.5, 0.5]),
        (lambda x: x.logsumexp(1).logsumexp(0), [[-INF, -INF], [0, 0]], [[0, 0], [0.5, 0.5]]),
        (lambda x: x.logcumsumexp(0)[-1], [-INF, -INF, 0, 0], [0, 0, 0.5, 0.5]),
    ],
)
def test_gradient_at_ties_zeros_and_tails(function, data, expected):
    assert_allclose(slope(function, data), expected)


def scattered_product(x):
    return doubles([1.0]).scatter_reduce(0, opgrad.tensor([0, 0, 0]), x, "prod")[0]


@pytest.mark.parametrize("product", [opgrad.prod, lambda x: x.cumprod(0)[-1], scattered_product])
def test_products_have_every_order_at_several_zeros(product):
    def cube(t):
        return product(opgrad.stack([t, t, t]))

    assert derivative(derivative(derivative(cube)))(doubles(0.0)).item() == 6
    assert func.grad(func.grad(func.grad(cube)))(doubles(0.0)).item() == 6


def test_an_infinite_factor_leaves_other_scattered_products_alone():
    def products(x):
        return doubles([1, 1]).scatter_reduce(0, opgrad.tensor([0, 0, 1, 1]), x, "prod")

    assert_array_equal(slope(products, [2, INF, 3, 5]), [INF, 2, 5, 3])


def test_logcumsumexp_tangent_of_a_prefix_ignores_later_elements():
    x = doubles([-500, -500 + np.log(3), 600])
    _, tangent = func.jvp(lambda v: v.logcumsumexp(0), (x,), (doubles([2, 6, -1]),))
    assert_allclose(tangent.numpy(), [2, 5, -1])


def test_variance_keeps_its_digits_far_from_zero():
    x = opgrad.tensor([0.0, 1.0, 3.0] * 1000) + 4e6
    assert_allclose(x.var(correction=0).item(), 14 / 9, rtol=1e-4)


def test_cumsum_does_not_stall_in_single_precision():
    assert opgrad.tensor([2.0**24] + [1.0] * 8).cumsum(0)[-1].item() == 2**24 + 8


def test_scans_over_wide_rows(rng):
    data = rng.normal(size=(4, 300))
    assert_allclose(doubles(data).cumprod(0).numpy(), data.cumprod(0))
    assert_array_equal(slope(lambda x: x.cumsum(0), data)[:, 0], [4, 3, 2, 1])


def test_running_extremes_give_the_last_position_and_keep_nan():
    x = doubles([1, 3, 3, 0, NAN, 9])
    assert_array_equal(x.cummax(0).values.numpy(), [1, 3, 3, 3, NAN, NAN])
    assert x.cummax(0).indices.tolist() == [0, 1, 2, 2, 4, 4]
    assert x.cummin(0).indices.tolist() == [0, 0, 0, 3, 4, 4]


@pytest.mark.parametrize("distinct", [5, 10**12])
@pytest.mark.parametrize("descending", [False, True])
def test_a_long_sort_is_stable(rng, distinct, descending):
    data = rng.integers(0, distinct, (2, 1500)).astype(float)
    expected = np.argsort(-data if descending else data, kind="stable")
    assert_array_equal(doubles(data).argsort(descending=descending).numpy(), expected)


def test_nan_is_the_largest_in_order_statistics():
    x = doubles([2, NAN, 1, 7])
    assert x.argsort(descending=True).tolist() == [1, 3, 0, 2]
    assert x.topk(2).indices.tolist() == [1, 3]
    assert x.median(0).indices.item() == 1
    assert x.nanmedian(0).indices.item() == 0
    assert np.isnan(x.quantile(0.1).item())
    assert x.nanquantile(0.75).item() == 4.5


def test_mode_is_the_smallest_of_the_most_frequent_at_its_last_position():
    values, indices = opgrad.tensor([[5, 2, 5, 2, 9], [4, 4, 4, 1, 1]]).mode()
    assert (values.tolist(), indices.tolist()) == ([2, 4], [3, 2])


def test_histogramdd_matches_numpy(rng):
    points, weights = rng.normal(size=(200, 2)), rng.uniform(size=200)
    hist, edges = opgrad.histogramdd(doubles(points), [3, 4], weight=doubles(weights), density=True)
    expected, expected_edges = np.histogramdd(points, [3, 4], weights=weights, density=True)
    assert_allclose(hist.numpy(), expected)
    assert_allclose(edges[1].numpy(), expected_edges[1])


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
def test_histc_over_the_whole_range_of_a_dtype(dtype):
    values = opgrad.tensor([-1, -0.9, 0.1, 0.6, 1], dtype=dtype) * opgrad.finfo(dtype).max
    assert opgrad.histc(values, 4).tolist() == [2, 0, 1, 2]
