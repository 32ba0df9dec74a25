"""The parts of a decomposition that have no derivative spoil only the losses that use them."""

import numpy as np
import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad, jvp
from opgrad.testing import assert_close

DOUBLE = np.diag([1.0, 3, 3, 5])
JORDAN = np.array([[1.0, 2, 1, 1], [0, 3, 1, 0], [0, 0, 3, 1], [0, 0, 0, 5]])
TALL = np.vstack([np.diag([5.0, 3, 3]), np.zeros((1, 3))])
LOW_RANK = np.vstack([np.diag([5.0, 3, 0, 0]), np.zeros((2, 4))])
DEPENDENT = np.array([[1.0, 2, 2, 1], [2, 1, 4, 0], [0, 1, 0, 3], [1, 0, 2, 1], [1, 1, 2, 1]])


def mixed(*parts):
    """A number that depends on every element, but not on the sign of a part."""
    flat = [each.flatten() for each in parts]
    return sum(((each * opgrad.arange(1, len(each) + 1)).sum() ** 2).real for each in flat)


def eigh_pair(x, j):
    values, vectors = linalg.eigh((x + x.mH) / 2)
    return mixed(values[j], vectors[:, j])


def eig_pair(x, j):
    values, vectors = linalg.eig(x)
    j = int(values.real.argsort()[j])
    return mixed(values[j], vectors[:, j])


def svd_triple(x, j, full=False):
    left, values, right = linalg.svd(x, full)
    return mixed(left[:, j], values[j], right[j])


def qr_part(x, count, mode="reduced"):
    basis, factor = linalg.qr(x, mode)
    return mixed(basis[:, :count], factor[:count])


def in_reverse(function, direction):
    return lambda x: (grad(function)(x).conj() * direction).sum().real


def in_forward(function, direction):
    return lambda x: jvp(function, (x,), (direction,))[1]


SMOOTH = {
    "eigh": (lambda x: eigh_pair(x, 0), DOUBLE),
    "eigvalsh": (lambda x: linalg.eigvalsh((x + x.mH) / 2)[3] ** 2, DOUBLE),
    "eig": (lambda x: eig_pair(x, 0), DOUBLE),
    "eig beside a Jordan block": (lambda x: eig_pair(x, 3), JORDAN),
    "svd": (lambda x: svd_triple(x, 0), TALL),
    "full svd": (lambda x: svd_triple(x, 0, True), TALL),
    "svd of low rank": (lambda x: svd_triple(x, 1, True), LOW_RANK),
    "wide svd of low rank": (lambda x: svd_triple(x, 1), LOW_RANK.T),
    "svdvals": (lambda x: linalg.svdvals(x)[0] ** 2, LOW_RANK),
    "qr": (lambda x: qr_part(x, 2), DEPENDENT),
    "complete qr": (lambda x: qr_part(x, 2, "complete"), DEPENDENT),
    "wide qr": (lambda x: qr_part(x, 2), DEPENDENT[:3]),
}
MISSING = {
    "eigh": (lambda x: eigh_pair(x, 1), DOUBLE),
    "eig": (lambda x: eig_pair(x, 1), DOUBLE),
    "defective eigenvalue": (lambda x: (linalg.eigvals(x)[1] ** 2).real, JORDAN),
    "svd": (lambda x: svd_triple(x, 1), TALL),
    "left vector of a zero": (lambda x: svd_triple(x, 2), LOW_RANK[:, :3]),
    "qr": (lambda x: qr_part(x, 3), DEPENDENT),
}
MODES = [in_reverse, in_forward]


def drawn(rng, matrix, dtype):
    parts = rng.normal(size=(2, *matrix.shape))
    return opgrad.tensor(parts[0] + 1j * parts[1] if dtype is complex else parts[0])


def differenced(function, x, direction):
    return (function(x + 1e-5 * direction) - function(x - 1e-5 * direction)) / 2e-5


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", SMOOTH)
def test_a_loss_of_the_smooth_part_has_its_derivatives(rng, name, dtype):
    loss, matrix = SMOOTH[name]
    x, first, second = (
        opgrad.tensor(matrix.astype(dtype)),
        *(drawn(rng, matrix, dtype) for _ in "ab"),
    )
    for inner in MODES:
        slope = inner(loss, first)
        assert_close(slope(x), differenced(loss, x, first), rtol=1e-5, atol=1e-6)
        expected = differenced(slope, x, second)
        for outer in MODES:
            assert_close(outer(slope, second)(x), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MISSING)
def test_a_derivative_that_does_not_exist_is_not_finite(rng, name):
    loss, matrix = MISSING[name]
    x, direction = opgrad.tensor(matrix), drawn(rng, matrix, float)
    for inner in MODES:
        slope = inner(loss, direction)
        assert not slope(x).isfinite()
        for outer in MODES:
            assert not outer(slope, direction)(x).isfinite()


@pytest.mark.parametrize("outer", MODES)
@pytest.mark.parametrize("values", [linalg.eigvalsh, linalg.eigvals, linalg.svdvals])
def test_repeated_values_are_not_taken_for_unused_where_the_loss_is_stationary(rng, values, outer):
    direction = drawn(rng, np.eye(3), float)
    slope = in_reverse(lambda x: ((values(x) - 1) ** 2).sum().real, direction)
    assert not outer(slope, direction)(opgrad.tensor(np.eye(3))).isfinite()


@pytest.mark.parametrize("mode", MODES)
def test_the_null_vector_of_a_tall_matrix_has_a_derivative(rng, mode):
    def loss(x):
        return mixed(linalg.svd(x).Vh[-1])

    x, direction = opgrad.tensor(DEPENDENT), drawn(rng, DEPENDENT, float)
    assert_close(mode(loss, direction)(x), differenced(loss, x, direction), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("decompose", [linalg.eigh, linalg.eig, linalg.svd, linalg.qr])
def test_the_input_may_be_overwritten_before_backward(rng, decompose):
    x = drawn(rng, np.eye(3), float).requires_grad_()
    matrix = x.clone()
    loss = mixed(*decompose(matrix))
    matrix.zero_()
    loss.backward()
    assert_close(x.grad, grad(lambda x: mixed(*decompose(x)))(x.detach()))


def test_a_simple_eigenvector_beside_an_exact_pair():
    def loss(a):
        return linalg.eigh(a).eigenvectors[:, 0].sum() ** 2

    matrix = opgrad.tensor(np.diag([1.0, 3, 3]))
    expected = opgrad.tensor(np.array([[0, -0.5, -0.5], [-0.5, 0, 0], [-0.5, 0, 0]]))
    assert_close(grad(loss)(matrix), expected)
    assert_close(opgrad.func.jacfwd(loss)(matrix), expected)
    assert_close(opgrad.func.vmap(grad(loss))(matrix.expand(2, 3, 3))[1], expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(0, 3), (2, 3, 0), (0, 3, 3)])
@pytest.mark.parametrize("decompose", [linalg.svd, linalg.qr])
def test_empty_matrices_have_derivatives(decompose, shape, mode):
    x = opgrad.zeros(shape)
    assert mode(lambda x: sum(each.sum() for each in decompose(x)), x)(x) == 0
