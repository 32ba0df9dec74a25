import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check, const, derivative, leaf
from ..twins import value_and_gradients


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 4), (2, 3, 2, 2), (2, 3, 1, 2, 2)])
def test_batch_norm_derivatives_in_both_modes(rng, shape, training):
    mean, var = opgrad.tensor(rng.normal(size=3)), opgrad.tensor(rng.normal(size=3) ** 2 + 0.5)
    inputs = leaf(rng.normal(size=shape)), leaf(rng.normal(size=3)), leaf(rng.normal(size=3))

    def normalise(x, weight, bias):
        return F.batch_norm(x, mean.clone(), var.clone(), weight, bias, training)

    assert opgrad.autograd.gradcheck(normalise, inputs, check_forward_ad=True)
    assert opgrad.autograd.gradgradcheck(normalise, inputs)


def test_batch_norm_updates_its_statistics_only_while_training(rng):
    values = rng.normal(size=(6, 3))
    mean, var = opgrad.tensor(np.zeros(3)), opgrad.tensor(np.ones(3))
    F.batch_norm(leaf(values), mean, var, training=True)
    F.batch_norm(leaf(values + 9), mean, var, training=False).sum().backward()
    check(mean, 0.1 * values.mean(0))
    check(var, 0.9 + 0.1 * values.var(0, ddof=1))


def test_batch_norm_in_eval_mode_treats_the_statistics_as_constants():
    """With training=False, batch norm is a fixed affine map of each channel."""
    data = np.array([[1.0, -2.0], [4.0, 0.5], [-3.0, 6.0]])
    upstream = np.array([[1.0, 2.0], [-0.5, 3.0], [4.0, -1.0]])
    mean, var, gain = np.array([0.5, -1.0]), np.array([3.5, 8.5]), np.array([1.5, -2.0])
    x, weight, bias = leaf(data), leaf(gain), leaf([0.1, 0.2])
    out = F.batch_norm(x, const(mean), const(var), weight, bias, training=False, eps=0.5)
    out.backward(const(upstream))
    std = np.array([2.0, 3.0])
    check(x.grad, upstream * gain / std)
    check(weight.grad, (upstream * (data - mean) / std).sum(axis=0))
    check(bias.grad, upstream.sum(axis=0))


def test_layer_norm_second_derivative_in_forward_mode():
    """The mean and the variance depend on the input at every order of differentiation."""

    def f(t):  # mean 4 and variance 2 t^2, so f = 2 t / sqrt(2 t^2 + 1)
        return F.layer_norm(opgrad.stack([4 + 2 * t, 4 - t, 4 - t]), (3,), eps=1.0)[0]

    t = const(2.0)
    check(f(t), 4 / 3)
    check(derivative(f)(t), 2 / 27)
    check(derivative(derivative(f))(t), -8 / 81)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    "normalise",
    [
        lambda x: F.layer_norm(x, (200,)),
        lambda x: F.group_norm(x, 2),
        lambda x: F.instance_norm(x),
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda x: F.batch_norm(x.flatten(0, 1), None, None, training=True),
    ],
)
def test_a_large_mean_costs_no_digits(rng, normalise):
    shifted = (rng.normal(size=(5, 4, 200)) + 1e6).astype("float32")
    exact = value_and_gradients(normalise, shifted.astype("float64") - 1e6)
    for found, wanted in zip(value_and_gradients(normalise, shifted), exact, strict=True):
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("normalise", "dims"), [(F.batch_norm, (0, 2)), (F.instance_norm, (2,))])
def test_running_statistics_move_once_and_have_no_history(rng, normalise, dims):
    values, mean, var = rng.normal(size=(4, 3, 5)), opgrad.ones(3), opgrad.ones(3)

    def total(x):
        return normalise(x, mean, var, None, None, True, 0.25).sin().sum()

    total(opgrad.tensor(values, requires_grad=True)).backward()
    opgrad.func.grad(total)(opgrad.tensor(values))
    spread = values.var(dims, ddof=1).reshape(-1, 3).mean(0)
    assert_allclose(mean.numpy(), 0.5625 + 0.4375 * values.mean((0, 2)), rtol=1e-6)
    assert_allclose(var.numpy(), 0.5625 + 0.4375 * spread, rtol=1e-6)
    assert not mean.requires_grad


def test_training_may_come_between_an_evaluation_and_its_backward_pass():
    x, mean, var = opgrad.tensor([[1.0], [5.0]]), opgrad.zeros(1), opgrad.ones(1)
    weight = opgrad.ones(1, requires_grad=True)
    out = F.batch_norm(x, mean, var, weight, eps=3.0)
    F.batch_norm(x, mean, var, weight, training=True)
    assert_allclose(opgrad.autograd.grad(out.sum(), weight)[0].numpy(), [3])
