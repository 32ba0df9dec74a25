"""Huge graphs, long runs, threads, and interruptions."""

import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import Function, detect_anomaly, forward_ad
from opgrad.func import grad, hessian, jacrev, jvp, vmap
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.base.state import state


def leaf(data):
    return opgrad.tensor(data, dtype=opgrad.float64, requires_grad=True)


@pytest.fixture
def without_cycle_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_a_million_nodes_are_built_differentiated_and_freed(without_cycle_collector):
    x = leaf([1.0])
    y = x + x
    oldest = weakref.ref(y.grad_fn)
    for _ in range(999_999):
        y = y + x
    y.backward()
    assert x.grad.item() == 1_000_001
    del y
    assert oldest() is None


def test_long_chains_of_views_writes_and_levels_need_no_recursion():
    def f(x):
        view = base = x * 1
        for _ in range(3 * sys.getrecursionlimit()):
            view = view[...]
        for _ in range(3 * sys.getrecursionlimit()):
            base += x
        return view.sum()

    x, slope = leaf([1.0]), 3 * sys.getrecursionlimit() + 1
    assert opgrad.autograd.grad(f(x), x)[0].item() == slope
    assert grad(f)(x).item() == jvp(f, (x,), (x,))[1].item() == slope


class Square(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x, ctx.out = x, x * x
        return ctx.out

    @staticmethod
    def backward(ctx, g):
        return 2 * g * ctx.x


def descend(weight, loss):
    loss.backward()
    with opgrad.no_grad():
        weight -= 0.01 * weight.grad
    weight.grad = None


def plain_step(weight):
    hidden = (weight @ weight).tanh()
    hidden = hidden + 1
    hidden[0] *= 2
    descend(weight, hidden.sum() + (weight[0] ** 2).sum())


def transformed_step(weight):
    hidden = checkpoint(lambda w: Square.apply(w).sin(), weight)
    hidden.retain_grad()
    hidden.register_hook(lambda g: g * 1)
    descend(weight, vmap(hessian(lambda row: Square.apply(row.sin()).sum()))(hidden).sum())


@pytest.mark.parametrize(("step", "count"), [(plain_step, 10_000), (transformed_step, 300)])
def test_memory_stays_flat_without_the_cycle_collector(step, count, without_cycle_collector):
    weight = leaf([[0.5, 0.25], [-0.5, 1.0]])
    for _ in range(100):
        step(weight)
    gc.collect()  # this also empties the interpreter's free lists
    before = len(gc.get_objects()), sys.getallocatedblocks()
    for _ in range(count):
        step(weight)
    assert len(gc.get_objects()) - before[0] < count / 10
    assert gc.collect() == 0
    assert sys.getallocatedblocks() - before[1] < count / 2


def test_eight_threads_differentiate_at_once():
    shared, together = leaf(np.ones(20_000)), threading.Barrier(8)

    def work(number):
        x = opgrad.tensor([[0.1, 0.2]], dtype=opgrad.float64) * number
        together.wait()
        for _ in range(25):
            shared.sum().backward()
            with opgrad.set_grad_enabled(number % 2):
                found = vmap(hessian(lambda x: x.sin().sum()))(x)
                assert opgrad.is_grad_enabled() == number % 2
            assert_allclose(found.numpy()[0], np.diag(-np.sin(x.numpy()[0])))
            with forward_ad.dual_level():
                tangent = forward_ad.unpack_dual(forward_ad.make_dual(x, x).exp()).tangent
            assert_allclose(tangent.numpy(), x.numpy() * np.exp(x.numpy()))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert set(shared.grad.tolist()) == {8 * 25}


def fails_in_forward(x, fail):
    with opgrad.no_grad():
        fail()


def fails_in_hook(x, fail):
    y = x * 2
    y.register_hook(fail)
    return y.sum()


def fails_in_backward(x, fail):
    methods = {"forward": staticmethod(lambda ctx, x: x * 2), "backward": staticmethod(fail)}
    return type("Failing", (Function,), methods).apply(x).sum()


def in_dual_level(f, x):
    with detect_anomaly(), forward_ad.dual_level():
        f(forward_ad.make_dual(x, x)).backward(create_graph=True)


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("fault", [fails_in_forward, fails_in_hook, fails_in_backward])
@pytest.mark.parametrize(
    "run",
    [
        opgrad.enable_grad()(lambda f, x: f(x).backward()),
        opgrad.enable_grad()(lambda f, x: checkpoint(f, x).backward()),
        opgrad.enable_grad()(in_dual_level),
        lambda f, x: vmap(hessian(f), randomness="same")(x),
        lambda f, x: jacrev(lambda x: f(x) * x)(x),
    ],
)
def test_an_interruption_leaves_modes_and_levels_as_they_were(run, fault, error, recording):
    def fail(*_):
        raise error

    x, numpy_errors = leaf([1.0, 2.0]), np.geterr()
    with opgrad.set_grad_enabled(recording):
        with pytest.raises(error):
            run(lambda x: fault(x, fail), x)
        assert opgrad.is_grad_enabled() == recording
    assert (state.observers, state.formula_float, np.geterr()) == ((), None, numpy_errors)
    assert not opgrad.is_anomaly_enabled()
    with pytest.raises(RuntimeError, match="dual_level"):
        forward_ad.make_dual(x, x)
    (x * x).sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_an_impossible_allocation_is_an_error():
    huge = leaf([1.0]).expand(2**28, 2**28)
    for allocate in (lambda: opgrad.zeros(2**28, 2**28), lambda: huge * 2, huge.clone):
        with pytest.raises((MemoryError, RuntimeError), match=r"(?i)allocate|memory"):
            allocate()
    assert opgrad.is_grad_enabled()
