import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad

from ...closed_forms import const


def test_histogramdd_matches_numpy(rng):
    points, weights = rng.normal(size=(200, 2)), rng.uniform(size=200)
    hist, edges = opgrad.histogramdd(const(points), [3, 4], weight=const(weights), density=True)
    expected, expected_edges = np.histogramdd(points, [3, 4], weights=weights, density=True)
    assert_allclose(hist.numpy(), expected)
    assert_allclose(edges[1].numpy(), expected_edges[1])


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
def test_histc_over_the_whole_range_of_a_dtype(dtype):
    values = opgrad.tensor([-1, -0.9, 0.1, 0.6, 1], dtype=dtype) * opgrad.finfo(dtype).max
    assert opgrad.histc(values, 4).tolist() == [2, 0, 1, 2]
