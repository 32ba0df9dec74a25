"""The compiled loops of cdist, softmax and normalisation agree with their NumPy twins."""

import math

import numpy as np
import pytest

import opgrad
import opgrad.nn.functional as F
from opgrad_runtime.arrays import fast

pytest.importorskip("numba")


@pytest.fixture(params=["float32", "float64"])
def draw(request, rng):
    return lambda *shape: rng.normal(size=shape).astype(request.param)


@pytest.fixture(autouse=True)
def _three_threads():
    previous = opgrad.get_num_threads()
    opgrad.set_num_threads(3)
    yield
    opgrad.set_num_threads(previous)


def value_and_gradients(function, arrays):
    leaves = [opgrad.from_numpy(array).requires_grad_() for array in arrays]
    out = function(*leaves)
    upstream = np.cos(np.arange(out.numel(), dtype=arrays[0].dtype)).reshape(out.shape)
    grads = opgrad.autograd.grad(out, leaves, opgrad.from_numpy(upstream))
    return [each.detach().numpy() for each in (out, *grads)]


def assert_twins_agree(function, *arrays, loops):
    with fast.disabled():
        expected = value_and_gradients(function, arrays)
    before = fast.runs.copy()
    with fast.forced():
        actual, again = (value_and_gradients(function, arrays) for _ in range(2))
    assert len([name for name in fast.runs - before if name.startswith(loops)]) >= 2
    for found, repeated, wanted in zip(actual, again, expected, strict=True):
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(
            found, wanted, 0, 50 * np.finfo(wanted.dtype).eps * size, strict=True
        )
        np.testing.assert_array_equal(found, repeated)


@pytest.mark.parametrize("p", [0.5, 1.0, 2.0, 3.0, math.inf])
@pytest.mark.parametrize(
    ("left", "right"), [((2, 1, 7, 5), (3, 33, 5)), ((14, 3), (300, 3)), ((1, 2), (1, 2))]
)
def test_cdist(draw, left, right, p):
    x1, x2 = draw(*left).round(1), draw(*right).round(1)  # rounded, for ties and shared coordinates
    x2[..., 0, :] = x1.reshape(-1, left[-1])[0]
    assert_twins_agree(lambda a, b: opgrad.cdist(a, b, p), x1, x2, loops="distances_loops")


@pytest.mark.parametrize("p", [0.0, 1.0, 2.0, 3.0, math.inf])
def test_cdist_of_points_that_are_not_finite(draw, p):
    x1, x2 = draw(5, 3), draw(6, 3)
    x1[1, 1], x2[2, 0], x2[3] = np.nan, np.inf, x1[0]
    results = []
    for mode in (fast.forced, fast.disabled):
        with mode():
            results.append(opgrad.cdist(opgrad.tensor(x1), opgrad.tensor(x2), p).numpy())
    np.testing.assert_allclose(*results, rtol=1e-5)


@pytest.mark.parametrize("function", [opgrad.softmax, opgrad.log_softmax])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_softmax(draw, function, dim):
    x = draw(4, 5, 83) * 5
    x[0] -= 1000
    x[1, 1, 1], x[2, 2, 2], x[3, 3, 3], x[3, 4] = -np.inf, np.nan, np.inf, -np.inf
    assert_twins_agree(lambda x: function(x, dim), x, loops="softmax_loops")
    assert_twins_agree(lambda x: function(x.mT, dim), x, loops="softmax_loops")


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy(draw, reduction):
    x, target = draw(5, 83) * 5 + 1e4, opgrad.tensor([0, 82, -100, 7, 7])
    x[2] = np.nan
    assert_twins_agree(
        lambda x: F.cross_entropy(x, target, reduction=reduction), x, loops="softmax_loops"
    )


@pytest.mark.parametrize("mask_shape", [None, (9, 70), (2, 1, 1, 70), (3, 9, 1)])
def test_attention(draw, rng, mask_shape):
    mask = None if mask_shape is None else opgrad.tensor(rng.random(mask_shape) < 0.6)
    arrays = draw(2, 3, 9, 4), draw(2, 3, 70, 4), draw(2, 3, 70, 5)
    attention = F.scaled_dot_product_attention
    assert_twins_agree(lambda q, k, v: attention(q, k, v, mask), *arrays, loops="softmax_loops")


def test_layer_norm(draw):
    x, weight, bias = draw(3, 70, 83), draw(83), draw(83)
    loops = "normalisation_loops"
    assert_twins_agree(
        lambda x, w, b: F.layer_norm(x, (83,), w, b), x + 1e4, weight, bias, loops=loops
    )
    assert_twins_agree(lambda x: F.layer_norm(x.mT, (70,)), x, loops=loops)
    assert_twins_agree(lambda x, w: F.rms_norm(x, (83,), w), x + 1, weight, loops=loops)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "loops"),
    [
        ((40, 19), "normalisation_column_loops"),
        ((7, 5, 3), "normalisation_column_loops"),
        ((3, 4, 13, 11), "normalisation_loops"),
    ],
)
def test_batch_norm(draw, shape, loops, training):
    x, (weight, bias, mean, spread) = draw(*shape) + 1e4, draw(4, shape[1])
    moved = []

    def normalise(x, *affine):
        moved.append([opgrad.tensor(mean + 1e4), opgrad.tensor(spread**2 + 1)])
        return F.batch_norm(x, *moved[-1], *affine, training=training)

    assert_twins_agree(normalise, x, weight, bias, loops=loops)
    for twin, loop in zip(*moved[:2], strict=True):
        np.testing.assert_allclose(loop.numpy(), twin.numpy(), 10 * np.finfo(x.dtype).eps)
    assert_twins_agree(normalise, x, loops=loops)
