"""Hooks, retained gradients, versions and grad modes."""

import threading

import numpy as np
import pytest

import opgrad
from opgrad.autograd import grad

from ...closed_forms import check, leaf


def test_hooks_chain_in_order_on_the_whole_gradient_and_can_be_removed():
    x, seen = leaf([1.0]), []
    y = x * 2
    y.register_hook(lambda g: seen.append(g.item()))
    handle = y.register_hook(lambda g: g + 1)
    y.register_hook(lambda g: g * 10)
    out = y * 3 + y
    assert grad(out, x, retain_graph=True)[0].item() == 100
    handle.remove()
    assert grad(out, x)[0].item() == 80
    assert seen == [4, 4]


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_hook_that_writes_changes_only_its_own_gradient(create_graph):
    x, y, seed = leaf([1.0]), leaf([1.0]), leaf([1.0])
    y.register_hook(lambda g: g.mul_(5))
    found = grad(x + y, (x, y), seed, create_graph=create_graph)
    assert [each.item() for each in (*found, seed)] == [1, 5, 1]


@pytest.mark.parametrize("hook", [lambda g: g.sum(), lambda g: g.float(), lambda g: 1.0])
def test_a_hook_cannot_change_the_kind_of_a_gradient(hook):
    x = leaf([1.0, 2.0])
    x.register_hook(hook)
    with pytest.raises((RuntimeError, TypeError), match="hook"):
        x.sum().backward()
    assert x.grad is None


def test_a_hook_stays_with_the_old_value_and_retain_grad_follows_the_new():
    x, seen = leaf([1.0]), []
    y = x * 1
    y.register_hook(lambda g: seen.append(g.item()))
    y.retain_grad()
    y.mul_(2)
    (y * 3).backward()
    assert (seen, y.grad.item(), x.grad.item()) == ([6], 3, 6)


def test_retain_grad_keeps_what_the_hooks_leave_and_accumulates():
    y = leaf([1.0]) * 1
    y.retain_grad()
    y.register_hook(lambda g: g * 2)
    y.backward(retain_graph=True)
    y.backward(inputs=[y])
    assert y.grad.item() == 4


def test_retain_grad_on_a_view_survives_a_write_to_its_base():
    base = leaf([1.0, 2.0]) * 1
    view = base[:1]
    view.retain_grad()
    base.mul_(2)
    (view * 3).sum().backward()
    assert view.grad.tolist() == [3]


def test_backward_with_inputs_fills_only_those():
    x, y = leaf(2.0), leaf(3.0)
    y.register_hook(lambda _: pytest.fail("this gradient was not asked for"))
    (x * y).backward(inputs=[x])
    assert (x.grad.item(), y.grad) == (3, None)


def test_a_leaf_frozen_after_the_forward_pass_gets_no_gradient():
    x, y = leaf(2.0), leaf(3.0)
    out = x * y
    y.requires_grad_(False)
    out.backward()
    assert (x.grad.item(), y.grad) == (3, None)


def test_returned_gradients_share_no_memory():
    x, y, seed = leaf([1.0, 2.0]), leaf([[1.0, 2.0]]), opgrad.ones(1, 2, dtype=opgrad.float64)
    for found in (grad(x + y, (x, y), seed), opgrad.func.vjp(opgrad.add, y, y)[1](seed)):
        for each in found:
            each.detach().mul_(3)
        assert [each.sum().item() for each in (*found, seed)] == [6, 6, 2]


def test_saved_values_are_released_unless_the_graph_is_retained():
    x = leaf(0.0)
    y = x.exp()
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 2
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@pytest.mark.parametrize(
    "alias", [lambda t: t, lambda t: t[1:], opgrad.Tensor.detach, lambda t: t.detach().t()[0]]
)
def test_a_write_through_any_alias_is_counted_and_caught(alias):
    y = leaf([1.0, 2.0]).exp()
    out, before = y.sum(), y._version
    with opgrad.no_grad():
        alias(y).add_(1)
    assert y._version == before + 1
    with pytest.raises(RuntimeError, match=r"ExpBackward.*inplace"):
        out.backward()


def test_a_value_that_no_needed_gradient_reads_may_be_overwritten():
    x = leaf([1.0])
    y = x * 1
    out = y * opgrad.tensor([5.0])
    y.zero_()
    out.backward()
    assert x.grad.item() == 5


def test_accumulating_into_a_saved_grad_is_caught():
    x, w = leaf([1.0]), leaf([1.0])
    x.sum().backward()
    out = w * x.grad
    x.sum().backward()
    with pytest.raises(RuntimeError, match="inplace"):
        out.backward()


def test_a_tensor_that_a_transform_saved_cannot_change_its_shape_unnoticed():
    def f(x):
        factor = opgrad.tensor([[1.0, 2.0], [3.0, 4.0]])
        out = (x * factor).sum()
        factor.t_()
        return out

    with pytest.raises(RuntimeError, match="inplace"):
        opgrad.func.grad(f)(opgrad.ones(2, 2))


def test_inside_func_grad_only_its_own_graph_can_be_differentiated():
    weight = leaf(2.0)
    inner = lambda x: grad(x**3 * weight, x, create_graph=True)[0]  # noqa: E731
    assert opgrad.func.grad(inner)(weight.detach()).item() == 24
    with pytest.raises(RuntimeError, match=r"graph of one func.grad"):
        opgrad.func.grad(lambda x: grad(x * weight, weight, allow_unused=True)[0])(leaf(1.0))
    with pytest.raises(RuntimeError, match="cannot run inside"):
        opgrad.func.grad(lambda x: (x * weight).backward())(leaf(1.0))


def test_grad_modes_nest_decorate_and_pause_in_generators():
    x = leaf(1.0)

    @opgrad.no_grad()
    def products():
        yield x * 2
        with opgrad.autograd.enable_grad():
            made = x * 2
        yield made

    assert [(y.requires_grad, opgrad.is_grad_enabled()) for y in products()] == [
        (False, True),
        (True, True),
    ]
    with opgrad.set_grad_enabled(False):
        assert np.array_equal(x.numpy(), 1.0)
        assert opgrad.enable_grad()(opgrad.exp)(x).requires_grad
        assert opgrad.func.jvp(opgrad.sin, (x * 0,), (x,))[1].item() == 1
    assert opgrad.is_grad_enabled()
    with pytest.raises(RuntimeError, match="detach"):
        x.numpy()


def test_inputs_to_differentiate_may_be_named():
    x, y = (opgrad.ones((), requires_grad=True) for _ in range(2))
    assert opgrad.autograd.grad(2 * x + y, {"x": x}) == {"x": 2}
    (2 * x + y).backward(inputs={"y": y})
    assert (x.grad, y.grad) == (None, 1)


def test_no_grad_affects_only_the_thread_that_entered_it():
    """Grad mode belongs to one thread, and a new thread starts with it enabled."""
    x = leaf([3.0, -1.0])
    results = []
    with opgrad.no_grad():
        worker = threading.Thread(target=lambda: results.append((x * x).sum()))
        worker.start()
        worker.join()
        assert not (x * x).requires_grad
    results[0].backward()
    check(x.grad, [6.0, -2.0])
