import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_points_outside_read_zero_whatever_the_image_holds(mode):
    grid = opgrad.tensor([[[[9.0, 0], [-np.inf, 0], [0, 1e30]]]])
    assert F.grid_sample(opgrad.full((1, 1, 2, 2), np.nan), grid, mode).tolist() == [[[[0] * 3]]]


def test_the_identity_map_samples_the_image_itself():
    x = opgrad.randn(1, 2, 3, 4)
    grid = F.affine_grid(opgrad.eye(2, 3)[None], x.shape)
    opgrad.testing.assert_close(F.grid_sample(x, grid), x)
