"""Comparing a compiled loop with the NumPy code that it stands for."""

import numpy as np

import opgrad
from opgrad_runtime.arrays import fast


def value_and_gradients(function, *arrays):
    leaves = [opgrad.tensor(array, requires_grad=True) for array in arrays]
    out = function(*leaves)
    # From NumPy, so that both paths get the same bits.
    upstream = opgrad.tensor(np.cos(np.arange(out.numel())), dtype=out.dtype).reshape(out.shape)
    return [each.detach().numpy() for each in (out, *opgrad.autograd.grad(out, leaves, upstream))]


def assert_twins_agree(function, *arrays, loops):
    with fast.disabled():
        expected = value_and_gradients(function, *arrays)
    before = fast.runs.copy()
    with fast.forced():
        actual, again = (value_and_gradients(function, *arrays) for _ in range(2))
    assert len([name for name in fast.runs - before if name.startswith(loops)]) >= 2
    for found, repeated, wanted in zip(actual, again, expected, strict=True):
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(
            found, wanted, 0, 50 * np.finfo(wanted.dtype).eps * size, strict=True
        )
        np.testing.assert_array_equal(found, repeated)
