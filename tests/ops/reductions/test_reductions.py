import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad import func

from ...closed_forms import check, const, derivative, leaf

INF, NAN = np.inf, np.nan


def test_log_space_sum_gives_zero_gradient_to_impossible_terms():
    """Terms equal to -inf get gradient 0 when the total is finite, however the sum is grouped."""
    data = [-np.inf, -np.inf, np.log(3.0), 0.0]
    flat, grouped = leaf(data), leaf(data)
    opgrad.logsumexp(flat, dim=0).backward()
    check(flat.grad, [0.0, 0.0, 0.75, 0.25])
    opgrad.logaddexp(
        opgrad.logaddexp(grouped[0], grouped[1]), opgrad.logaddexp(grouped[2], grouped[3])
    ).backward()
    check(grouped.grad, [0.0, 0.0, 0.75, 0.25])


def slope(function, data):
    x = const(data).requires_grad_()
    function(x).sum().backward()
    return x.grad.numpy()


def scattered_product(x):
    return const([1.0]).scatter_reduce(0, opgrad.tensor([0, 0, 0]), x, "prod")[0]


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


@pytest.mark.parametrize("product", [opgrad.prod, lambda x: x.cumprod(0)[-1], scattered_product])
def test_products_have_every_order_at_several_zeros(product):
    def cube(t):
        return product(opgrad.stack([t, t, t]))

    assert derivative(derivative(derivative(cube)))(const(0.0)).item() == 6
    assert func.grad(func.grad(func.grad(cube)))(const(0.0)).item() == 6


def test_an_infinite_factor_leaves_other_scattered_products_alone():
    def products(x):
        return const([1, 1]).scatter_reduce(0, opgrad.tensor([0, 0, 1, 1]), x, "prod")

    assert_array_equal(slope(products, [2, INF, 3, 5]), [INF, 2, 5, 3])


@pytest.mark.parametrize("odd", [0.5, 1e9, -INF, INF, NAN])
@pytest.mark.parametrize("place", [0, 2])
def test_logsumexp_of_a_short_vector_is_that_of_a_row(odd, place):
    values = [1.0, -2.0, 3.0]
    values[place] = odd
    found = []
    for given in (values, [values]):
        x = opgrad.tensor(given, dtype=opgrad.float64, requires_grad=True)
        y = x.logsumexp(-1, keepdim=True)
        y.sum().backward()
        found.append([y.item(), *x.grad.flatten().tolist()])
    assert_allclose(*found, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_logsumexp_agrees_with_its_rows_one_by_one(dtype, rng):
    data = (30 * rng.normal(size=(70, 1000))).astype(dtype)
    data[0, ::2], data[1, 3], data[2, 3], data[3] = -INF, INF, NAN, data[3] + 1e4

    def results(array):
        x = opgrad.tensor(array, requires_grad=True)
        total = x.logsumexp(-1)
        return total.detach().numpy(), opgrad.autograd.grad(total.sum(), x)[0].numpy()

    for rows in (data, data[3:], np.vstack([data, np.full_like(data[0], -INF)])):
        by_row = zip(*map(results, rows), strict=True)
        for found, expected in zip(results(rows), by_row, strict=True):
            assert_allclose(found, expected, rtol=50 * np.finfo(dtype).eps, atol=1e-30)
