"""A first-order pass calls LAPACK on bare arrays. It must agree with the formulas on tensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad as og
from opgrad import linalg

DTYPES = {"float32": 2e-5, "float64": 1e-12, "complex128": 1e-12}


def draw(rng, dtype, *shape):
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape) if "complex" in dtype else values).astype(dtype)


def definite(rng, dtype, *shape):
    root = draw(rng, dtype, *shape, shape[-1])
    return root @ root.mT.conj() / max(shape[-1], 1) + np.eye(shape[-1], dtype=dtype)


def assert_routes_agree(rng, function, *arrays):
    leaves, dtype = [og.tensor(each, requires_grad=True) for each in arrays], arrays[0].dtype.name
    result = function(*leaves)
    weights = og.tensor(draw(rng, dtype, *result.shape))
    expected = og.autograd.grad(result, leaves, weights, create_graph=True)
    for found, wanted in zip(og.autograd.grad(result, leaves, weights), expected, strict=True):
        wanted = wanted.detach().numpy()
        scale = abs(wanted).max(initial=0)
        assert_allclose(found.numpy(), wanted, rtol=0, atol=DTYPES[dtype] * scale, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(0,), (1,), (5,), (150,), (2, 4), (0, 3), (40, 3)])
def test_cholesky(rng, dtype, shape):
    for upper in (False, True):
        matrix = definite(rng, dtype, *shape)
        assert_routes_agree(rng, lambda a, upper=upper: linalg.cholesky(a, upper=upper), matrix)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("matrices", "sides"),
    [
        ((4,), (4, 1)),
        ((70,), (70, 1)),
        ((4,), (3, 4, 2)),
        ((3, 4), (4, 1)),
        ((2, 1, 4), (3, 4, 2)),
        ((1, 2), (30, 2, 1)),
        ((30, 1, 2), (2, 2, 3)),
        ((3,), (3, 0)),
    ],
)
def test_solves_that_broadcast(rng, dtype, matrices, sides):
    arrays = definite(rng, dtype, *matrices), draw(rng, dtype, *sides)
    assert_routes_agree(rng, linalg.solve, *arrays)
    assert_routes_agree(rng, lambda a, b: linalg.solve_triangular(a, b, upper=True), *arrays)
    assert_routes_agree(rng, lambda a, b: og.cholesky_solve(b, a), *arrays)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_one_right_hand_side_is_a_column_of_many(rng, dtype, order, upper, unit):
    matrix = og.from_numpy(definite(rng, dtype, 6).copy(order))
    sides = og.tensor(draw(rng, dtype, 6, 3))
    before = sides.clone()
    one, many = (
        linalg.solve_triangular(matrix, each, upper=upper, unitriangular=unit)
        for each in (sides[:, 1:2], sides)
    )
    assert_allclose(one.numpy(), many[:, 1:2].numpy(), atol=DTYPES[dtype])
    assert og.equal(sides, before)


def test_a_gradient_above_the_diagonal_of_a_factor_is_ignored(rng):
    matrix = og.tensor(definite(rng, "float64", 5), requires_grad=True)
    weights = og.ones_like(matrix).tril()
    found, expected = (
        og.autograd.grad(linalg.cholesky(matrix), matrix, each)[0]
        for each in (og.where(weights == 0, np.nan, weights), weights)
    )
    assert og.equal(found, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(4,), (2, 3)])
@pytest.mark.parametrize("used", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("function", [linalg.slogdet, linalg.eigh, linalg.qr, linalg.svd])
def test_any_of_several_results(rng, dtype, shape, used, function):
    def sizes(matrix):
        results = function(matrix)
        return sum((results[each].abs() ** 3).sum() for each in used).to(matrix.dtype) + matrix

    assert_routes_agree(rng, sizes, definite(rng, dtype, *shape))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (2, 4, 3), (1, 1), (90, 70)])
@pytest.mark.parametrize("name", ["qr", "svd"])
def test_thin_factors_of_any_shape(rng, dtype, shape, name):
    def factors(matrix):
        found = linalg.qr(matrix) if name == "qr" else linalg.svd(matrix, False)
        return og.cat([each.flatten().to(matrix.dtype) for each in found])

    assert_routes_agree(rng, factors, draw(rng, dtype, *shape))


def test_one_repeated_value_in_a_batch_spoils_only_its_vectors():
    matrices = og.tensor([np.eye(2), np.diag([1.0, 2.0])], requires_grad=True)
    values, vectors = linalg.eigh(matrices)
    [found] = og.autograd.grad(values.sum() + vectors[:, 0, 1].sum(), matrices)
    assert found[0].isnan().any()
    assert_allclose(found[1].numpy(), [[1, 0.5], [0.5, 1]])
