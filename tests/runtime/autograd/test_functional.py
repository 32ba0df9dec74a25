"""`autograd.functional`, and batched `autograd.grad`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import functional, gradcheck, gradgradcheck

X, Y = opgrad.tensor([1.0, 2.0], dtype=opgrad.float64), opgrad.tensor(3.0, dtype=opgrad.float64)
WAYS = [(False, "reverse-mode"), (True, "reverse-mode"), (True, "forward-mode")]


def check(tensors, expected):
    for tensor, values in zip(tensors, expected, strict=True):
        assert tuple(tensor.shape) == np.shape(values)
        assert_allclose(tensor.numpy(), values)


def cubic(x, y):
    return (x**3).sum() * y


def test_products():
    out, found = functional.vjp(cubic, (X, Y))
    check([out, *found], [27.0, [9.0, 36.0], 9.0])
    check(functional.jvp(cubic, (X, Y), (X, Y)), [27.0, 108.0])
    for product in (functional.vhp, functional.hvp):
        out, found = product(cubic, (X, Y), (X, Y))
        check([out, *found], [27.0, [27.0, 108.0], 27.0])


@pytest.mark.parametrize(("vectorize", "strategy"), WAYS)
def test_jacobian_and_hessian(vectorize, strategy):
    found = functional.jacobian(
        lambda x, y: (x * y, y * y), (X, Y), False, False, vectorize, strategy
    )
    check([*found[0], *found[1]], [3 * np.eye(2), [1.0, 2.0], [0.0, 0.0], 6.0])
    found = functional.hessian(cubic, (X, Y), False, False, vectorize, strategy)
    check([*found[0], *found[1]], [np.diag([18.0, 36.0]), [3.0, 12.0], [3.0, 12.0], 0.0])


@pytest.mark.parametrize(("vectorize", "strategy"), WAYS)
def test_create_graph_makes_a_jacobian_differentiable(vectorize, strategy):
    def jacobians(x):
        return functional.jacobian(
            lambda a, b: a.sin() * b, (x, x), True, False, vectorize, strategy
        )

    x = X.clone().requires_grad_()
    check([jacobians(x)[1].detach()], [np.diag(np.sin([1.0, 2.0]))])
    assert gradcheck(jacobians, x)
    assert gradgradcheck(jacobians, x)


def test_strict_refuses_what_is_not_connected():
    check([functional.jacobian(lambda x, y: x * 2, (X, Y))[1]], [[0.0, 0.0]])
    with pytest.raises(RuntimeError, match="independent of input 1"):
        functional.jacobian(lambda x, y: x * 2, (X, Y), strict=True)
    with pytest.raises(RuntimeError, match="independent"):
        functional.hessian(opgrad.sum, X, strict=True)


def test_vectors_of_the_wrong_size_are_refused():
    for product in (functional.vjp, functional.jvp):
        with pytest.raises(RuntimeError, match="shape"):
            product(opgrad.sin, X, Y)
        with pytest.raises(RuntimeError, match="left out"):
            product(opgrad.sin, X)


def test_batched_gradients():
    x, unused = X.clone().requires_grad_(), X.clone().requires_grad_()
    seeds = opgrad.tensor([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
    found = opgrad.autograd.grad(
        x * x, (x, unused), seeds, is_grads_batched=True, allow_unused=True
    )
    check(found[:1], [[[2.0, 0.0], [0.0, 4.0], [2.0, 4.0]]])
    assert found[1] is None
    with pytest.raises(RuntimeError, match="shape"):
        opgrad.autograd.grad(x * x, x, seeds[0], is_grads_batched=True)


@pytest.mark.parametrize("name", ["vjp", "jacobian", "hessian"])
def test_a_conversion_to_a_number_is_refused(name):
    with pytest.raises(RuntimeError, match="would lose its derivatives"):
        getattr(opgrad.autograd.functional, name)(lambda x: x * x * float(x), opgrad.tensor(2.0))
