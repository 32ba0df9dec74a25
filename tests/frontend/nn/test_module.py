import copy
import gc
import pickle
import subprocess
import sys
import weakref

import pytest

import opgrad
from opgrad import nn
from opgrad.func import functional_call, grad, vmap
from opgrad.testing import assert_close


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
        self.body[2].weight = self.body[0].weight
        self.scale = nn.Parameter(opgrad.randn(3))
        self.shift = nn.Buffer(opgrad.randn(3))
        self.register_buffer("steps", opgrad.tensor(0), persistent=False)

    def forward(self, x):
        return self.body(x) * self.scale + self.shift


def snapshot(module):
    return {key: value.clone() for key, value in module.state_dict().items()}


def test_a_parameter_is_a_leaf_on_the_same_memory():
    data = opgrad.ones(2)
    parameter = nn.Parameter(data)
    data += 1
    result = parameter * parameter
    result.sum().backward()
    assert type(result) is opgrad.Tensor
    assert parameter.grad.tolist() == [4, 4]
    assert not data.requires_grad
    assert repr(parameter) == "Parameter containing:\ntensor([2., 2.], requires_grad=True)"


def test_members_are_listed_once_and_in_order():
    net = Net()
    names = ["scale", "body.0.weight", "body.0.bias", "body.2.bias"]
    assert list(dict(net.named_parameters())) == names
    assert list(net.state_dict()) == ["scale", "shift", *names[1:3], "body.2.weight", names[3]]
    assert list(dict(net.named_buffers())) == ["shift", "steps"]
    assert net.get_parameter("body.2.bias") is net.get_submodule("body.2").bias
    with pytest.raises(AttributeError, match="did you mean `body`"):
        net.get_submodule("bdy.0")


def test_attributes_follow_every_change_to_the_dicts():
    layer, other = nn.Linear(2, 2), opgrad.ones(2)
    layer._parameters.update(bias=other)
    assert layer.bias is other
    layer._parameters.pop("bias")
    assert not hasattr(layer, "bias")
    layer._parameters = {"bias": other}
    assert layer.bias is other and not hasattr(layer, "weight")
    del layer.bias
    layer.bias = other
    assert list(layer.parameters()) == []


def test_a_wrong_member_is_refused_and_replaces_nothing():
    net = Net()
    before = snapshot(net)
    for name, value in [("scale", opgrad.ones(3)), ("body", 3), ("shift", [1.0])]:
        with pytest.raises(TypeError, match=name):
            setattr(net, name, value)
    for name in ("a.b", "", "training", "forward", "scale"):
        with pytest.raises(KeyError):
            net.register_buffer(name, None)
    assert_close(snapshot(net), before)
    with pytest.raises(AttributeError, match="__init__"):
        Net.__new__(Net).layer = nn.Tanh()


def test_a_dropped_model_is_freed_without_the_collector():
    gc.disable()
    try:
        reference = weakref.ref(Net().scale)
        assert reference() is None
    finally:
        gc.enable()


def test_per_sample_gradients_through_functional_call():
    net, samples = Net(), opgrad.randn(4, 3)
    parameters = dict(net.named_parameters())
    gradient = grad(lambda given, x: functional_call(net, given, x).sum())
    batched = vmap(gradient, in_dims=(None, 0))(parameters, samples)
    net(samples[2]).sum().backward()
    assert_close({k: v[2] for k, v in batched.items()}, {k: v.grad for k, v in parameters.items()})
    assert net.scale is parameters["scale"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_are_independent_and_keep_ties(duplicate):
    net, x = Net(), opgrad.randn(2, 3)
    net.scale.no_decay = True
    net(x).sum().backward()
    twin = duplicate(net)
    assert_close(twin(x), net(x))
    assert twin.body[0].weight is twin.body[2].weight
    assert type(twin.scale) is nn.Parameter and twin.scale.no_decay and twin.scale.grad is None
    nn.init.zeros_(twin.scale)
    twin.shift = opgrad.ones(3)
    assert twin(x).tolist() == [[1] * 3] * 2
    assert net.scale.all() and list(twin.state_dict()) == list(net.state_dict())


def test_casting_keeps_parameters_with_their_gradients_and_hooks():
    net = Net()
    scale, seen = net.scale, []
    scale.register_hook(lambda grad: seen.append(grad.dtype))
    net(opgrad.ones(3)).sum().backward()
    first = scale.grad.clone()
    net.to(opgrad.float64)(opgrad.ones(3).double()).sum().backward()
    assert net.scale is scale and seen == [opgrad.float32, opgrad.float64]
    assert_close(scale.grad.float(), 2 * first)
    assert (net.shift.dtype, net.steps.dtype) == (opgrad.float64, opgrad.int64)


def test_a_failed_cast_changes_nothing():
    net = Net()
    with pytest.raises(TypeError, match="floating"):
        net.to(opgrad.int64)
    with pytest.raises(RuntimeError, match="requires grad"):
        net.type(opgrad.int64)
    assert {value.dtype for value in net.state_dict().values()} == {opgrad.float32}


def test_a_model_built_on_meta_takes_assigned_weights():
    source, x = nn.Linear(3, 2), opgrad.ones(3)
    layer = nn.Linear(3, 2, device="meta")
    layer.load_state_dict(source.state_dict(), assign=True)
    assert_close(layer(x), source(x))
    assert layer.weight.requires_grad
    assert layer.to("meta").to_empty(device="cpu")(x).shape == (2,)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda net, state: state.pop("body.2.bias"), "Missing.*body.2.bias"),
        (lambda net, state: state.update(steps=opgrad.ones(())), "Unexpected.*steps"),
        (lambda net, state: state.update({"body.2.bias": opgrad.ones(1)}), "size mismatch"),
        (lambda net, state: state.update({"body.2.bias": [0.0] * 3}), "must be a tensor"),
        (lambda net, state: net.register_load_state_dict_post_hook(lambda *_: 1 / 0), "zero"),
    ],
)
def test_a_failed_load_changes_nothing(spoil, message, assign):
    net, state = Net(), Net().state_dict()
    before, scale = snapshot(net), net.scale
    spoil(net, state)
    with pytest.raises((RuntimeError, ZeroDivisionError), match=message):
        net.load_state_dict(state, assign=assign)
    assert_close(snapshot(net), before, rtol=0, atol=0)
    assert net.scale is scale and net.body[0].weight is net.body[2].weight


def test_a_lenient_load_lists_the_keys():
    layer = nn.Linear(1, 1)
    keys = layer.load_state_dict({"bias": opgrad.tensor([2]), "other": 0}, strict=False)
    assert keys == (["weight"], ["other"])
    assert layer.bias.tolist() == [2] and layer.bias.dtype is opgrad.float32


def test_loading_a_modules_own_tensors_under_swapped_names():
    net = Net()
    state, before = net.state_dict(), snapshot(net)
    net.load_state_dict(state | {"scale": state["shift"], "shift": state["scale"]})
    assert_close(snapshot(net), before | {"scale": before["shift"], "shift": before["scale"]})


def test_extra_state_and_hooks_that_rename_keys():
    class Counted(nn.Linear):
        count = 0

        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count = state

    source, target = Counted(1, 1), Counted(1, 1)
    source.count = 7
    source.register_state_dict_post_hook(lambda _, s, *rest: s.update(old=s.pop("bias")))
    target.register_load_state_dict_pre_hook(lambda _, s, *rest: s.update(bias=s.pop("old")))
    state = source.state_dict()
    target.load_state_dict(state)
    assert (target.count, target.bias.item()) == (7, source.bias.item())
    assert "old" in state


def test_modes_freezing_and_zero_grad_reach_every_descendant():
    net, visited = Net(), []
    net.eval().apply(lambda module: visited.append((type(module).__name__, module.training)))
    assert visited == [(name, False) for name in ("Linear", "Tanh", "Linear", "Sequential", "Net")]
    net.body.requires_grad_(False)
    net(opgrad.ones(3)).sum().backward()
    net.zero_grad(set_to_none=False)
    assert net.scale.grad.tolist() == [0] * 3 and net.body[0].bias.grad is None
    net.zero_grad()
    assert net.scale.grad is None


def test_repr():
    assert repr(nn.Sequential(nn.ModuleList([nn.ReLU()] * 2), nn.Conv1d(1, 2, 3, padding=1))) == (
        "Sequential(\n"
        "  (0): ModuleList(\n"
        "    (0-1): 2 x ReLU()\n"
        "  )\n"
        "  (1): Conv1d(1, 2, kernel_size=(3,), stride=(1,), padding=(1,))\n"
        ")"
    )


def test_importing_opgrad_loads_no_modules():
    code = "import opgrad, sys; print([name for name in sys.modules if '.modules' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_module_that_loads_itself_is_unchanged_by_a_failed_load():
    class Growing(nn.Linear):
        def _load_from_state_dict(self, state, prefix, *args):
            self.bias.data = opgrad.zeros_like(state["bias"])
            super()._load_from_state_dict(state, prefix, *args)

    layer = Growing(1, 1)
    before = copy.deepcopy(layer.state_dict())
    with pytest.raises(RuntimeError, match=r"Unexpected keys: \['more'\]"):
        layer.load_state_dict({"weight": opgrad.ones(1, 1), "bias": opgrad.ones(3), "more": 1})
    opgrad.testing.assert_close(layer.state_dict(), before)
