import numpy as np

import opgrad

from ...closed_forms import const

INF, NAN = np.inf, np.nan


def test_nan_is_the_largest_in_order_statistics():
    x = const([2, NAN, 1, 7])
    assert x.argsort(descending=True).tolist() == [1, 3, 0, 2]
    assert x.topk(2).indices.tolist() == [1, 3]
    assert x.median(0).indices.item() == 1
    assert x.nanmedian(0).indices.item() == 0
    assert np.isnan(x.quantile(0.1).item())
    assert x.nanquantile(0.75).item() == 4.5


def test_mode_is_the_smallest_of_the_most_frequent_at_its_last_position():
    values, indices = opgrad.tensor([[5, 2, 5, 2, 9], [4, 4, 4, 1, 1]]).mode()
    assert (values.tolist(), indices.tolist()) == ([2, 4], [3, 2])
