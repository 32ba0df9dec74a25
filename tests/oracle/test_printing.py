import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (30,), (2, 3, 2), (2000,), (40, 40)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int8", "bool", "complex64"])
@pytest.mark.parametrize("scale", [1e-6, 1, 100])
def test_tensors_print_as_in_pytorch(shape, dtype, scale, rng):
    array = np.array(rng.normal(size=shape) * scale).astype(dtype)
    # The library's name is one letter longer, which can move a note to the next line.
    ours = repr(opgrad.from_numpy(array)).replace("opgrad", "torch").split("dtype")
    theirs = repr(torch.from_numpy(array)).split("dtype")
    assert [part.strip() for part in ours] == [part.strip() for part in theirs]
