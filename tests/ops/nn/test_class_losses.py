import math

import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, leaf

INF = math.inf


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_ignored_row_counts_for_nothing_even_if_it_is_nan(create_graph):
    x = leaf([[0.0, 0.0], [math.nan, 1.0]])
    loss = F.cross_entropy(x, opgrad.tensor([1, -100]))
    check_digits(loss, math.log(2))
    check_digits(opgrad.autograd.grad(loss, x, create_graph=create_graph)[0], [[0.5, -0.5], [0, 0]])


def test_with_every_target_ignored_the_mean_is_nan_and_the_gradient_zero():
    x = leaf([[1.0, 2.0]])
    loss = F.cross_entropy(x, opgrad.tensor([-100]))
    assert math.isnan(loss.item())
    check_digits(opgrad.autograd.grad(loss, x)[0], [[0, 0]])


def test_a_target_out_of_range_is_named():
    with pytest.raises(IndexError, match=r"`target` holds -2, .* a size of 3"):
        F.cross_entropy(opgrad.zeros(2, 3), opgrad.tensor([0, -2]))


def test_an_impossible_outcome_adds_nothing():
    logits, target = leaf([0.0, 0.0, -INF]), opgrad.tensor([1.0, 0.0, 0.0]).double()
    for loss in (
        F.cross_entropy(logits, target),
        F.kl_div(logits.log_softmax(0), target, reduction="sum"),
    ):
        check_digits(loss, math.log(2))
        check_digits(opgrad.autograd.grad(loss, logits)[0], [-0.5, 0.5, 0])
