import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgrad

from ...closed_forms import check, const, leaf


def test_sort_of_a_zero_dim_tensor_is_the_identity():
    """A 0-d tensor accepts dim 0 or -1, and both the result and the gradient stay 0-d."""
    for dim in (0, -1):
        x = leaf(-4.5)
        values, indices = opgrad.sort(x, dim=dim)
        (values * 3).backward()
        check(values, -4.5)
        check(indices, 0)
        check(x.grad, 3.0)


@pytest.mark.parametrize("distinct", [5, 10**12])
@pytest.mark.parametrize("descending", [False, True])
def test_a_long_sort_is_stable(rng, distinct, descending):
    data = rng.integers(0, distinct, (2, 1500)).astype(float)
    expected = np.argsort(-data if descending else data, kind="stable")
    assert_array_equal(const(data).argsort(descending=descending).numpy(), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("shape", "dim"), [((5000,), 0), ((300, 400), 0), ((6, 70, 200), -1)])
def test_long_orders_with_ties_zeros_and_nans(rng, shape, dim, dtype, three_threads):
    tiny = np.finfo(dtype).smallest_subnormal
    values = [-np.inf, -2.5, -tiny, -0.0, 0.0, tiny, 1.0, np.inf, np.nan, -np.nan]
    picks = rng.integers(0, len(values), shape)
    ranks = np.array([0, 1, 2, 3, 3, 4, 5, 6, 7, 7])[picks]
    data = np.array(values, dtype)[picks]
    x = opgrad.tensor(data)
    for descending in False, True:
        order = np.argsort(-ranks if descending else ranks, dim, kind="stable")
        assert_array_equal(x.argsort(dim=dim, descending=descending).numpy(), order)
        top, at = x.topk(50, dim, descending)
        assert_array_equal(top.numpy(), np.take_along_axis(data, order.take(range(50), dim), dim))
        assert_array_equal(x.gather(dim, at).numpy(), top.numpy())
    assert_array_equal(x.kthvalue(60, dim).values.numpy(), np.sort(data, dim).take(59, dim))
