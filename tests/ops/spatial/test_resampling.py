import numpy as np

import opgrad
from opgrad.nn import functional as F


def test_a_nan_stays_where_it_has_weight():
    x = opgrad.tensor([[[1.0, np.nan, 3]]])
    found = F.interpolate(x, 5, mode="linear", align_corners=True)
    np.testing.assert_array_equal(found.numpy(), [[[1, np.nan, np.nan, np.nan, 3]]])
