import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad

from ...closed_forms import check_digits, const

inf, nan = math.inf, math.nan


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 1_000_000])
def test_floating_point_edge_cases_follow_ieee_without_warnings(size):
    before = np.geterr()
    x = opgrad.tensor([0.0, -1.0, np.inf, -np.inf, np.nan, 200.0]).repeat(size)
    assert_allclose(x.log()[:5].numpy(), [-np.inf, np.nan, np.inf, np.nan, np.nan])
    assert_allclose(x.exp()[2:6].numpy(), [np.inf, 0.0, np.nan, np.inf])
    assert_allclose(x.sigmoid()[2:6].numpy(), [1.0, 0.0, np.nan, 1.0])
    assert_allclose((1 / x)[:3].numpy(), [np.inf, -1.0, 0.0])
    assert np.geterr() == before


def test_impossible_terms_of_a_log_space_sum_get_no_gradient():
    x = const([-inf, -inf, 0.0]).requires_grad_()
    opgrad.logaddexp(opgrad.logaddexp(x[0], x[1]), x[2]).backward()
    check_digits(x.grad, [0, 0, 1])
