import numpy as np
import pytest

import opgrad

from ...closed_forms import check, leaf


@pytest.mark.parametrize("rows", [5, 200_000])
@pytest.mark.parametrize("dim", [0, -1])
def test_index_select_adds_up_the_gradients_of_repeated_indices(rng, dim, rows):
    index = rng.integers(0, 3, rows)
    x = leaf(rng.normal(size=(4, 4)))
    opgrad.index_select(x, dim, opgrad.tensor(index)).sum().backward()
    counts = np.broadcast_to(np.bincount(index, minlength=4), (4, 4))
    check(x.grad, counts.T if dim == 0 else counts)


@pytest.mark.parametrize("rows", [1, 200_000])
def test_index_select_refuses_an_index_out_of_range(rows):
    with pytest.raises((IndexError, RuntimeError)):
        opgrad.index_select(opgrad.ones(4, 8), 0, opgrad.tensor([0] * rows + [4]))
