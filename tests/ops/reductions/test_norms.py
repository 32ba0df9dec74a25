import math

import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad, vmap
from opgrad.testing import assert_close

from ...closed_forms import check, leaf


def test_norm_of_a_zero_row_has_zero_gradient():
    """The 2-norm takes its smallest subgradient, 0, at the origin; other rows are unaffected."""
    x = leaf([[0.0, 0.0], [5.0, -12.0]])
    opgrad.linalg.norm(x, dim=1).sum().backward()
    check(x.grad, [[0.0, 0.0], [5 / 13, -12 / 13]])


@pytest.mark.parametrize("order", [2, 1, 3, 1.5, 0.5, -1, math.inf])
def test_a_norm_is_flat_at_the_origin_to_second_order(order):
    slope = grad(lambda x: linalg.vector_norm(x, order))
    origin = opgrad.zeros(3)
    assert_close(slope(origin), origin)
    assert_close(grad(lambda x: slope(x).sum())(origin), origin)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_norm_survives_squares_out_of_range(scale):
    rows = opgrad.tensor([[3 * scale, 4 * scale], [0, 0], [3, 4]])
    assert_close(rows.norm(dim=1), opgrad.tensor([5 * scale, 0, 5]), atol=0, rtol=1e-6)
    assert_close(vmap(grad(opgrad.norm))(rows), opgrad.tensor([[0.6, 0.8], [0, 0], [0.6, 0.8]]))
