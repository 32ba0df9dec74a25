"""`solve_banded`, against SciPy's."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import opgrad


@pytest.mark.parametrize("counts", [(1, 1), (3, 0), (2, 4)])
def test_a_long_system_with_rows_to_swap_and_unused_corners(counts):
    lower, upper = counts
    random = np.random.default_rng(0)
    bands, b = random.normal(size=(lower + upper + 1, 2000)), random.normal(size=2000)
    bands[upper] += 8
    bands[upper, 0] = 0 if upper else 1
    bands *= np.logspace(-30, 30, 2000)
    expected = scipy.linalg.solve_banded(counts, bands, b)
    rows = np.arange(2000) + np.arange(-upper, lower + 1)[:, None]
    unused = (rows < 0) | (rows >= 2000)
    ab = opgrad.tensor(np.where(unused, np.nan, bands), requires_grad=True)
    x = opgrad.linalg.solve_banded(counts, ab, opgrad.tensor(b))
    assert_allclose(x.detach(), expected, rtol=1e-9)
    x.sum().backward()
    assert ab.grad.isfinite().all() and not ab.grad.numpy()[unused].any()
    # Scaling a column divides that element of the solution.
    assert_allclose((ab.grad.numpy() * bands).sum(0)[:20], -expected[:20], rtol=1e-9)
