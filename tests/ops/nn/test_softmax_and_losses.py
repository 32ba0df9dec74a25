"""Tails, masks and ignored targets in softmax, attention and the losses."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.nn.functional as F

INF = math.inf


def leaf(data):
    return opgrad.tensor(data, dtype=opgrad.float64, requires_grad=True)


def check(tensor, expected):
    assert_allclose(tensor.detach().numpy(), expected, rtol=1e-12, equal_nan=False)


def test_log_softmax_keeps_what_softmax_underflows():
    x = leaf([1e4, 0.0, -INF])
    check(x.softmax(0), [1, 0, 0])
    check(x.log_softmax(0), [0, -1e4, -INF])
    check(opgrad.autograd.grad(x.log_softmax(0)[1], x)[0], [-1, 1, 0])


def test_softmax_without_a_dimension_warns_and_guesses():
    with pytest.warns(UserWarning, match="dim"):
        check(F.softmax(leaf([[0.0, 0.0]])), [[0.5, 0.5]])


def test_half_precision_softmax_sums_past_the_largest_half():
    total = opgrad.zeros(100_000, dtype=opgrad.float16).log_softmax(0)[0].item()
    assert total == pytest.approx(-math.log(1e5), rel=1e-3)


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_ignored_row_counts_for_nothing_even_if_it_is_nan(create_graph):
    x = leaf([[0.0, 0.0], [math.nan, 1.0]])
    loss = F.cross_entropy(x, opgrad.tensor([1, -100]))
    check(loss, math.log(2))
    check(opgrad.autograd.grad(loss, x, create_graph=create_graph)[0], [[0.5, -0.5], [0, 0]])


def test_with_every_target_ignored_the_mean_is_nan_and_the_gradient_zero():
    x = leaf([[1.0, 2.0]])
    loss = F.cross_entropy(x, opgrad.tensor([-100]))
    assert math.isnan(loss.item())
    check(opgrad.autograd.grad(loss, x)[0], [[0, 0]])


def test_a_target_out_of_range_is_named():
    with pytest.raises(IndexError, match=r"`target` holds -2, .* a size of 3"):
        F.cross_entropy(opgrad.zeros(2, 3), opgrad.tensor([0, -2]))


def test_an_impossible_outcome_adds_nothing():
    logits, target = leaf([0.0, 0.0, -INF]), opgrad.tensor([1.0, 0.0, 0.0]).double()
    for loss in (
        F.cross_entropy(logits, target),
        F.kl_div(logits.log_softmax(0), target, reduction="sum"),
    ):
        check(loss, math.log(2))
        check(opgrad.autograd.grad(loss, logits)[0], [-0.5, 0.5, 0])


def test_the_logistic_loss_is_accurate_in_both_tails():
    x, tiny = leaf([60.0, -60.0, -800.0, INF]), math.exp(-60)
    target = opgrad.tensor([1.0, 0.0, 1.0, 1.0]).double()
    losses = F.binary_cross_entropy_with_logits(x, target, reduction="none")
    (slope,) = opgrad.autograd.grad(losses.sum(), x, create_graph=True)
    check(losses, [tiny, tiny, 800, 0])
    check(slope, [-tiny, tiny, -1, 0])
    check(opgrad.autograd.grad(slope.sum(), x)[0], [tiny, tiny, 0, 0])


def test_binary_cross_entropy_at_and_near_certainty():
    x = leaf([0.0, 0.0, 1e-20])
    losses = F.binary_cross_entropy(x, opgrad.tensor([0.0, 1.0, 1.0]).double(), reduction="none")
    check(losses, [0, 100, 20 * math.log(10)])
    check(opgrad.autograd.grad(losses.sum(), x)[0], [1, -1e12, -1e20])


def test_a_broadcast_target_warns():
    with pytest.warns(UserWarning, match=r"\(3, 1\).*\(3,\)"):
        F.mse_loss(opgrad.zeros(3, 1), opgrad.zeros(3))


def test_a_query_that_sees_no_key_gives_zeros_at_every_order(rng):
    inputs = [leaf(rng.normal(size=(2, 3))) for _ in "qkv"]
    out = F.scaled_dot_product_attention(*inputs, opgrad.tensor([[True, True], [False, False]]))
    check(out[1], [0, 0, 0])
    grads = opgrad.autograd.grad((out * out).sum(), inputs, create_graph=True)
    seconds = opgrad.autograd.grad(sum((each * each).sum() for each in grads), inputs)
    check(grads[0][1], [0, 0, 0])
    assert all(each.isfinite().all() for each in seconds)


def test_attention_drops_weights_and_rescales_the_rest():
    zeros = opgrad.zeros(64, 2)
    weights = F.scaled_dot_product_attention(zeros, zeros, opgrad.eye(64), dropout_p=0.5).numpy()
    assert set(np.unique(weights)) == {0, 1 / 32}
    assert 0.4 < (weights == 0).mean() < 0.6


def test_ctc_ignores_padding_frames_and_impossible_paths():
    half = math.log(0.5)
    x = leaf([[half, half, -INF], [half, half, -INF], [math.nan] * 3])
    loss = F.ctc_loss(x, opgrad.tensor([1]), 2, 1)
    check(loss, -math.log(0.75))
    check(opgrad.autograd.grad(loss, x)[0], [[-1 / 3, -2 / 3, 0]] * 2 + [[0, 0, 0]])


@pytest.mark.parametrize(("zero_infinity", "expected"), [(False, INF), (True, 0)])
def test_ctc_of_a_target_that_no_path_spells(zero_infinity, expected):
    x = leaf(np.zeros((2, 2)))
    loss = F.ctc_loss(x, opgrad.tensor([1, 1]), 2, 2, zero_infinity=zero_infinity)
    check(loss, expected)
    check(opgrad.autograd.grad(loss, x)[0], np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("loss", "target"), [(F.multi_margin_loss, 0), (F.multilabel_margin_loss, [0, -1, 0])]
)
def test_a_class_exactly_on_the_margin_is_not_pushed(loss, target):
    x = leaf([2.0, 1.0, 1.5])
    value = loss(x, opgrad.tensor(target))
    check(value, 0.5 / 3)
    check(opgrad.autograd.grad(value, x)[0], [-1 / 3, 0, 1 / 3])


def test_large_attention_in_half_precision_has_the_gradient_of_single(rng):
    arrays = rng.normal(size=(4, 2, 256, 8)).astype("float16")

    def gradient(dtype):
        query, key, value, seed = (opgrad.from_numpy(each).to(dtype) for each in arrays)
        result = F.scaled_dot_product_attention(query.requires_grad_(), key, value)
        return opgrad.autograd.grad(result, query, seed)[0].float().numpy()

    assert_allclose(gradient(opgrad.float16), gradient(opgrad.float32), atol=2e-3)
