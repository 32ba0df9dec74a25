import pytest
import scipy.linalg

import opgrad
from opgrad import linalg
from opgrad.testing import assert_close

from .matrices import normal


@pytest.mark.parametrize("count", [1, 40])
def test_short_and_long_batches_factor_and_solve_alike(rng, count):
    matrices, sides = normal(rng, count, 4, 4, complex=True), normal(rng, count, 4, 2, complex=True)
    packed, pivots = linalg.lu_factor(matrices)
    assert pivots.tolist() == [
        list(scipy.linalg.lu_factor(each)[1] + 1) for each in matrices.numpy()
    ]
    assert_close(matrices @ linalg.lu_solve(packed, pivots, sides), sides)


def test_lu_without_pivoting():
    matrix = opgrad.tensor([[1.0, 2], [3, 4]])
    _, lower, upper = linalg.lu(matrix, pivot=False)
    assert (lower.tolist(), upper.tolist()) == ([[1, 0], [3, 1]], [[1, 2], [0, -2]])
    with pytest.raises(linalg.LinAlgError, match="pivot is zero"):
        linalg.lu(matrix - 1, pivot=False)


def test_cholesky_ex_reports_each_failure_and_factors_the_rest(rng):
    half = normal(rng, 3, 5, complex=True)
    good = half @ half.mH
    bad = good.clone()
    bad[1, 1] = 0
    factor, info = linalg.cholesky_ex(opgrad.stack([good, bad, -good]))
    assert info.tolist() == [0, 2, 1]
    assert_close(factor[0], linalg.cholesky(good))
