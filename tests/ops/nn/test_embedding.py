import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.nn import functional


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"padding_idx": -1}, [2, 0, 0]), ({"scale_grad_by_freq": True}, [1, 0, 1])],
)
def test_embedding_options_change_only_the_gradient(options, expected):
    weight = opgrad.tensor([[1.0], [2.0], [3.0]], requires_grad=True)
    rows = functional.embedding(opgrad.tensor([0, 2, 0]), weight, **options)
    rows.sum().backward()
    assert rows.flatten().tolist() == [1, 3, 1]
    assert weight.grad.flatten().tolist() == expected


def test_max_norm_shortens_only_the_long_rows_that_are_read():
    weight = opgrad.tensor([[3.0, 4.0], [6.0, 8.0], [0.3, 0.4]], requires_grad=True)
    rows = functional.embedding(opgrad.tensor([0, 2, 0]), weight, max_norm=1)
    expected = np.array([[0.6, 0.8], [6, 8], [0.3, 0.4]])
    assert_allclose(weight.detach().numpy(), expected, rtol=1e-6)
    assert_allclose(rows.detach().numpy(), expected[[0, 2, 0]], rtol=1e-6)
