import copy
import pickle

import pytest

import opgrad
from opgrad import nn
from opgrad.func import grad
from opgrad.nn.modules.module import register_module_forward_hook


class Product(nn.Module):
    def forward(self, x, y, scale=1):
        return x * y * scale, x + y


def leaves(*values):
    return [opgrad.tensor(float(value), requires_grad=True) for value in values]


def test_forward_hooks_change_arguments_and_results_in_order():
    module = Product()
    module.register_forward_pre_hook(lambda _, args: (args[0] + 1, args[1]))
    module.register_forward_pre_hook(lambda _, args, kw: (args, {"scale": 10}), with_kwargs=True)
    last = module.register_forward_hook(lambda _, args, result: result + 1)
    module.register_forward_hook(lambda _, args, result: result[0], prepend=True)
    assert module(1, 3) == 61
    last.remove()
    assert module(1, 3) == 60


def test_only_an_always_call_hook_runs_after_an_error():
    module, calls = Product(), []
    module.register_forward_hook(lambda *_: calls.append("plain"))
    module.register_forward_hook(lambda *_: calls.append("always"), always_call=True)
    with pytest.raises(TypeError):
        module(1, None)
    assert calls == ["always"]


def test_a_global_hook_sees_every_module_until_removed():
    model, seen = nn.Sequential(nn.Tanh()), []
    with register_module_forward_hook(lambda module, *_: seen.append(module)):
        model(opgrad.ones(1))
    model(opgrad.ones(1))
    assert seen == [model[0], model]


def test_backward_hooks_see_and_change_only_the_modules_gradients():
    module, seen, (x, y) = Product(), [], leaves(2, 3)

    def hook(_, grad_input, grad_output):
        seen.append([None if g is None else g.item() for g in (*grad_input, *grad_output)])
        return grad_input[0] * 10, None, None

    module.register_full_backward_pre_hook(lambda _, grads: (grads[0] * 2, grads[1]))
    module.register_full_backward_hook(hook)
    (module(x, y, 1)[0] + x).backward()
    assert seen == [[6, 4, None, 2, None]]
    assert (x.grad.item(), y.grad) == (61, None)


def test_a_backward_hook_runs_when_only_parameters_need_gradients():
    layer, seen = nn.Linear(2, 1), []
    layer.register_full_backward_hook(lambda _, ins, outs: seen.append((ins, outs[0].item())))
    (3 * layer(opgrad.ones(2))).sum().backward()
    assert seen == [((None,), 3)]
    assert layer.weight.grad.tolist() == [[3, 3]]


def test_second_derivatives_pass_through_backward_hooks():
    module, [x] = Product(), leaves(2)
    module.register_full_backward_hook(lambda *_: None)
    [slope] = opgrad.autograd.grad(module(x, x)[0] ** 2, x, create_graph=True)
    assert (slope.item(), opgrad.autograd.grad(slope, x)[0].item()) == (32, 48)


@pytest.mark.parametrize("returned", [(), (opgrad.ones(3),)])
def test_a_backward_hook_must_return_fitting_gradients(returned):
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda *_: returned)
    with pytest.raises(RuntimeError, match="a backward hook must"):
        layer(*leaves(1)).backward()


def test_backward_hooks_are_refused_inside_a_transform():
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda *_: None)
    with pytest.raises(NotImplementedError, match="inside a transform"):
        grad(layer)(opgrad.tensor(1.0))


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copied_handle_removes_the_copied_hook(twin_of):
    layer = nn.Identity()
    layer.handle = layer.register_forward_pre_hook(max)
    twin = twin_of(layer)
    twin.handle.remove()
    assert twin(1) == 1
    with pytest.raises(TypeError, match="not supported"):
        layer(1)
