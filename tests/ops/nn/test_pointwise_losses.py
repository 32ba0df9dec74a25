import math

import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, leaf

INF = math.inf


def test_the_logistic_loss_is_accurate_in_both_tails():
    x, tiny = leaf([60.0, -60.0, -800.0, INF]), math.exp(-60)
    target = opgrad.tensor([1.0, 0.0, 1.0, 1.0]).double()
    losses = F.binary_cross_entropy_with_logits(x, target, reduction="none")
    (slope,) = opgrad.autograd.grad(losses.sum(), x, create_graph=True)
    check_digits(losses, [tiny, tiny, 800, 0])
    check_digits(slope, [-tiny, tiny, -1, 0])
    check_digits(opgrad.autograd.grad(slope.sum(), x)[0], [tiny, tiny, 0, 0])


def test_binary_cross_entropy_at_and_near_certainty():
    x = leaf([0.0, 0.0, 1e-20])
    losses = F.binary_cross_entropy(x, opgrad.tensor([0.0, 1.0, 1.0]).double(), reduction="none")
    check_digits(losses, [0, 100, 20 * math.log(10)])
    check_digits(opgrad.autograd.grad(losses.sum(), x)[0], [1, -1e12, -1e20])


def test_a_broadcast_target_warns():
    with pytest.warns(UserWarning, match=r"\(3, 1\).*\(3,\)"):
        F.mse_loss(opgrad.zeros(3, 1), opgrad.zeros(3))
