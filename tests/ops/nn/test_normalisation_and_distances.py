"""Large means, running statistics, near points and memory, on NumPy and in compiled loops."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.nn.functional as F
from opgrad_runtime.arrays import fast


@pytest.fixture(params=[fast.disabled, fast.forced])
def _either_path(request):
    with request.param():
        yield


def value_and_gradients(function, *arrays):
    leaves = [opgrad.tensor(array, requires_grad=True) for array in arrays]
    out = function(*leaves)
    upstream = opgrad.arange(out.numel()).cos().reshape(out.shape).to(out.dtype)
    return [each.detach().numpy() for each in (out, *opgrad.autograd.grad(out, leaves, upstream))]


@pytest.mark.usefixtures("_either_path")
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


@pytest.mark.usefixtures("_either_path")
def test_near_and_coincident_points_far_from_the_origin(rng):
    x1 = (100 * rng.normal(size=(96, 16)) + 1000).astype("float32")
    x2 = x1 + (rng.normal(size=x1.shape) * np.logspace(-6, 2, 96)[:, None]).astype("float32")
    distances, *grads = value_and_gradients(opgrad.cdist, x1, x2)
    gaps = x1.astype("float64")[:, None] - x2
    exact = np.linalg.norm(gaps, axis=2)
    weights = np.cos(np.arange(exact.size)).reshape(exact.shape) / np.where(exact, exact, 1)
    assert_allclose(distances, exact, rtol=1e-6)
    assert_allclose(grads[0], np.einsum("ij,ijk->ik", weights, gaps), atol=2e-5)
    assert_allclose(grads[1], -np.einsum("ij,ijk->jk", weights, gaps), atol=2e-5)


@pytest.mark.usefixtures("_either_path")
def test_a_high_power_neither_overflows_nor_underflows():
    points = opgrad.tensor([[1e10, 1e10], [1e-10, 1e-10]])
    found = opgrad.cdist(points, opgrad.zeros(1, 2), 50.0).numpy()
    assert_allclose(found, np.array([[1e10], [1e-10]]) * 2**0.02, rtol=1e-6)


@pytest.mark.usefixtures("_either_path")
def test_tied_coordinates_share_the_gradient_of_the_largest():
    _, grad, _ = value_and_gradients(
        lambda a, b: opgrad.cdist(a, b, math.inf), [[2.0, -2.0, 1.0]], [[0.0] * 3]
    )
    assert_allclose(grad, [[0.5, -0.5, 0]])


@pytest.mark.parametrize("p", [0.5, 1.0, 2.0, 3.0, math.inf])
def test_coincident_points_give_zero_at_second_order(p):
    x = opgrad.ones(1, 2, requires_grad=True)
    (slope,) = opgrad.autograd.grad(
        opgrad.cdist(x, opgrad.ones(1, 2), p).sum(), x, create_graph=True
    )
    assert slope.tolist() == [[0, 0]]
    assert opgrad.autograd.grad((slope + x).sum(), x)[0].tolist() == [[1, 1]]


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0])
def test_no_mode_builds_all_the_differences(rng, p):
    x = rng.normal(size=(200, 100)).astype("float32")
    points = opgrad.tensor(x)
    with fast.disabled():
        tracemalloc.start()
        value_and_gradients(lambda a, b: opgrad.cdist(a, b, p), x, x)
        opgrad.func.jvp(lambda a: opgrad.cdist(a, points, p), (points,), (points,))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < len(x) * x.nbytes / 4
