import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad import func

from ...closed_forms import check, const, derivative, leaf

INF, NAN = np.inf, np.nan


def test_cumprod_is_twice_differentiable_at_a_zero_factor():
    """Running products are polynomials, so a zero factor is an ordinary point."""

    def f(t):  # (2 + t) + (2 + t) t + (2 + t) t (5 - t) = 2 + 13 t + 4 t^2 - t^3
        return opgrad.cumprod(opgrad.stack([2 + t, t, 5 - t]), dim=0).sum()

    t = leaf(0.0)
    f(t).backward()
    check(t.grad, 13.0)
    check(derivative(f)(const(0.0)), 13.0)
    check(derivative(derivative(f))(const(0.0)), 8.0)


def test_logcumsumexp_tangent_survives_a_much_larger_later_element():
    """The tangent of each prefix is a softmax-weighted mean over that prefix alone."""
    x = const([-500.0, -500.0 + np.log(3.0), 600.0])
    _, tangent = opgrad.func.jvp(
        lambda v: opgrad.logcumsumexp(v, dim=0), (x,), (const([2.0, 6.0, -1.0]),)
    )
    check(tangent, [2.0, 5.0, -1.0])


def slope(function, data):
    x = const(data).requires_grad_()
    function(x).sum().backward()
    return x.grad.numpy()


def test_logcumsumexp_tangent_of_a_prefix_ignores_later_elements():
    x = const([-500, -500 + np.log(3), 600])
    _, tangent = func.jvp(lambda v: v.logcumsumexp(0), (x,), (const([2, 6, -1]),))
    assert_allclose(tangent.numpy(), [2, 5, -1])


def test_cumsum_does_not_stall_in_single_precision():
    assert opgrad.tensor([2.0**24] + [1.0] * 8).cumsum(0)[-1].item() == 2**24 + 8


def test_scans_over_wide_rows(rng):
    data = rng.normal(size=(4, 300))
    assert_allclose(const(data).cumprod(0).numpy(), data.cumprod(0))
    assert_array_equal(slope(lambda x: x.cumsum(0), data)[:, 0], [4, 3, 2, 1])


def test_running_extremes_give_the_last_position_and_keep_nan():
    x = const([1, 3, 3, 0, NAN, 9])
    assert_array_equal(x.cummax(0).values.numpy(), [1, 3, 3, 3, NAN, NAN])
    assert x.cummax(0).indices.tolist() == [0, 1, 2, 2, 4, 4]
    assert x.cummin(0).indices.tolist() == [0, 0, 0, 3, 4, 4]
