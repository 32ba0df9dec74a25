"""Fixed counts, detached copies, unused calls that raise, and calls that gain nothing."""

import gc
import time

import numpy as np
import pytest

import opgrad
import opgrad.numpy as onp
from opgrad._compile.program import Program
from opgrad.func import grad, vmap

pytestmark = pytest.mark.filterwarnings("error:compile")


def agree(function, *calls, transform=lambda f: f):
    fast = opgrad.compile(function, fullgraph=True)
    for args in calls * 3:
        ours, expected = transform(fast)(*args), transform(function)(*args)
        assert type(ours) is type(expected)
        np.testing.assert_allclose(ours.tolist(), expected.tolist(), rtol=1e-6)


def ramp(start=1.0):
    return opgrad.arange(3.0) + start


@pytest.mark.parametrize("transform", [lambda f: f, lambda f: grad(lambda x: f(x).sin().sum())])
def test_constant_counts_give_a_shape(transform):
    def function(x):
        return x.repeat_interleave(opgrad.tensor([2, 0, 3]))

    agree(function, [ramp()], [ramp(4.0)], transform=transform)


def test_captured_counts_are_guarded():
    counts = opgrad.tensor([2, 0, 1])
    fast = opgrad.compile(lambda x: x.repeat_interleave(counts), fullgraph=True)
    assert [fast(ramp()).tolist() for _ in range(3)] == [[1, 1, 3]] * 3
    counts[1] = 2
    assert [fast(ramp()).tolist() for _ in range(3)] == [[1, 1, 2, 2, 3]] * 3


def test_a_detached_copy_may_be_written():
    def function(x):
        target = x.clone().detach()
        head = target[:2]
        target[0] = 5
        head *= 2
        return (x * target).sum()

    fast = opgrad.compile(function, fullgraph=True)
    for start in (1.0, 2.0, 3.0):
        x = ramp(start).requires_grad_()
        fast(x).backward()
        assert x.grad.tolist() == [10, 2 * (start + 1), start + 2]


def test_a_copy_that_is_still_held_sees_a_write_through_detach():
    def function(x):
        copy = x.clone()
        copy.detach()[0] = 5
        return copy

    fast = opgrad.compile(function)
    with pytest.warns(UserWarning, match="runs eagerly"):
        assert [fast(ramp().requires_grad_()).tolist() for _ in range(3)] == [[5, 2, 3]] * 3


CHECKS = {
    "require": (lambda x: opgrad.require(x > 0, "must be positive"), ValueError),
    "cholesky": (lambda x: opgrad.linalg.cholesky(x.diag()), opgrad.linalg.LinAlgError),
    "index": (lambda x: x[(x < 0).long() * 7], IndexError),
}


def repeated(f):
    def loop(x):
        for _ in range(60):
            x = f(x).tanh().sin() + x / 4
        return x

    return loop


PLACES = {
    "loop": repeated,
    "function": lambda f: f,
    "scan": lambda f: lambda x: opgrad.scan(lambda c, _: (f(c), None), x, None, 2)[0],
    "invariant": lambda f: lambda x: opgrad.scan(lambda c, r: (c + r, f(x)), x, x)[0],
    "cond": lambda f: lambda x: opgrad.cond(x.abs().sum() > 0, f, opgrad.sin, [x]),
    "while": lambda f: lambda x: opgrad.while_loop(lambda c: c.abs().sum() < 9, f, [x])[0],
}
USES = {
    "plain": lambda f, x: f(x),
    "recorded": lambda f, x: f(x.requires_grad_()),
    "vmap": lambda f, x: vmap(f)(x[None]),
    "grad": lambda f, x: grad(lambda y: f(y).sum())(x),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(("check", "error"), CHECKS.values(), ids=CHECKS)
def test_an_unused_call_still_raises(check, error, place, use):
    def function(x):
        check(x)
        return x * 2

    fast = opgrad.compile(place(function), fullgraph=True)
    for _ in range(2):
        use(fast, ramp())
    with pytest.raises(error):
        use(fast, -ramp())


ARRAY_LOOPS = [
    lambda a: opgrad.scan(lambda c, r: (c + r.std(), c), onp.zeros(()), a)[1],
    lambda a: opgrad.while_loop(lambda c: c.max() < 20, lambda c: c + c.std() + 2, [a])[0],
    lambda a: opgrad.cond(a.std() > 1, lambda c: c - c.var(), lambda c: c.clip(0, 2), [a]),
    lambda a: a * a.std(),
]


@pytest.mark.parametrize("transform", [lambda f: f, lambda f: grad(lambda a: f(a).sum()), vmap])
@pytest.mark.parametrize("function", ARRAY_LOOPS)
def test_arrays_keep_their_own_methods(function, transform):
    a = onp.arange(12.0).reshape(2, 3, 2)
    agree(function, [a], [a / 4], transform=transform)


def test_inside_a_transform_arguments_may_be_fresh_lists_and_be_returned():
    def function(pair):
        product = pair[0] * pair[1]
        return pair[0], product, product

    fast = opgrad.compile(function, fullgraph=True)

    def loss(x):
        same, one, other = fast([x, x.sin()])
        assert same is x
        assert one is other
        return (same + one).sum()

    for _ in range(80):  # more calls than could each be traced
        assert grad(loss)(ramp()).allclose(1 + ramp().sin() + ramp() * ramp().cos())


@pytest.mark.parametrize(
    "function", [lambda x: x * opgrad.poisson(x.detach()), lambda x: x.mul_(2) * 1]
)
def test_what_a_transform_cannot_compile_is_reported(function):
    with pytest.raises(RuntimeError, match="inside a transform"):
        grad(lambda x: opgrad.compile(function, fullgraph=True)(x * 1).sum())(ramp())


RANDOM_TRANSFORMS = [
    grad,
    lambda f: lambda x: opgrad.func.jvp(f, (x,), (x,))[1],
    lambda f: vmap(grad(f), randomness="different"),
    lambda f: vmap(f, randomness="same"),
]


@pytest.mark.parametrize("transform", RANDOM_TRANSFORMS)
def test_inside_a_transform_random_operators_draw_as_they_do_eagerly(transform):
    def function(x):
        opgrad.rand(2)
        return (opgrad.nn.functional.dropout(x, 0.5) * opgrad.randn_like(x)).sin().sum()

    def run(f):
        opgrad.manual_seed(0)
        return opgrad.stack([transform(f)(opgrad.ones(4, 6)) for _ in range(4)])

    assert run(opgrad.compile(function, fullgraph=True)).allclose(run(function), atol=1e-6)


def test_inside_a_transform_returned_views_share_memory():
    def function(x, z):
        y = x.sin()
        return z[1:], y, y[:1]

    def loss(x, f):
        z = opgrad.ones(3)
        tail, y, head = f(x, z)
        head.add_(x[2])
        assert np.shares_memory(tail.numpy(), z.numpy())
        return (x * y).sum()

    fast = opgrad.compile(function, fullgraph=True)
    for start in (1.0, 2.0, 3.0):
        assert grad(loss)(ramp(start), fast).allclose(grad(loss)(ramp(start), function))


def test_a_function_that_gains_nothing_is_soon_called_directly(monkeypatch):
    ran, run = [], Program.__call__
    monkeypatch.setattr(Program, "__call__", lambda *args: ran.append(None) or run(*args))

    def function(x, steps):
        for _ in range(steps):
            x = x * scale
        return x

    fast = opgrad.compile(function)
    for scale in [2.0] * 100 + [3.0] * 100:
        assert fast(ramp(), 1).equal(ramp() * scale)
    assert len(ran) < 40
    ran.clear()
    for _ in range(100):
        fast(ramp(), 20)
    assert len(ran) == 99


def test_a_repeated_signature_is_still_told_from_its_neighbours():
    def function(x, others, *, n=1):
        return (x + others["y"]) * n

    fast, x = opgrad.compile(function), ramp()
    changes = [(x, {"y": x}), (x.double(), {"y": x}), (x[:1], {"y": x}), (x, {"y": 2, "z": x})]
    for args, n in [(each, n) for each in changes for n in (1, 2, True)]:
        for _ in range(3):
            fast(x, {"y": ramp(5.0)}, n=1)
        ours, expected = fast(*args, n=n), function(*args, n=n)
        assert (ours.dtype, ours.tolist()) == (expected.dtype, expected.tolist())


def test_factories_follow_the_default_device_of_each_call():
    compiled = opgrad.compile(lambda x: (x.sin().cos().exp() * x, opgrad.ones(3)))
    x = opgrad.ones(3)
    for _ in range(3):
        assert compiled(x)[1].device.type == "cpu"
    with opgrad.device("meta"), pytest.warns(UserWarning, match="runs eagerly"):
        devices = [compiled(x)[1].device.type for _ in range(3)]
    assert devices == ["meta"] * 3
    assert compiled(x)[1].device.type == "cpu"


def test_callbacks_of_the_cycle_collector_are_not_part_of_a_trace():
    moments = []

    def function(x):
        junk = list(map(list, [()] * 5000))  # enough to start collections
        return x.sin().cos() * len(junk)

    compiled, x = opgrad.compile(function, fullgraph=True), opgrad.ones(3)
    gc.callbacks.append(lambda *_: moments.append(time.time()))
    try:
        results = [compiled(x) for _ in range(3)]
    finally:
        gc.callbacks.pop()
    assert moments
    opgrad.testing.assert_close(results[-1], function(x))


def test_a_gather_from_a_small_temporary_follows_its_stores(forced):
    x = opgrad.tensor([2.0, -1.0, 0.0, 2.0], dtype=opgrad.float64, requires_grad=True)
    src = x.new_tensor([-1.0, -2.0, 1.0, -3.0, -4.0, 5.0]).requires_grad_()
    index, seed = opgrad.tensor([2, 0, 1, 2, 2, 2]), x.new_tensor([1.0, 2.0, 3.0, 4.0])
    largest = opgrad.compile(
        lambda x, at, src: x.scatter_reduce(0, at, src, "amax"), fullgraph=True
    )
    for _ in range(3):
        found = opgrad.autograd.grad(largest(x, index, src), (x, src), seed)
        assert [each.tolist() for each in found] == [[1, 0, 0, 4], [0, 0, 2, 0, 0, 3]]
