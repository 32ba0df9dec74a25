import numpy as np
import pytest

import opgrad


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [1, 2, 7, 64])
def test_searching(side, length, rng, forced):
    choices = [*range(9), np.nan, np.inf, -np.inf]
    rows, values = np.sort(rng.choice(choices, (2, length))), rng.choice(choices, (2, 600))
    found = opgrad.searchsorted(opgrad.tensor(rows), opgrad.tensor(values), side=side)
    assert found.tolist() == [
        row.searchsorted(v, side).tolist() for row, v in zip(rows, values, strict=True)
    ]
    found = opgrad.searchsorted(opgrad.tensor(rows[0]), opgrad.tensor(values), side=side)
    assert found.tolist() == rows[0].searchsorted(values, side).tolist()
    assert forced["searching.search"] == 2
