import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import Function, forward_ad
from opgrad.func import grad, hessian, jvp, vmap
from opgrad.utils.checkpoint import checkpoint

from ...closed_forms import check, leaf


def test_backward_through_a_very_long_chain():
    """Graph depth is not limited by Python's recursion limit."""
    x = leaf(2.0)
    y = x
    for _ in range(20_000):
        y = y * 1.0001
    y.backward()
    check(x.grad, 1.0001**20_000, rtol=1e-9)


def test_an_output_saved_for_backward_is_freed_without_the_cycle_collector():
    """An operation that keeps its own result for backward forms no reference cycle."""
    x = leaf([0.5, 1.5])
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        for op in (opgrad.exp, opgrad.tanh, opgrad.sigmoid, opgrad.sqrt):
            y = op(x)
            ref = weakref.ref(y)
            del y
            assert ref() is None
    finally:
        if was_enabled:
            gc.enable()


@pytest.fixture
def without_cycle_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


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


def live_blocks():
    # The interpreter's method cache holds up to 4,096 attribute names, and fills slowly.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    return sys.getallocatedblocks()


@pytest.mark.parametrize(("step", "count"), [(plain_step, 2_000), (transformed_step, 300)])
def test_memory_stays_flat_without_the_cycle_collector(step, count, without_cycle_collector):
    weight = leaf([[0.5, 0.25], [-0.5, 1.0]])
    for _ in range(100):
        step(weight)
    gc.collect()  # this also empties the interpreter's free lists
    before = len(gc.get_objects()), live_blocks()
    for _ in range(count):
        step(weight)
    assert len(gc.get_objects()) - before[0] < count / 10
    assert gc.collect() == 0
    assert live_blocks() - before[1] < count / 2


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
