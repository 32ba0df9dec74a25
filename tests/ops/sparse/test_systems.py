"""`sparse.spsolve` in every mode, on one factorisation."""

import numpy as np
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_allclose

import opgrad
from opgrad import func
from opgrad.autograd import gradcheck, gradgradcheck

INDICES = opgrad.tensor(
    [[2, 0, 1, 1, 0, 2, 1], [2, 0, 1, 0, 2, 1, 1]]
)  # unsorted, with a duplicate
VALUES = opgrad.tensor([4, 5, 2, -1, 0.5, -2, 1], dtype=opgrad.float64)
RIGHT = opgrad.tensor([1, -2, 0.3], dtype=opgrad.float64)


def solve(values, b, left=True):
    return opgrad.sparse.spsolve(opgrad.sparse_coo_tensor(INDICES, values, (3, 3)), b, left=left)


def solve_dense(values, b):
    matrix = values.new_zeros(3, 3).index_put(tuple(INDICES), values, accumulate=True)
    return opgrad.linalg.solve(matrix, b)


def twice(solve):
    """The matrix's gradient is then a sum."""
    return lambda values, b: solve(values, solve(values, b))


@pytest.mark.parametrize(
    ("mode", "count"),
    [
        (lambda f: func.grad(lambda *args: f(*args).square().sum()), 1),
        (func.jacrev, 1),
        (func.jacfwd, 1),
        (lambda f: func.jacrev(f, 1), 1),
        (func.hessian, 1),
        (lambda f: func.jacrev(func.jacrev(f)), 1),
        (lambda f: func.jacrev(twice(f)), 2),
        (lambda f: lambda v, b: func.vmap(f, (None, 0))(v, opgrad.stack([b, b * b])), 1),
        (
            lambda f: (
                lambda v, b: func.vmap(func.jacrev(f), (0, None))(opgrad.stack([v, v * v]), b)
            ),
            2,
        ),
    ],
)
def test_a_matrix_is_factorised_once(monkeypatch, mode, count):
    calls, splu = [], scipy.sparse.linalg.splu
    monkeypatch.setattr(scipy.sparse.linalg, "splu", lambda a: calls.append(1) or splu(a))
    assert_allclose(mode(solve)(VALUES, RIGHT), mode(solve_dense)(VALUES, RIGHT), atol=1e-14)
    assert len(calls) == count


@pytest.mark.parametrize("left", [True, False])
def test_complex_systems_have_second_derivatives(left):
    inputs = ((VALUES + 1j * VALUES.flip(0)).requires_grad_(), (RIGHT + 2j).requires_grad_(), left)
    assert gradcheck(solve, inputs, check_forward_ad=True) and gradgradcheck(solve, inputs)


def test_a_sparse_leaf_gets_a_gradient_with_its_pattern():
    a = opgrad.sparse_coo_tensor(INDICES, VALUES, (3, 3)).coalesce().requires_grad_()
    opgrad.sparse.spsolve(a, RIGHT).sum().backward()
    dense = a.detach().to_dense()
    expected = func.grad(lambda a: opgrad.linalg.solve(a, RIGHT).sum())(dense) * (dense != 0)
    assert a.grad.is_sparse
    assert_allclose(a.grad.to_dense(), expected)


def test_a_singular_matrix_raises_and_nan_spreads():
    with pytest.raises(opgrad.linalg.LinAlgError, match="singular"):
        solve(VALUES * 0, RIGHT)
    assert solve(VALUES * np.nan, RIGHT).isnan().all()
