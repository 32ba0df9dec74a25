import numpy as np
import pytest

import opgrad


@pytest.mark.parametrize("offset", [-(2**62), -3, 0, 2, 2**62])
@pytest.mark.parametrize("shape", [(4, 7), (7, 4)])
def test_triangle_indices(shape, offset, forced):
    gaps = np.arange(shape[1]) - np.arange(shape[0])[:, None]
    assert opgrad.tril_indices(*shape, offset).T.tolist() == np.argwhere(gaps <= offset).tolist()
    assert opgrad.triu_indices(*shape, offset).T.tolist() == np.argwhere(gaps >= offset).tolist()
    assert forced["triangles.indices"] == 2
