"""Helpers for tests that compare float64 results with values worked out by hand."""

import numpy as np
from numpy.testing import assert_allclose

import opgrad


def const(data, dtype=opgrad.float64):
    return opgrad.tensor(data, dtype=dtype)


def leaf(data, dtype=opgrad.float64):
    return opgrad.tensor(data, dtype=dtype, requires_grad=True)


def check(tensor, expected, rtol=1e-10, atol=1e-12):
    """Compare shape and values; NaN never counts as a match."""
    assert tuple(tensor.shape) == np.shape(expected)
    assert_allclose(tensor.detach().numpy(), expected, rtol=rtol, atol=atol, equal_nan=False)


def check_digits(tensor, expected, rtol=1e-12):
    """Compare by relative error alone, so that tiny values count."""
    assert_allclose(tensor.detach().numpy(), expected, rtol=rtol, equal_nan=False)


def derivative(function):
    """The forward-mode derivative of an elementwise function."""
    return lambda x: opgrad.func.jvp(function, (x,), (opgrad.ones_like(x),))[1]
