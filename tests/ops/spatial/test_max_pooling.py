import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F


def test_the_first_of_tied_maxima_takes_the_gradient():
    x = opgrad.tensor([[[0.0, 1], [1, 1]]], requires_grad=True)
    values, indices = F.max_pool2d(x, 2, return_indices=True)
    values.sum().backward()
    assert indices.item() == 1
    assert x.grad.tolist() == [[[0, 1], [0, 0]]]


def test_padding_never_wins_a_maximum():
    values, indices = F.max_pool1d(opgrad.full((1, 2), -np.inf), 2, 2, 1, return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[-np.inf] * 2], [[0, 1]])
    with pytest.raises(RuntimeError, match="only padding"):
        F.max_pool1d(opgrad.ones(1, 1), 2, 1, 1, 2)


def test_unpooling_overlapping_windows_counts_a_maximum_once():
    x = opgrad.tensor([[0.0, 5, 0]], requires_grad=True)
    F.max_unpool1d(*F.max_pool1d(x, 2, 1, return_indices=True), 2, 1).sum().backward()
    assert x.grad.tolist() == [[0, 1, 0]]


def test_fractional_windows_are_random_and_span_the_input():
    x = opgrad.arange(100.0).reshape(10, 10).expand(50, 10, 10)
    pooled = F.fractional_max_pool2d(x, 2, 4)
    assert (pooled[:, 0, 0] == 11).all()
    assert (pooled[:, -1, -1] == 99).all()
    assert set(pooled[:, 1, 0].tolist()) == {31, 41}
