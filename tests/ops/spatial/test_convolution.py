import numpy as np
import pytest
import scipy.signal

import opgrad
from opgrad.nn import functional as F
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


def test_large_tables_do_not_pile_up():
    tables = sliding.remembered(lambda length: (np.empty(length, np.uint8),))
    for extra in range(5):
        assert tables(2**24 + extra) is tables(2**24 + extra)
    assert tables.cache_info().currsize == 1
