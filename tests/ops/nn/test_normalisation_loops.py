import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F

from ..twins import assert_twins_agree

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.usefixtures("three_threads")


def test_layer_norm(draw):
    x, weight, bias = draw(3, 70, 83), draw(83), draw(83)
    loops = "normalisation_loops"
    assert_twins_agree(
        lambda x, w, b: F.layer_norm(x, (83,), w, b), x + 1e4, weight, bias, loops=loops
    )
    assert_twins_agree(lambda x: F.layer_norm(x.mT, (70,)), x, loops=loops)
    assert_twins_agree(lambda x, w: F.rms_norm(x, (83,), w), x + 1, weight, loops=loops)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "loops"),
    [
        ((40, 19), "normalisation_column_loops"),
        ((7, 5, 3), "normalisation_column_loops"),
        ((3, 4, 13, 11), "normalisation_loops"),
    ],
)
def test_batch_norm(draw, shape, loops, training):
    x, (weight, bias, mean, spread) = draw(*shape) + 1e4, draw(4, shape[1])
    moved = []

    def normalise(x, *affine):
        moved.append([opgrad.tensor(mean + 1e4), opgrad.tensor(spread**2 + 1)])
        return F.batch_norm(x, *moved[-1], *affine, training=training)

    assert_twins_agree(normalise, x, weight, bias, loops=loops)
    for twin, loop in zip(*moved[:2], strict=True):
        np.testing.assert_allclose(loop.numpy(), twin.numpy(), 10 * np.finfo(x.dtype).eps)
    assert_twins_agree(normalise, x, loops=loops)


@pytest.mark.parametrize("groups", [1, 3, 6])
def test_group_norm(draw, groups):
    x, (weight, bias), loops = draw(5, 6, 7, 9) + 1e4, draw(2, 6), "normalisation_loops"
    assert_twins_agree(lambda x, w, b: F.group_norm(x, groups, w, b), x, weight, bias, loops=loops)
    assert_twins_agree(lambda x, b: F.group_norm(x.mT, groups, None, b), x, bias, loops=loops)
