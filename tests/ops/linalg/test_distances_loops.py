import math

import numpy as np
import pytest

import opgrad
from opgrad_runtime.arrays import fast

from ..twins import assert_twins_agree

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.usefixtures("three_threads")


@pytest.mark.parametrize("p", [0.5, 1.0, 2.0, 3.0, math.inf])
@pytest.mark.parametrize(
    ("left", "right"), [((2, 1, 7, 5), (3, 33, 5)), ((14, 3), (300, 3)), ((1, 2), (1, 2))]
)
def test_cdist(draw, left, right, p):
    x1, x2 = draw(*left).round(1), draw(*right).round(1)  # rounded, for ties and shared coordinates
    x2[..., 0, :] = x1.reshape(-1, left[-1])[0]
    assert_twins_agree(lambda a, b: opgrad.cdist(a, b, p), x1, x2, loops="distances_loops")


@pytest.mark.parametrize("p", [0.0, 1.0, 2.0, 3.0, math.inf])
def test_cdist_of_points_that_are_not_finite(draw, p):
    x1, x2 = draw(5, 3), draw(6, 3)
    x1[1, 1], x2[2, 0], x2[3] = np.nan, np.inf, x1[0]
    results = []
    for mode in (fast.forced, fast.disabled):
        with mode():
            results.append(opgrad.cdist(opgrad.tensor(x1), opgrad.tensor(x2), p).numpy())
    np.testing.assert_allclose(*results, rtol=1e-5)
