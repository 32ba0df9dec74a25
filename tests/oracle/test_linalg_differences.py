"""Where a gradient differs from PyTorch's, it differs only as docs/differences.md says."""

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")


def gradient(lib, loss, matrix):
    leaf = lib.tensor(matrix, requires_grad=True)
    loss(lib, leaf).backward()
    return leaf.grad.detach().numpy()


@pytest.mark.parametrize("upper", [False, True])
def test_the_gradient_of_cholesky_is_the_hermitian_part_of_pytorchs(rng, upper):
    half, weights = rng.normal(size=(2, 4, 4)) + 1j * rng.normal(size=(2, 4, 4))
    matrix = half @ half.conj().T + np.eye(4)

    def loss(lib, x):
        return (lib.linalg.cholesky(x, upper=upper) * lib.tensor(weights)).sum().real

    theirs = gradient(torch, loss, matrix)
    np.testing.assert_allclose(gradient(opgrad, loss, matrix), (theirs + theirs.conj().T) / 2)


def test_lstsq_adds_only_the_gradient_of_its_singular_values(rng):
    matrix, sides = rng.normal(size=(5, 3)), rng.normal(size=(5, 2))

    def loss(lib, x):
        found = lib.linalg.lstsq(x, lib.tensor(sides), driver="gelsd")
        return found.solution.sum() + found.residuals.sum() + found.singular_values.sum()

    dropped = gradient(torch, lambda lib, x: lib.linalg.svdvals(x).sum(), matrix)
    expected = gradient(torch, loss, matrix) + dropped
    np.testing.assert_allclose(gradient(opgrad, loss, matrix), expected)
