import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F

from ..twins import assert_twins_agree

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.usefixtures("three_threads")


@pytest.mark.parametrize("function", [opgrad.softmax, opgrad.log_softmax])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_softmax(draw, function, dim):
    x = draw(4, 5, 83) * 5
    x[0] -= 1000
    x[1, 1, 1], x[2, 2, 2], x[3, 3, 3], x[3, 4] = -np.inf, np.nan, np.inf, -np.inf
    assert_twins_agree(lambda x: function(x, dim), x, loops="softmax_loops")
    assert_twins_agree(lambda x: function(x.mT, dim), x, loops="softmax_loops")


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy(draw, reduction):
    x, target = draw(5, 83) * 5 + 1e4, opgrad.tensor([0, 82, -100, 7, 7])
    x[2] = np.nan
    assert_twins_agree(
        lambda x: F.cross_entropy(x, target, reduction=reduction), x, loops="softmax_loops"
    )


@pytest.mark.parametrize("mask_shape", [None, (9, 70), (2, 1, 1, 70), (3, 9, 1)])
def test_attention(draw, rng, mask_shape):
    mask = None if mask_shape is None else opgrad.tensor(rng.random(mask_shape) < 0.6)
    arrays = draw(2, 3, 9, 4), draw(2, 3, 70, 4), draw(2, 3, 70, 5)
    attention = F.scaled_dot_product_attention
    assert_twins_agree(lambda q, k, v: attention(q, k, v, mask), *arrays, loops="softmax_loops")
