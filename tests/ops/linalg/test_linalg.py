import itertools
import math

import numpy as np
import pytest
import scipy.linalg

import opgrad
from opgrad import linalg
from opgrad.func import grad, jvp
from opgrad.testing import assert_close


def normal(rng, *shape, complex=False):
    values = rng.normal(size=shape)
    return opgrad.tensor(values + 1j * rng.normal(size=shape) if complex else values)


def with_eigenvalues(rng, *values):
    basis = np.linalg.qr(rng.normal(size=(len(values),) * 2)).Q
    return opgrad.tensor(basis * values @ basis.T)


def along(function, direction, mode):
    if mode == "forward":
        return lambda x: jvp(function, (x,), (direction,))[1]
    return lambda x: (grad(function)(x).conj() * direction).sum().real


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


def test_matrix_exp_scales_each_matrix_and_each_gradient_for_itself(rng):
    batch = normal(rng, 3, 4, 4) * opgrad.tensor([1e-8, 1, 30])[:, None, None]
    np.testing.assert_allclose(batch.matrix_exp().numpy(), scipy.linalg.expm(batch.numpy()), 1e-8)
    plain = grad(lambda x: x.matrix_exp().sum())(batch[1])
    assert_close(grad(lambda x: x.matrix_exp().sum() * 1e100)(batch[1]), plain * 1e100)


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


def test_the_ex_forms_report_a_singular_matrix_and_spare_the_others():
    matrices = opgrad.tensor([[[1.0, 2.0], [2.0, 4.0]], [[2.0, 0.0], [0.0, 4.0]]])
    inverse, info = linalg.inv_ex(matrices)
    solution, same_info = linalg.solve_ex(matrices, opgrad.ones(2))
    assert info.tolist() == same_info.tolist() == [2, 0]
    assert inverse[0].isnan().all()
    assert solution[0].isnan().all()
    assert inverse[1].diagonal().tolist() == solution[1].tolist() == [0.5, 0.25]
