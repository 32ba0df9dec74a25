"""The behaviours that define the library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import forward_ad
from opgrad.nn import functional as F


def leaf(values):
    return opgrad.tensor(values, dtype=opgrad.float64, requires_grad=True)


def check(tensor, expected):
    assert tuple(tensor.shape) == np.shape(expected)
    assert_allclose(tensor.detach().numpy(), expected, rtol=1e-7, atol=1e-9, equal_nan=False)


# The size of a tangent


@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 2), (6,), (), (1, 2, 3)])
def test_a_tangent_of_another_size_is_refused_even_if_it_would_broadcast(shape):
    with forward_ad.dual_level(), pytest.raises(RuntimeError) as raised:
        forward_ad.make_dual(opgrad.ones(2, 3), opgrad.ones(shape))
    assert "2, 3" in str(raised.value)
    with pytest.raises(RuntimeError):
        opgrad.func.jvp(opgrad.sin, (opgrad.ones(2, 3),), (opgrad.ones(shape),))


def test_a_tangent_has_the_size_of_a_broadcast_result():
    with forward_ad.dual_level():
        row = forward_ad.make_dual(opgrad.zeros(3), opgrad.tensor([1.0, 2.0, 3.0]))
        check(forward_ad.unpack_dual(row + opgrad.zeros(2, 3)).tangent, [[1.0, 2.0, 3.0]] * 2)


def test_a_custom_jvp_of_the_wrong_size_is_refused():
    class Wrong(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def jvp(ctx, tangent):
            return tangent[0] * 2

    with forward_ad.dual_level(), pytest.raises(RuntimeError, match=r"size|shape"):
        Wrong.apply(forward_ad.make_dual(opgrad.ones(2, 3), opgrad.ones(2, 3)))


# cdist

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


# ELU in place, batch norm in evaluation mode, repeated indices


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


def test_a_leaf_that_requires_grad_is_not_overwritten():
    x = leaf([-1.0, 2.0])
    with pytest.raises(RuntimeError, match="leaf"):
        F.elu(x, inplace=True)
    check(x, [-1.0, 2.0])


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


@pytest.mark.parametrize("rows", [5, 200_000])
@pytest.mark.parametrize("dim", [0, -1])
def test_index_select_adds_up_the_gradients_of_repeated_indices(rng, dim, rows):
    index = rng.integers(0, 3, rows)
    x = leaf(rng.normal(size=(4, 4)))
    opgrad.index_select(x, dim, opgrad.tensor(index)).sum().backward()
    counts = np.broadcast_to(np.bincount(index, minlength=4), (4, 4))
    check(x.grad, counts.T if dim == 0 else counts)


@pytest.mark.parametrize("rows", [1, 200_000])
def test_index_select_refuses_an_index_out_of_range(rows):
    with pytest.raises((IndexError, RuntimeError)):
        opgrad.index_select(opgrad.ones(4, 8), 0, opgrad.tensor([0] * rows + [4]))


# The checker itself


def test_gradcheck_catches_a_wrong_formula():
    class Wrong(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return grad * 2.01

    assert not opgrad.autograd.gradcheck(Wrong.apply, (leaf([1.0, 2.0]),), raise_exception=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 1_000_000])
def test_floating_point_edge_cases_follow_ieee_without_warnings(size):
    before = np.geterr()
    x = opgrad.tensor([0.0, -1.0, np.inf, -np.inf, np.nan, 200.0]).repeat(size)
    assert_allclose(x.log()[:5].numpy(), [-np.inf, np.nan, np.inf, np.nan, np.nan])
    assert_allclose(x.exp()[2:6].numpy(), [np.inf, 0.0, np.nan, np.inf])
    assert_allclose(x.sigmoid()[2:6].numpy(), [1.0, 0.0, np.nan, 1.0])
    assert_allclose((1 / x)[:3].numpy(), [np.inf, -1.0, 0.0])
    assert np.geterr() == before
