import gc
import math
import weakref

import numpy as np
import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check, check_digits, const, leaf


@pytest.mark.parametrize("alpha", [1.0, 0.3, 0.0])
def test_elu_in_place_has_the_gradient_of_elu(alpha):
    values = np.array([-2.0, -0.1, 0.4, 3.0])
    x = leaf(values)
    hidden = x * 1
    out = F.elu(hidden, alpha, inplace=True)
    assert out is hidden
    out.sum().backward()
    check(x.grad, np.where(values > 0, 1, alpha * np.exp(values)))
    in_place = lambda x: F.elu(x * 1, alpha, inplace=True)  # noqa: E731
    assert opgrad.autograd.gradcheck(in_place, (x,), check_forward_ad=True)
    assert opgrad.autograd.gradgradcheck(in_place, (x,))


def test_elu_in_place_with_a_negative_alpha_is_right_or_refused():
    x = leaf([-1.0, 2.0])
    try:
        F.elu(x * 1, -1.0, inplace=True).sum().backward()
    except RuntimeError:
        assert x.grad is None
    else:
        check(x.grad, [-np.exp(-1), 1.0])


def test_softplus_does_not_overflow():
    """Far from 0, softplus is max(x, 0) with slope 0 or 1, for any beta."""
    x = leaf([-300.0, 0.0, 35.0, 300.0], opgrad.float32)
    y = F.softplus(x, beta=4.0)
    y.sum().backward()
    check(y, [0.0, np.log(2.0) / 4, 35.0, 300.0], rtol=1e-6)
    check(x.grad, [0.0, 0.5, 1.0, 1.0], rtol=1e-6)


@pytest.mark.parametrize("alpha", [1.0, 0.3, 0.0, -1.0])
def test_elu_in_place_has_the_derivatives_of_elu(alpha):
    x = const([-2.0, 0.0, 3.0]).requires_grad_()
    hidden = x * 1
    assert F.elu(hidden, alpha, inplace=True) is hidden
    (first,) = opgrad.autograd.grad(hidden.sum(), x, create_graph=True)
    check_digits(first, [alpha * math.exp(-2), alpha, 1])
    check_digits(opgrad.autograd.grad(first.sum(), x)[0], [alpha * math.exp(-2), alpha, 0])


def test_elu_in_place_saves_no_copy_of_its_input():
    hidden = const([-2.0, 3.0]).requires_grad_() * 1
    F.elu(hidden, inplace=True)
    [saved] = [each for each in hidden._node.saved if isinstance(each, np.ndarray)]
    np.testing.assert_allclose(saved, [math.expm1(-2), 3])


def test_relu_lets_go_of_its_input():
    hidden = const([-2.0, 3.0]).requires_grad_() * 1
    memory, result = weakref.ref(hidden._data), F.relu(hidden)
    del hidden
    gc.collect()
    assert result.requires_grad
    assert memory() is None
