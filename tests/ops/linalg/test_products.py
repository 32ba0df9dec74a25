import math

import numpy as np

import opgrad
from opgrad.nn import functional
from opgrad.testing import assert_close

from ...closed_forms import check, leaf


def test_complex_matmul_backward_uses_the_conjugate_transpose():
    """The gradient of a real loss with respect to z is dL/dRe(z) + i dL/dIm(z)."""
    a = np.array([[1 + 2j, -1j, 0.5], [3 - 1j, 2 + 0.5j, -2 + 1j]])
    b = np.array([[2 - 1j], [1 + 3j], [-0.5j]])
    x, y = leaf(a, opgrad.complex128), leaf(b, opgrad.complex128)
    ((x @ y).abs() ** 2).sum().backward()
    check(x.grad, 2 * (a @ b) @ b.conj().T)
    check(y.grad, 2 * a.conj().T @ (a @ b))


def test_a_beta_of_zero_hides_nans_and_gives_a_zero_gradient():
    ignored = opgrad.full((2, 2), math.nan, requires_grad=True)
    found = opgrad.addmm(ignored, opgrad.eye(2), opgrad.eye(2), beta=0)
    found.sum().backward()
    assert_close(found, opgrad.eye(2))
    assert_close(ignored.grad, opgrad.zeros(2, 2))


def test_the_weight_gradient_of_linear_is_contiguous():
    weight = opgrad.ones(2, 4, requires_grad=True)
    (found,) = opgrad.autograd.grad(functional.linear(opgrad.ones(3, 4), weight).sum(), weight)
    assert found.is_contiguous()
