import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_runtime.arrays import fast

from ...closed_forms import check, const, leaf
from ..twins import value_and_gradients

BATCHES = [((), ()), ((2,), ()), ((), (3,)), ((2, 1), (3,)), ((1, 3), (2, 1)), ((1,), (0,))]
POWERS = [0.5, 1.0, 1.5, 2.0, 3.0, float("inf")]


@pytest.mark.parametrize("p", [0.0, *POWERS])
@pytest.mark.parametrize(("left", "right"), BATCHES)
def test_cdist_gradients_have_each_inputs_shape(rng, left, right, p):
    a, b = rng.normal(size=(*left, 3, 4)), rng.normal(size=(*right, 2, 4))
    x, y = leaf(a), leaf(b)
    out = opgrad.cdist(x, y, p=p)
    check(out, np.linalg.norm(a[..., :, None, :] - b[..., None, :, :], ord=p, axis=-1))
    dx, dy = opgrad.autograd.grad(out.sum(), (x, y))
    assert (dx.shape, dy.shape) == (x.shape, y.shape)
    if out.numel():
        assert opgrad.autograd.gradcheck(lambda x, y: opgrad.cdist(x, y, p=p), (x, y))


@pytest.mark.parametrize("p", POWERS)
def test_broadcast_cdist_has_forward_mode_and_second_derivatives(rng, p):
    inputs = leaf(rng.normal(size=(2, 1, 3, 2))), leaf(rng.normal(size=(3, 2, 2)))
    assert opgrad.autograd.gradcheck(
        lambda x, y: opgrad.cdist(x, y, p=p), inputs, check_forward_ad=True
    )
    assert opgrad.autograd.gradgradcheck(lambda x, y: opgrad.cdist(x, y, p=p), inputs)


def test_cdist_refuses_points_of_different_lengths():
    with pytest.raises(RuntimeError, match=r"(?s)3.*4"):
        opgrad.cdist(opgrad.ones(2, 3), opgrad.ones(5, 4))


def test_cdist_ignores_coincident_points_in_backward():
    """A pair at distance 0 contributes 0 to the gradient, however the distance is computed."""
    for mode in ("donot_use_mm_for_euclid_dist", "use_mm_for_euclid_dist"):
        a, b = leaf([[1.0, 2.0]]), leaf([[1.0, 2.0], [9.0, 17.0]])
        opgrad.cdist(a, b, compute_mode=mode).sum().backward()
        check(a.grad, [[-8 / 17, -15 / 17]])
        check(b.grad, [[0.0, 0.0], [8 / 17, 15 / 17]])


def test_cdist_has_a_second_derivative():
    """The Hessian of the distance r along the unit direction u is (I - u u^T) / r."""
    a, b = leaf([[4.0, 14.0]]), const([[-1.0, 2.0]])
    (slope,) = opgrad.autograd.grad(opgrad.cdist(a, b).sum(), a, create_graph=True)
    check(slope, [[5 / 13, 12 / 13]])
    (row,) = opgrad.autograd.grad(slope[0, 0], a)
    check(row, [[144 / 2197, -60 / 2197]])


@pytest.mark.usefixtures("either_path")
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


@pytest.mark.usefixtures("either_path")
def test_a_high_power_neither_overflows_nor_underflows():
    points = opgrad.tensor([[1e10, 1e10], [1e-10, 1e-10]])
    found = opgrad.cdist(points, opgrad.zeros(1, 2), 50.0).numpy()
    assert_allclose(found, np.array([[1e10], [1e-10]]) * 2**0.02, rtol=1e-6)


@pytest.mark.usefixtures("either_path")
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
