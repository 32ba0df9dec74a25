import numpy as np
import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad
from opgrad.testing import assert_close

from .matrices import along, normal, with_eigenvalues


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize(
    "vectors", [lambda x: linalg.eigh(x)[1], lambda x: linalg.eig(x)[1], lambda x: linalg.svd(x)[0]]
)
def test_vectors_of_values_repeated_up_to_rounding_have_no_finite_derivative(rng, vectors, mode):
    weights = normal(rng, 3, 3)
    slope = along(lambda x: (vectors(x) * weights).sum().real, with_eigenvalues(rng, 1, 2, 3), mode)
    assert not slope(with_eigenvalues(rng, 2, 2, 5)).isfinite()


def test_repeated_values_leave_the_gradient_of_their_sum():
    identity = opgrad.eye(3)
    for values in linalg.eigvalsh, linalg.svdvals, linalg.eigvals:
        assert_close(grad(lambda x, values=values: values(x).sum().real)(identity), identity)


def test_a_lone_eigenvector_keeps_its_gradient_beside_a_cluster():
    matrix = opgrad.tensor(np.diag([1, 1 + 4e-16, 3]))
    found = grad(lambda x: linalg.eigh(x)[1][:, 2].sum() ** 2)(matrix)
    np.testing.assert_allclose(found.numpy(), [[0, 0, 0.5], [0, 0, 0.5], [0.5, 0.5, 0]])


def test_a_defective_matrix_has_no_finite_eigenvalue_gradient():
    block = opgrad.tensor([[1.0, 1], [0, 1]])
    assert not grad(lambda x: (linalg.eigvals(x) ** 2).sum().real)(block).isfinite().all()


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize(
    "vectors",
    [
        lambda x: linalg.eigh(x @ x.mH)[1],
        lambda x: linalg.eig(x @ x.mT)[1],
        lambda x: linalg.svd(x)[0],
        lambda x: linalg.svd(x.mT)[2],
    ],
)
def test_a_loss_that_depends_on_the_phase_has_its_true_derivative(rng, vectors, mode):
    matrix, direction = normal(rng, 3, 2, complex=True), normal(rng, 3, 2, complex=True)

    def loss(x):
        return vectors(x).sum().imag

    expected = (loss(matrix + 1e-6 * direction) - loss(matrix - 1e-6 * direction)) / 2e-6
    assert_close(along(loss, direction, mode)(matrix), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize(
    "basis", [lambda x: linalg.svd(x)[0], lambda x: linalg.qr(x, "complete")[0]]
)
def test_only_the_determined_columns_of_a_full_basis_have_derivatives(rng, basis, mode):
    matrix, direction = normal(rng, 2, 4, 2)
    first = along(lambda x: basis(x)[:, :2].sum(), direction, "reverse")
    assert along(first, direction, mode)(matrix).isfinite()
    assert along(lambda x: basis(x)[:, 3].sum(), direction, mode)(matrix).isnan()
