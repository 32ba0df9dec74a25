"""PyTorch's older and private names mean the same here."""

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def own_batch_norm(lib, x):
    class Norm(lib.nn.modules.batchnorm._BatchNorm):
        def _check_input_dim(self, input):
            pass

    norm = Norm(3, 1e-3, 0.5).double()
    return norm(x) + norm.running_var


CALLS = {
    "triangular_solve": lambda lib, x: lib.triangular_solve(x[:, :2], x).solution,
    "transposed": lambda lib, x: lib.triangular_solve(x[:, :2], x, False, True, True)[0],
    "qr": lambda lib, x: lib.qr(x[:, :2])[1],
    "chain_matmul": lambda lib, x: lib.chain_matmul(x, x.T, x),
    "bilinear": lambda lib, x: lib.nn.functional.upsample_bilinear(x[None, None], scale_factor=2),
    "nearest": lambda lib, x: lib.nn.functional.upsample_nearest(x[None, None], 6),
    "as_strided": lambda lib, x: x[1:].as_strided((2, 3, 2), (1, 0, 3)),
    "as_strided_of_a_transpose": lambda lib, x: x.T.as_strided((2, 2), x.T.stride(), 1),
    "_BatchNorm": own_batch_norm,
}


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(name, rng):
    start, found = rng.normal(size=(3, 3)) + 3 * np.eye(3), []
    for lib in (opgrad, torch):
        x = lib.tensor(start, requires_grad=True)
        y = CALLS[name](lib, x)
        y.sin().sum().backward()
        found.append([y.detach().numpy(), x.grad.numpy()])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10, strict=True)
