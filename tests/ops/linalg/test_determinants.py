import itertools
import math

import numpy as np
import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad
from opgrad.testing import assert_close

from .matrices import along, normal


def leibniz(matrix):
    size = len(matrix)
    return sum(
        round(np.linalg.det(np.eye(size)[list(order)]))
        * math.prod(matrix[at] for at in enumerate(order))
        for order in itertools.permutations(range(size))
    )


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_det_has_derivatives_of_every_order_at_every_rank(rng, rank, mode):
    matrix = normal(rng, 3, rank, complex=True) @ normal(rng, rank, 3, complex=True)
    ours, expected = (lambda x: linalg.det(x).real), (lambda x: leibniz(x).real)
    for _ in range(3):
        direction = normal(rng, 3, 3, complex=True)
        ours, expected = along(ours, direction, mode), along(expected, direction, mode)
        assert_close(ours(matrix), expected(matrix))


def test_the_gradient_of_det_survives_a_determinant_that_underflows():
    found = grad(linalg.det)(opgrad.eye(2) * 1e-30)
    assert_close(found, opgrad.eye(2) * 1e-30, atol=0, rtol=1e-5)


def test_a_singular_matrix_spoils_only_its_own_gradient_of_slogdet():
    found = grad(lambda x: linalg.slogdet(x)[1].sum())(
        opgrad.stack([opgrad.eye(2), opgrad.ones(2, 2)])
    )
    assert_close(found[0], opgrad.eye(2))
    assert found[1].isnan().all()
