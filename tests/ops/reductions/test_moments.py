from numpy.testing import assert_allclose

import opgrad


def test_variance_keeps_its_digits_far_from_zero():
    x = opgrad.tensor([0.0, 1.0, 3.0] * 1000) + 4e6
    assert_allclose(x.var(correction=0).item(), 14 / 9, rtol=1e-4)
