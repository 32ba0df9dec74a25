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
