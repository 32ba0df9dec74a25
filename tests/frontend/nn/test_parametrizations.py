import copy
import pickle

import pytest

import opgrad
from opgrad import func, nn
from opgrad.nn.utils import parametrizations, parametrize
from opgrad.testing import assert_close

FORMS = [
    nn.utils.weight_norm,
    nn.utils.spectral_norm,
    parametrizations.weight_norm,
    parametrizations.spectral_norm,
    parametrizations.orthogonal,
]


@pytest.mark.parametrize("normalise", FORMS)
def test_every_mode_and_order(normalise):
    layer, x = normalise(nn.Linear(3, 2).double()).eval(), opgrad.randn(4, 3).double()

    def call(weights):
        return func.functional_call(layer, weights, x)

    weights = [dict(layer.named_parameters())]
    assert opgrad.autograd.gradcheck(call, weights, check_forward_ad=True)
    assert opgrad.autograd.gradgradcheck(call, weights)


@pytest.mark.parametrize("normalise", FORMS)
@pytest.mark.filterwarnings("ignore:compile")  # the older forms run eagerly
def test_training_under_a_transform_and_compiled(normalise, seed):
    def build():
        opgrad.manual_seed(seed)
        return normalise(nn.Linear(3, 2))

    x, plain, transformed, compiled = opgrad.randn(4, 3), build(), build(), opgrad.compile(build())
    for _ in range(3):
        weights = dict(transformed.named_parameters())
        expected = opgrad.autograd.grad(plain(x).square().sum(), dict(plain.named_parameters()))
        found = func.grad(lambda w: func.functional_call(transformed, w, x).square().sum())(weights)
        assert_close(found, expected)
        found = opgrad.autograd.grad(compiled(x).square().sum(), dict(compiled.named_parameters()))
        assert_close(found, expected)


@pytest.mark.parametrize(
    ("normalise", "remove"),
    [
        (nn.utils.spectral_norm, nn.utils.remove_spectral_norm),
        (parametrizations.spectral_norm, parametrize.remove_parametrizations),
    ],
)
def test_the_largest_singular_value_becomes_one(normalise, remove):
    layer = nn.Linear(2, 2, dtype=opgrad.complex128)
    layer.weight.data.copy_(opgrad.tensor([[3j, 1], [2, 0.5]]))
    normalise(layer, n_power_iterations=100)(opgrad.ones(2, dtype=opgrad.complex128))
    remove(layer, "weight")
    assert list(layer.state_dict()) == ["bias", "weight"] and type(layer) is nn.Linear
    assert opgrad.linalg.svdvals(layer.weight)[0].item() == pytest.approx(1)
    with pytest.raises(ValueError, match="`weight` of Linear"):
        remove(layer, "weight")


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent(twin_of):
    layer, x = parametrizations.weight_norm(nn.Linear(3, 2)), opgrad.randn(3)
    twin = parametrize.remove_parametrizations(twin_of(layer), "weight")
    assert parametrize.is_parametrized(layer, "weight") and not parametrize.is_parametrized(twin)
    assert parametrize.type_before_parametrizations(layer) is type(twin) is nn.Linear
    assert_close(twin(x), layer(x))


@pytest.mark.parametrize("dtype", [opgrad.float64, opgrad.complex128])
def test_an_orthogonal_weight_stays_so_under_weight_decay(dtype):
    layer = parametrizations.orthogonal(nn.Linear(2, 4, dtype=dtype))
    layer.weight = start = opgrad.linalg.qr(opgrad.randn(4, 2, dtype=dtype)).Q
    assert_close(layer.weight, start)
    layer(opgrad.randn(2, dtype=dtype)).real.sum().backward()
    opgrad.optim.AdamW(layer.parameters(), 0.1).step()
    assert not layer.weight.allclose(start)
    assert_close(layer.weight.mH @ layer.weight, opgrad.eye(2, dtype=dtype))


def test_the_newer_weight_norm_loads_the_state_of_the_older():
    old, new = nn.utils.weight_norm(nn.Linear(3, 2)), parametrizations.weight_norm(nn.Linear(3, 2))
    new.load_state_dict(old.state_dict())
    assert_close(new.weight, old.weight)


def test_caching_lasts_to_the_end_of_the_outermost_block():
    layer = parametrize.register_parametrization(nn.BatchNorm1d(2), "running_var", nn.Softplus())
    with parametrize.cached():
        with parametrize.cached():
            first = layer.running_var
        assert layer.running_var is first
    assert layer.running_var is not first
    assert "parametrizations.running_var.original" in dict(layer.named_buffers())


def test_refusals_leave_the_module_as_it_was():
    layer = nn.Linear(3, 2)
    weight = layer.weight
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    with pytest.raises(ValueError, match="no parameter or buffer `weights`"):
        parametrize.register_parametrization(layer, "weights", nn.Tanh())
    assert type(layer) is nn.Linear and layer.weight is weight
    parametrize.register_parametrization(layer, "weight", nn.Tanh())
    with pytest.raises(RuntimeError, match="Tanh has no right_inverse"):
        layer.weight = opgrad.zeros(2, 3)
    with pytest.raises(TypeError, match="only a plain tensor"):
        layer.weight = weight
    with pytest.raises(AttributeError, match="weights"):
        _ = layer.weights
    assert_close(layer.weight, weight.tanh())
