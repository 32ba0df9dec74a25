import pytest

import opgrad
from opgrad import nn


@pytest.mark.parametrize("make", [nn.ModuleList, lambda layers: nn.Sequential(*layers)])
def test_sequences_behave_as_lists_and_stay_numbered(make):
    a, b, c, d = (nn.PReLU() for _ in range(4))
    layers = make([a, b])
    layers.append(c).insert(0, d)
    del layers[1]
    assert list(layers) == [d, b, c]
    assert list(layers.state_dict()) == ["0.weight", "1.weight", "2.weight"]
    assert list(layers[1:] + layers[:1]) == [b, c, d]
    layers[-1] = a
    assert layers.pop(2) is a and len(layers) == 2
    with pytest.raises(IndexError):
        layers[2]
    with pytest.raises(TypeError):
        layers.insert(0, opgrad.relu)


def test_appending_to_a_slice_overwrites_nothing():
    tail = nn.Sequential(nn.Tanh(), nn.ReLU(), nn.ELU())[1:]
    assert list(map(type, tail.append(nn.GELU()))) == [nn.ReLU, nn.ELU, nn.GELU]


def test_a_module_dict_registers_its_values():
    layers = nn.ModuleDict({"b": nn.PReLU(), "a": nn.PReLU()})
    layers["c"] = layers.pop("b")
    assert list(layers.state_dict()) == ["a.weight", "c.weight"]
    assert layers.c is layers["c"] and "b" not in layers
    with pytest.raises(KeyError, match="already has"):
        layers["keys"] = nn.ReLU()


def test_parameter_containers_turn_tensors_into_parameters():
    listed = nn.ParameterList([opgrad.ones(1), "text"]).append(opgrad.ones(2))
    named = nn.ParameterDict({"b": opgrad.ones(1), "a": opgrad.ones(2)})
    assert list(dict(listed.named_parameters())) == ["0", "2"]
    assert listed[1] == "text" and listed[-1].requires_grad
    assert list(named.state_dict()) == ["a", "b"]
    del named["a"]
    assert list(named) == list(named.state_dict()) == ["b"]


def test_a_parameter_dict_behaves_as_a_dict():
    both = nn.ParameterDict({"a": opgrad.ones(1)}) | {"b": opgrad.ones(1)}
    assert list(reversed(both)) == ["b", "a"] and both.popitem()[0] == "b"
    assert [name for name, _ in both.named_parameters()] == ["a"]
