import math

import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check, check_digits, const, leaf

INF = math.inf


def test_log_softmax_backward_with_strided_input_and_upstream():
    """Memory layout of the input and of the incoming gradient does not change the result."""
    data = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])
    wide = np.arange(12.0).reshape(2, 6) ** 2
    x = leaf(data)
    F.log_softmax(x.t(), dim=1).backward(const(wide)[:, 1::2])
    upstream = wide[:, 1::2]
    p = np.exp(data.T) / np.exp(data.T).sum(axis=1, keepdims=True)
    check(x.grad, (upstream - p * upstream.sum(axis=1, keepdims=True)).T)


def test_log_softmax_keeps_what_softmax_underflows():
    x = leaf([1e4, 0.0, -INF])
    check_digits(x.softmax(0), [1, 0, 0])
    check_digits(x.log_softmax(0), [0, -1e4, -INF])
    check_digits(opgrad.autograd.grad(x.log_softmax(0)[1], x)[0], [-1, 1, 0])


def test_softmax_without_a_dimension_warns_and_guesses():
    with pytest.warns(UserWarning, match="dim"):
        check_digits(F.softmax(leaf([[0.0, 0.0]])), [[0.5, 0.5]])


def test_half_precision_softmax_sums_past_the_largest_half():
    total = opgrad.zeros(100_000, dtype=opgrad.float16).log_softmax(0)[0].item()
    assert total == pytest.approx(-math.log(1e5), rel=1e-3)
