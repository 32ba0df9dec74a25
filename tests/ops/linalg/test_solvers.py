import math

import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad
from opgrad.testing import assert_close

from .matrices import along, normal, with_eigenvalues


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (linalg.inv, "singular"),
        (linalg.lu_factor, "singular"),
        (lambda x: linalg.solve(x, x), "singular"),
        (linalg.cholesky, "positive definite"),
        (lambda x: linalg.cholesky(x * math.nan), "positive definite"),
        (lambda x: linalg.svd(x * math.inf), "infinities"),
    ],
)
def test_a_matrix_that_will_not_do_raises_with_the_cause(call, cause):
    assert issubclass(linalg.LinAlgError, RuntimeError)
    with pytest.raises(linalg.LinAlgError, match=rf"^linalg\.\w+: .*{cause}"):
        call(opgrad.ones(2, 2))


def test_pinv_is_differentiated_at_constant_rank(rng):
    left, right, direction = normal(rng, 4, 2), normal(rng, 2, 3), normal(rng, 4, 2)
    for mode in "reverse", "forward":
        found = along(lambda x: linalg.pinv(x @ right, 1e-10).sum(), direction, mode)(left)
        expected = along(lambda x: (linalg.pinv(right) @ linalg.pinv(x)).sum(), direction, mode)(
            left
        )
        assert_close(found, expected)


def test_pinv_has_no_finite_derivative_once_it_cuts_more_than_noise(rng):
    found = grad(lambda x: linalg.pinv(x, rtol=0.5).sum())(with_eigenvalues(rng, 1, 3))
    assert found.isnan().all()


def test_the_ex_forms_report_a_singular_matrix_and_spare_the_others():
    matrices = opgrad.tensor([[[1.0, 2.0], [2.0, 4.0]], [[2.0, 0.0], [0.0, 4.0]]])
    inverse, info = linalg.inv_ex(matrices)
    solution, same_info = linalg.solve_ex(matrices, opgrad.ones(2))
    assert info.tolist() == same_info.tolist() == [2, 0]
    assert inverse[0].isnan().all()
    assert solution[0].isnan().all()
    assert inverse[1].diagonal().tolist() == solution[1].tolist() == [0.5, 0.25]
