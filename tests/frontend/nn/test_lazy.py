import copy
import pickle

import pytest

import opgrad
from opgrad import nn
from opgrad.nn.parameter import is_lazy
from opgrad.testing import assert_close


def network():
    return nn.Sequential(nn.LazyConv1d(4, 2), nn.LazyBatchNorm1d(), nn.Flatten(), nn.LazyLinear(2))


def test_an_optimiser_built_before_the_first_call_trains_the_same_parameters():
    model = network().double()
    model[0].bias.requires_grad = False
    optimizer = opgrad.optim.SGD(model.parameters(), 0.1)
    optimizer.zero_grad()
    model(opgrad.randn(5, 3, 4).double()).square().sum().backward()
    before = model[3].weight.clone()
    optimizer.step()
    assert (model[0].in_channels, model[1].num_features, model[3].in_features) == (3, 4, 12)
    assert type(model[3].weight) is nn.Parameter and not model[3].weight.equal(before)
    assert model[0].bias.grad is None and model[1].running_var.dtype is opgrad.float64


@pytest.mark.parametrize(
    "use",
    [
        lambda w: w * 2,
        lambda w: w.sum(),
        lambda w: w.shape,
        lambda w: w.numel(),
        lambda w: opgrad.cat([w, opgrad.ones(1)]),
        lambda w: w.data.normal_(),
        lambda w: opgrad.save(w, "unwritten"),
        nn.init.zeros_,
    ],
)
def test_an_uninitialised_tensor_cannot_pass_for_an_empty_one(use):
    with pytest.raises(ValueError, match="no shape or elements yet"):
        use(nn.LazyLinear(2).weight)


@pytest.mark.parametrize("assign", [False, True])
def test_a_loaded_state_gives_the_shapes_and_outlasts_the_first_call(assign):
    trained, fresh, x = network(), network(), opgrad.randn(5, 3, 4)
    trained(x)
    fresh.load_state_dict(trained.state_dict(), assign=assign)
    assert_close(fresh.eval()(x), trained.eval()(x))
    assert repr(fresh) == repr(trained)


def test_the_first_call_fills_only_what_was_not_loaded():
    layer = nn.LazyLinear(2)
    layer.load_state_dict({"weight": opgrad.ones(2, 3)}, strict=False)
    with pytest.raises(RuntimeError, match=r"needs a weight of shape \(2, 4\)"):
        layer(opgrad.ones(4))
    assert_close(layer(opgrad.ones(3)), 3 + layer.bias)
    assert layer.bias.all()


def test_a_failed_load_leaves_a_module_lazy():
    layer = nn.LazyLinear(2)
    layer.register_load_state_dict_post_hook(lambda module, keys: None)
    with pytest.raises(RuntimeError, match="Missing"):
        layer.load_state_dict({"weight": opgrad.ones(2, 3)})
    with pytest.raises(RuntimeError, match="weight is uninitialised"):
        nn.Linear(3, 2).load_state_dict(layer.state_dict())
    assert is_lazy(layer.weight) and layer(opgrad.ones(7)).requires_grad


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_find_their_own_shapes(twin_of):
    model = network()
    twin = twin_of(model)
    twin(opgrad.randn(2, 3, 4))
    assert model[0].has_uninitialized_params()
    model(opgrad.randn(2, 5, 4))
    assert (twin[0].weight.shape[1], model[0].weight.shape[1]) == (3, 5)
    assert twin[0].weight.requires_grad


def test_a_lazy_module_of_ones_own():
    class Shift(nn.modules.lazy.LazyModuleMixin, nn.Module):
        def __init__(self):
            super().__init__()
            self.offset = nn.UninitializedParameter()

        def initialize_parameters(self, x):
            self.offset.materialize(x.shape[1:])
            self.offset.copy_(x.mean(0))

        def forward(self, x):
            return x - self.offset

    layer = Shift()
    assert layer(opgrad.tensor([[1.0], [3.0]])).tolist() == [[-1], [1]]
    assert layer(opgrad.tensor([[5.0]])).tolist() == [[3]]
