"""Derivatives of Bessel functions by their order, and of `betainc` by its parameters."""

import itertools
import math

import mpmath
import pytest

import opgrad
from opgrad import special

BESSEL = {"jv": mpmath.besselj, "yv": mpmath.bessely, "iv": mpmath.besseli, "kv": mpmath.besselk}


def derivative(f, point, orders):
    inputs = [opgrad.tensor(x, dtype=opgrad.float64, requires_grad=True) for x in point]
    found = f(*inputs)
    for each, order in zip(inputs, orders, strict=True):
        for _ in range(order):
            (found,) = opgrad.autograd.grad(found, each, create_graph=True)
    return found.item()


def exact(f, point, orders):
    with mpmath.workdps(20):
        return float(mpmath.diff(f, point, orders).real)


@pytest.mark.parametrize("name", BESSEL)
def test_bessel_functions_by_order_at_every_scale(name):
    for point in itertools.product([-7.4, -0.3, 0.01, 2.3, 30.2], [1e-6, 0.3, 5, 300]):
        size = abs(exact(BESSEL[name], point, (0, 0)))
        expected = pytest.approx(exact(BESSEL[name], point, (1, 0)), rel=1e-11, abs=1e-12 * size)
        assert derivative(getattr(special, name), point, (1, 0)) == expected


@pytest.mark.parametrize("name", BESSEL)
@pytest.mark.parametrize("orders", [(0, 3), (1, 1), (2, 1), (3, 0)])
def test_bessel_functions_at_higher_orders(name, orders):
    expected = pytest.approx(exact(BESSEL[name], (1.3, 1.7), orders), rel=1e-9)
    assert derivative(getattr(special, name), (1.3, 1.7), orders) == expected


def test_bessel_functions_at_whole_orders_and_at_the_ends():
    y0, k0 = float(mpmath.bessely(0, 2)), float(mpmath.besselk(0, 2))
    assert derivative(special.jv, (0, 2), (1, 0)) == pytest.approx(math.pi / 2 * y0, rel=1e-12)
    assert derivative(special.iv, (0, 2), (1, 0)) == pytest.approx(-k0, rel=1e-12)
    assert derivative(special.kv, (0, 2), (1, 0)) == 0
    for f in (special.jv, special.iv):
        assert [derivative(f, (v, 0), (0, 1)) for v in (0, 0.5, 1, 1.5)] == [0, math.inf, 0.5, 0]
        assert derivative(f, (0.5, 0), (1, 0)) == 0
        assert derivative(f, (2, -1), (0, 1)) == -derivative(f, (2, 1), (0, 1))
        assert math.isnan(derivative(f, (2, -1), (1, 0)))  # other orders are complex there
    assert derivative(special.yv, (2, 0), (0, 1)) == math.inf
    for orders in [(0, 0), (1, 0), (0, 1)]:
        assert derivative(special.kv, (1, math.inf), orders) == 0


def beta(a, b, x):
    return mpmath.betainc(a, b, 0, x, regularized=True)


def test_betainc_by_its_parameters_at_every_scale():
    for a, b, x in itertools.product([1e-6, 0.5, 3, 60], [1e-6, 2, 60], [2**-30, 0.25, 1 - 2**-10]):
        for orders in [(1, 0, 0), (0, 1, 0), (0, 0, 1)]:
            if beta(a, b, x) < 0.5:
                expected = exact(beta, (a, b, x), orders)
            else:
                expected = -exact(lambda a, b, x: beta(b, a, 1 - x), (a, b, x), orders)
            got = derivative(special.betainc, (a, b, x), orders)
            assert got == pytest.approx(expected, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("orders", [(2, 0, 0), (1, 1, 0), (1, 1, 1), (0, 1, 2), (0, 0, 4)])
def test_betainc_at_higher_orders(orders):
    for point in [(2.5, 1.5, 0.3), (0.7, 4, 0.8)]:
        expected = pytest.approx(exact(beta, point, orders), rel=1e-8)
        assert derivative(special.betainc, point, orders) == expected


def test_betainc_at_the_ends():
    for x in (0, 1):
        assert derivative(special.betainc, (0.5, 0.5, x), (1, 0, 0)) == 0
        assert derivative(special.betainc, (0.5, 0.5, x), (0, 0, 1)) == math.inf
        assert derivative(special.betainc, (2, 2, x), (0, 0, 2)) == pytest.approx(6 - 12 * x)
    assert derivative(special.betainc, (1, 3, 0), (0, 0, 1)) == pytest.approx(3)
    for point in [(-1, 2, 0.5), (1, 2, 1.5)]:
        assert math.isnan(derivative(special.betainc, point, (0, 0, 1)))
