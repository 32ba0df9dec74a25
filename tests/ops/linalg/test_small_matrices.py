"""One small matrix goes to LAPACK by another way than a batch does, and must give the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad as og
from opgrad import linalg

CALLS = {
    "solve": lambda a: [linalg.solve(a, a.mT + 1)],
    "inv": lambda a: [linalg.inv(a)],
    "slogdet": linalg.slogdet,
    "cholesky": lambda a: [linalg.cholesky(a @ a.mT)],
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-12)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("size", [1, 2, 5, 31])
def test_a_matrix_agrees_with_its_batch(rng, name, dtype, tolerance, order, size):
    orthogonal = np.linalg.qr(rng.normal(size=(8, size, size)))[0]
    batch = (orthogonal * rng.choice([-2, -1, 1, 3], (8, 1, size))).astype(dtype)
    expected = CALLS[name](og.tensor(batch))
    for position, array in enumerate(batch):
        matrix = og.from_numpy(array.copy(order))
        for found, wanted in zip(CALLS[name](matrix), expected, strict=True):
            assert found.is_contiguous()
            assert_allclose(found.numpy(), wanted[position].numpy(), atol=tolerance, strict=True)
        assert (matrix.numpy() == array).all()


def test_a_singular_matrix():
    matrix = og.tensor([[1.0, 2.0], [2.0, 4.0]])
    assert [each.item() for each in linalg.slogdet(matrix)] == [0, -np.inf]
    assert linalg.inv_ex(matrix).inverse.isnan().all()
    for call in (linalg.inv, linalg.cholesky, lambda a: linalg.solve(a, a)):
        with pytest.raises(linalg.LinAlgError):
            call(matrix)


def test_a_matrix_that_is_not_finite():
    assert linalg.slogdet(og.tensor([[np.nan, 1.0], [0.0, 1.0]])).logabsdet.isnan()
    assert [each.item() for each in linalg.slogdet(og.tensor([[-np.inf]]))] == [-1, np.inf]
