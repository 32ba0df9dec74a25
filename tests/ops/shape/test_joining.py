import numpy as np
import pytest

import opgrad


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_joining_on_threads(dim, rng, forced):
    first, second = rng.random((2, 17, 17, 17))
    found = opgrad.cat([opgrad.tensor(first), opgrad.tensor(second).mT], dim)
    np.testing.assert_array_equal(found.numpy(), np.concatenate([first, second.mT], dim))
