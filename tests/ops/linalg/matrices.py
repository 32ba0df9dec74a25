"""Helpers of the tests of linear algebra."""

import numpy as np

import opgrad
from opgrad.func import grad, jvp


def normal(rng, *shape, complex=False):
    values = rng.normal(size=shape)
    return opgrad.tensor(values + 1j * rng.normal(size=shape) if complex else values)


def along(function, direction, mode):
    if mode == "forward":
        return lambda x: jvp(function, (x,), (direction,))[1]
    return lambda x: (grad(function)(x).conj() * direction).sum().real


def with_eigenvalues(rng, *values):
    basis = np.linalg.qr(rng.normal(size=(len(values),) * 2)).Q
    return opgrad.tensor(basis * values @ basis.T)
