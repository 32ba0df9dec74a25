"""Random programs of views and in-place writes, under every nesting of the transforms."""

import random
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import forward_ad
from opgrad.func import grad, jvp, vmap

VIEWS = [
    lambda t: t.t(),
    lambda t: t[1:] if t.ndim and len(t) > 1 else t[...],
    lambda t: t[0] if t.ndim else t[None],
    lambda t: t[..., ::2] if t.ndim else t,
    lambda t: t.diagonal() if t.ndim == 2 else t,
]
WRITES = [
    lambda t, v: t.mul_(v),
    lambda t, v: t.add_(v, alpha=0.5),
    lambda t, v: t.copy_(v),
    lambda t, v: t.tanh_(),
    lambda t, v: t.zero_(),
    lambda t, v: t.__setitem__([0, 0] if t.ndim else ..., v),
]


def program(key):
    def run(x):
        choose = random.Random(key)
        pool = [x * 1, opgrad.ones(3, 3, dtype=x.dtype)]
        for _ in range(8):
            target, source = choose.choice(pool), choose.choice(pool)
            if choose.random() < 0.5:
                pool.append(choose.choice(VIEWS)(target))
            else:
                choose.choice(WRITES)(target, source.clone().sin().mean())
        return sum((each * each * (i + 1)).sum() for i, each in enumerate([*pool, x]))

    return run


def slope(function, x, v, step=1e-6):
    return ((function(x + step * v) - function(x - step * v)) / (2 * step)).numpy()


def taped(function, x, **options):
    return opgrad.autograd.grad(function(x), x, **options)[0]


@pytest.mark.parametrize("number", range(150))
def test_every_mode_agrees_with_finite_differences(seed, number):
    f = program(f"{seed} {number}")
    x, v = map(opgrad.tensor, np.random.default_rng([seed, number]).normal(size=(2, 3, 3)))
    leaf, pair = x.clone().requires_grad_(), opgrad.stack([x, v])

    def pushed(x):
        return jvp(f, (x,), (v,))[1]

    first = [
        (taped(f, leaf) * v).sum(),
        (grad(f)(x) * v).sum(),
        pushed(x),
        vmap(pushed)(pair)[0],
        (vmap(grad(f))(pair)[0] * v).sum(),
        (grad(lambda b: vmap(f)(b).sum())(pair)[0] * v).sum(),
        jvp(vmap(f), (pair,), (opgrad.stack([v, v]),))[1][0],
    ]
    assert_allclose([each.item() for each in first], slope(f, x, v), rtol=1e-5, atol=1e-6)

    with forward_ad.dual_level():
        dual_gradient = forward_ad.unpack_dual(taped(f, forward_ad.make_dual(leaf, v))).tangent
    second = [
        taped(lambda x: (taped(f, x, create_graph=True) * v).sum(), leaf),
        taped(pushed, leaf),
        grad(pushed)(x),
        grad(lambda x: (grad(f)(x) * v).sum())(x),
        jvp(grad(f), (x,), (v,))[1],
        dual_gradient,
    ]
    expected = slope(grad(f), x, v)
    for each in second:
        assert_allclose(each.detach().numpy(), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(jvp(pushed, (x,), (v,))[1].item(), (expected * v.numpy()).sum(), 1e-5, 1e-5)


@pytest.mark.parametrize(
    "new", [opgrad.ones_like, lambda x: x.t(), lambda x: opgrad.ones(5), lambda x: x.double() + 1]
)
def test_a_view_keeps_its_values_when_data_is_replaced(new):
    weight = opgrad.nn.Parameter(opgrad.arange(4.0).reshape(2, 2))
    before = weight.view(2, 2)[0]
    weight.data = new(weight.data)
    after = weight[0]
    assert (before + 0).tolist() == [0, 1]
    weight.data = weight.data.clone()
    weight.data.fill_(7)
    assert before.tolist() == [0, 1]
    assert not (after == 7).any()


def test_a_view_keeps_its_history_when_data_is_replaced():
    x = opgrad.ones(2, requires_grad=True)
    base = x * 1
    view = base[:1]
    base *= 3
    base.data = opgrad.zeros(2)
    view.backward()
    assert (view.item(), x.grad.tolist()) == (3, [3, 0])


def write_along_views(w, steps, size=4):
    base = h = opgrad.zeros(steps + size, dtype=w.dtype)
    for step in range(steps):
        h = h[1:].view(1, -1)
        h += w * step
        h[0, :1] *= w
        h = h.view(-1)
    return base.sin().sum() + h.sum()


def test_writes_through_views_of_views_take_linear_time():
    def calls(run, steps):
        count = []
        sys.setprofile(lambda *_: count.append(None))
        try:
            run(lambda w: write_along_views(w, steps))
        finally:
            sys.setprofile(None)
        return len(count)

    w = opgrad.ones((), requires_grad=True)
    for run in (lambda f: f(w).backward(), lambda f: opgrad.func.grad(f)(w.detach())):
        calls(run, 10)
        assert calls(run, 100) < 5 * calls(run, 25)


def test_long_chains_of_views_are_right_in_every_mode():
    def f(w):
        return write_along_views(w, 11)

    w = opgrad.tensor(0.3, dtype=opgrad.float64, requires_grad=True)
    assert opgrad.autograd.gradcheck(f, w, check_forward_ad=True, check_batched_grad=True)
    assert opgrad.autograd.gradgradcheck(f, w)
    (slope,) = opgrad.autograd.grad(f(w), w)
    batch = w.detach().expand(2)
    opgrad.testing.assert_close(opgrad.vmap(opgrad.func.grad(f))(batch), slope.expand(2))
    opgrad.testing.assert_close(opgrad.vmap(f)(batch), f(w).detach().expand(2))
