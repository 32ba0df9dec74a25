"""Convolution and pooling against their definitions, and at ties, edges and infinities."""

import numpy as np
import pytest
import scipy.signal

import opgrad
import opgrad.nn.functional as F
from opgrad_runtime.kernels.spatial import sliding


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolutions_are_scipys(rng, rank):
    x, w = rng.normal(size=(2, *(7,) * rank)), rng.normal(size=(3, 2, *(3,) * rank))
    every_other = (..., *[slice(None, None, 2)] * rank)
    padded = np.pad(x, [(0, 0)] + [(1, 1)] * rank)
    expected = np.concatenate([scipy.signal.correlate(padded, k, "valid") for k in w])[every_other]
    found = getattr(F, f"conv{rank}d")(opgrad.tensor(x), opgrad.tensor(w), None, 2, 1)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-12)

    spaced = np.zeros((3, *(7,) * rank))
    spaced[every_other] = expected
    expected = [sum(map(scipy.signal.convolve, spaced, w[:, channel])) for channel in range(2)]
    found = getattr(F, f"conv_transpose{rank}d")(found, opgrad.tensor(w), None, 2)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-11)


def test_same_padding_puts_the_odd_zero_behind():
    x, w = opgrad.tensor([[1.0, 2, 3]]), opgrad.tensor([[[1.0, 10]]])
    assert F.conv1d(x, w, padding="same").tolist() == [[21, 32, 3]]


@pytest.mark.parametrize("layer", [F.conv2d, F.conv_transpose2d])
def test_per_sample_gradients_match_a_loop(layer):
    x, w = opgrad.randn(3, 4, 5, 5).double(), opgrad.randn(4, 2, 2, 3).double()
    gradient = opgrad.func.grad(lambda w, x: layer(x, w, stride=2, groups=2).sin().sum(), (0, 1))
    looped = [opgrad.stack(column) for column in zip(*[gradient(w, one) for one in x], strict=True)]
    opgrad.testing.assert_close(list(opgrad.func.vmap(gradient, (None, 0))(w, x)), looped)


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


def test_averages_at_the_edge_and_of_integers():
    x = opgrad.tensor([[2.0, 4, 6, 8]])
    opgrad.testing.assert_close(F.avg_pool1d(x, 3, 2, 1, True), opgrad.tensor([[2.0, 6, 4]]))
    opgrad.testing.assert_close(F.avg_pool1d(x, 3, 2, 1, True, False), opgrad.tensor([[3.0, 6, 8]]))
    assert F.avg_pool1d(opgrad.tensor([[-1, -2, 2**60, 3]]), 2).tolist() == [[-1, 2**59 + 1]]


def test_a_window_of_zeros_has_a_norm_with_a_zero_gradient():
    x = opgrad.tensor([[0.0, 0, 3, 4]], requires_grad=True)
    F.lp_pool1d(x, 2, 2).sum().backward()
    opgrad.testing.assert_close(x.grad, opgrad.tensor([[0, 0, 0.6, 0.8]]))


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


def test_a_nan_stays_where_it_has_weight():
    x = opgrad.tensor([[[1.0, np.nan, 3]]])
    found = F.interpolate(x, 5, mode="linear", align_corners=True)
    np.testing.assert_array_equal(found.numpy(), [[[1, np.nan, np.nan, np.nan, 3]]])


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_points_outside_read_zero_whatever_the_image_holds(mode):
    grid = opgrad.tensor([[[[9.0, 0], [-np.inf, 0], [0, 1e30]]]])
    assert F.grid_sample(opgrad.full((1, 1, 2, 2), np.nan), grid, mode).tolist() == [[[[0] * 3]]]


def test_the_identity_map_samples_the_image_itself():
    x = opgrad.randn(1, 2, 3, 4)
    grid = F.affine_grid(opgrad.eye(2, 3)[None], x.shape)
    opgrad.testing.assert_close(F.grid_sample(x, grid), x)


def test_large_tables_do_not_pile_up():
    tables = sliding.remembered(lambda length: (np.empty(length, np.uint8),))
    for extra in range(5):
        assert tables(2**24 + extra) is tables(2**24 + extra)
    assert tables.cache_info().currsize == 1
