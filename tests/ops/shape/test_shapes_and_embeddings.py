"""Behaviour of views and embeddings that values and finite differences do not show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.nn import functional


def test_overlapping_windows_refuse_a_write():
    x = opgrad.zeros(5)
    with pytest.raises(RuntimeError, match="read-only"):
        x.unfold(0, 3, 1).add_(1)
    assert not x.any()


def test_a_write_through_separate_windows_reaches_the_base_and_its_gradient():
    x = opgrad.ones(5, requires_grad=True)
    y = x.clone()
    y.unfold(0, 2, 3).mul_(3)
    y.sum().backward()
    assert y.tolist() == x.grad.tolist() == [3, 3, 1, 3, 3]


def test_a_view_with_another_dtype_shares_memory():
    x = opgrad.zeros(2)
    x.view(opgrad.int32)[0] = 0x3F800000
    assert x.tolist() == [1, 0]


@pytest.mark.parametrize(
    "copy", [lambda x: x.repeat(1), lambda x: x.roll(0), lambda x: x.repeat_interleave(1)]
)
def test_a_copy_that_changes_nothing_has_its_own_memory(copy):
    x = opgrad.zeros(3)
    copy(x).add_(1)
    assert not x.any()


def test_broadcast_shapes():
    assert opgrad.broadcast_shapes((2, 1), 3, ()) == (2, 3)
    assert opgrad.broadcast_shapes((2, 3)) == (2, 3)
    with pytest.raises(RuntimeError, match="do not broadcast"):
        opgrad.broadcast_shapes((2,), (3,))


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


def test_one_window_may_have_any_step():
    assert opgrad.arange(3).unfold(0, 2, 2**62).tolist() == [[0, 1]]
