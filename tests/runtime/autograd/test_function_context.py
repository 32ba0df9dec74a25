"""The `ctx` of an `autograd.Function`: one object, whose saved tensors keep their history."""

import gc
import math
import weakref

import pytest

import opgrad
from opgrad import nn
from opgrad.autograd import Function, forward_ad
from opgrad.func import grad, jvp, vmap


def leaf(data):
    return opgrad.tensor(data, dtype=opgrad.float64, requires_grad=True)


class Product(Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b

    @staticmethod
    def backward(ctx, g):
        a, b = ctx.saved_tensors
        return g * b if a.requires_grad else None, g * a if b.requires_grad else None


def test_a_backward_that_asks_what_requires_grad_works_in_every_mode():
    def f(a):
        return Product.apply(a * 1, opgrad.full_like(a, 3)) + a

    a = leaf(2.0)
    f(a).backward()
    x = a.detach()
    assert a.grad.item() == grad(f)(x).item() == jvp(f, (x,), (x / 2,))[1].item() == 4
    assert vmap(grad(f))(x[None]).tolist() == [4]
    assert not grad(f)(x).requires_grad
    with forward_ad.dual_level():
        assert opgrad.autograd.grad(f(forward_ad.make_dual(a, x)), a)[0].item() == 4


def test_saved_tensors_are_the_inputs_and_have_the_history_of_the_output():
    weight, seen = nn.Parameter(opgrad.ones(())), []

    class Exp(Function):
        @staticmethod
        def forward(ctx, x):
            out = x.exp()
            ctx.save_for_backward(x, out, x.sin())
            return out

        @staticmethod
        def backward(ctx, g):
            seen.extend(ctx.saved_tensors)
            return g * seen[1]

    out = Exp.apply(weight)
    assert out.grad_fn.saved_tensors[0] is weight
    out.backward()
    assert seen[0] is weight
    assert seen[1].grad_fn is out.grad_fn
    assert not seen[2].requires_grad
    assert not weight.grad.requires_grad
    with pytest.raises(RuntimeError, match="released"):
        _ = out.grad_fn.saved_tensors


def test_an_adjoint_solver_differentiates_for_the_saved_parameters():
    steps, field = 5, nn.Sequential(nn.Linear(2, 2), nn.Tanh()).double()

    def solve(y):
        path = [y]
        for _ in range(steps):
            path.append(path[-1] + field(path[-1]) / steps)
        return opgrad.stack(path)

    class Adjoint(Function):
        @staticmethod
        def forward(ctx, y, *params):
            path = solve(y)
            ctx.save_for_backward(path, *params)
            return path

        @staticmethod
        def backward(ctx, g):
            path, *params = ctx.saved_tensors
            adjoint, totals = g[-1], [0] * len(params)
            for step in reversed(range(steps)):
                with opgrad.enable_grad():
                    y = path[step].detach().requires_grad_()
                    dy, *more = opgrad.autograd.grad(field(y) / steps, (y, *params), adjoint)
                adjoint = adjoint + dy + g[step]
                totals = [a + b for a, b in zip(totals, more, strict=True)]
            return adjoint, *totals

    inputs = leaf([0.3, -1.0]), *field.parameters()
    opgrad.testing.assert_close(
        opgrad.autograd.grad(Adjoint.apply(*inputs).square().sum(), inputs),
        opgrad.autograd.grad(solve(inputs[0]).square().sum(), inputs),
    )


def test_a_reversible_layer_rebuilds_its_input_and_fills_grad():
    layer = nn.Linear(2, 2).double()

    class Reversible(Function):
        @staticmethod
        def forward(ctx, a, b):
            out = a + layer(b).tanh()
            ctx.outputs = [out.detach(), b.detach()]
            return out

        @staticmethod
        def backward(ctx, g):
            b = ctx.outputs.pop()
            del ctx.outputs
            with opgrad.enable_grad():
                b.requires_grad = True
                layer(b).tanh().backward(g)
            return g, b.grad

    a, b = leaf([1.0, 2.0]), leaf([0.5, -1.0])
    Reversible.apply(a, b).sum().backward()
    expected = opgrad.autograd.grad((a + layer(b).tanh()).sum(), (b, layer.weight))
    opgrad.testing.assert_close((b.grad, layer.weight.grad), expected)


def test_backward_may_differentiate_for_a_saved_input_itself():
    class Sine(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            with opgrad.enable_grad():
                return opgrad.autograd.grad(ctx.saved_tensors[0].sin(), ctx.saved_tensors, g)

    x = leaf(0.5)
    Sine.apply(x * 2).backward()
    assert x.grad.item() == pytest.approx(2 * math.cos(1))
    assert grad(Sine.apply)(x.detach()).item() == pytest.approx(math.cos(0.5))


def test_one_context_serves_forward_backward_and_grad_fn():
    contexts, shared = [], {"scale": opgrad.ones(())}

    class Counted(Function):
        @staticmethod
        def forward(ctx, x):
            contexts.append(ctx)
            ctx.calls, ctx.shared = 0, shared
            return x.clone()

        @staticmethod
        def backward(ctx, g):
            contexts.append(ctx)
            ctx.calls += 1
            ctx.shared["seen"] = ctx.calls
            return g * ctx.calls * ctx.shared["scale"]

    x = leaf(1.0)
    y = Counted.apply(x)
    y.backward(retain_graph=True)
    y.backward(retain_graph=True)
    assert (x.grad.item(), y.grad_fn.calls, shared["seen"]) == (3, 2, 2)
    y.grad_fn.calls = 9
    y.backward()
    assert x.grad.item() == 13
    assert all(each is contexts[0] for each in contexts)
    assert not hasattr(y.grad_fn, "other")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_context_that_holds_the_output_forms_no_cycle(in_place):
    class Exp(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.out = x.exp_() if in_place else x.exp()
            ctx.mark_dirty(*[x] * in_place)
            ctx.save_for_backward(ctx.out)
            return ctx.out

        @staticmethod
        def backward(ctx, g):
            return g * ctx.out

    gc.disable()
    try:
        x = leaf([1.0])
        out = Exp.apply(x * 1)
        out.backward(retain_graph=True)
        assert x.grad.item() == pytest.approx(math.e)
        memory = weakref.ref(out._data)
        del out
        assert memory() is None
    finally:
        gc.enable()
