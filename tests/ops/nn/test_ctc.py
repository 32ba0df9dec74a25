import math

import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, leaf

INF = math.inf


def test_ctc_ignores_padding_frames_and_impossible_paths():
    half = math.log(0.5)
    x = leaf([[half, half, -INF], [half, half, -INF], [math.nan] * 3])
    loss = F.ctc_loss(x, opgrad.tensor([1]), 2, 1)
    check_digits(loss, -math.log(0.75))
    check_digits(opgrad.autograd.grad(loss, x)[0], [[-1 / 3, -2 / 3, 0]] * 2 + [[0, 0, 0]])


@pytest.mark.parametrize(("zero_infinity", "expected"), [(False, INF), (True, 0)])
def test_ctc_of_a_target_that_no_path_spells(zero_infinity, expected):
    x = leaf(np.zeros((2, 2)))
    loss = F.ctc_loss(x, opgrad.tensor([1, 1]), 2, 2, zero_infinity=zero_infinity)
    check_digits(loss, expected)
    check_digits(opgrad.autograd.grad(loss, x)[0], np.zeros((2, 2)))
