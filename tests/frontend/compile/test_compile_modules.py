"""Compiled functions follow changes to modules and to the holders of captured tensors."""

import collections
import copy
import dataclasses
import pickle
import warnings

import pytest

import opgrad
from opgrad import nn
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.arrays import fast as compiled

pytestmark = pytest.mark.filterwarnings("error:compile")


@pytest.fixture(autouse=True)
def _without_native_code():
    with compiled.disabled():
        yield


def network():
    return nn.Sequential(nn.Linear(3, 3, bias=False), nn.LeakyReLU(0.1), nn.Dropout(0.0))


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net.append(nn.Tanh()),
        lambda net: setattr(net[0], "bias", nn.Parameter(opgrad.ones(3))),
        lambda net: setattr(net[2], "p", 1.0),
        lambda net: net[0].register_forward_hook(lambda module, args, output: output * 2),
    ],
)
def test_a_changed_module_is_traced_again(change):
    net, x = network(), opgrad.randn(4, 3)
    fast = opgrad.compile(net)
    before = [fast(x), fast(x)][1]
    change(net)
    for _ in range(2):
        assert fast(x).allclose(net(x))
        assert not fast(x).allclose(before)
    assert "def " in fast.source(x)


@dataclasses.dataclass(slots=True)
class Slotted:
    w: object


def read(holder):
    return holder.w


def write(holder, tensor):
    holder.w = tensor


@pytest.mark.parametrize(
    ("hold", "get", "put"),
    [
        (Slotted, read, write),
        (lambda t: type("Holder", (), {"w": t}), read, write),
        (lambda t: type("Holder", (), {"w": t})(), read, write),
        (lambda t: collections.deque([t], 1), lambda h: h[0], collections.deque.append),
        (lambda t: [t], lambda h: h[-1], list.append),
        (lambda t: {1: t}, lambda h: h[max(h)], lambda h, t: h.update({2: t})),
    ],
)
def test_a_captured_tensor_is_found_wherever_it_is_held(hold, get, put):
    holder, x = hold(opgrad.tensor(2.0)), opgrad.tensor(3.0)
    fast = opgrad.compile(lambda x: x * get(holder))
    assert [fast(x).item(), fast(x).item()] == [6, 6]
    put(holder, opgrad.tensor(5.0))
    assert fast(x).item() == 15


def test_an_inherited_method_reads_its_captured_tensor_afresh():
    scale = opgrad.tensor(2.0)

    class Base(nn.Module):
        def forward(self, x):
            return x * scale

    fast = opgrad.compile(type("Child", (Base,), {})())
    fast(opgrad.ones(()))
    scale = opgrad.tensor(5.0)
    assert fast(opgrad.ones(())).item() == 5


def test_a_module_that_counts_its_calls_runs_eagerly():
    class Counter(nn.Module):
        steps = 0

        def forward(self, x):
            self.steps += 1
            return x * self.steps

    fast = opgrad.compile(Counter())
    with pytest.warns(UserWarning, match="Python state"):
        assert [fast(opgrad.ones(())).item() for _ in range(4)] == [1, 2, 3, 4]


def test_a_compiled_module_is_a_module():
    inner, x = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)), opgrad.randn(4, 3)
    plain = nn.Sequential(copy.deepcopy(inner), nn.Tanh())
    model = nn.Sequential(opgrad.compile(inner), nn.Tanh())
    for fast in (model, opgrad.compile(model)):
        for training in (True, True, True, False, False):
            assert fast.train(training)(x).allclose(plain.train(training)(x), atol=1e-5)
            assert inner.training == training
    assert model[0][:1](x).allclose(inner[0](x))
    assert list(model.parameters()) == list(inner.parameters())
    assert list(model.state_dict()) == list(plain.state_dict())
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin(x).allclose(plain(x), atol=1e-5)
        assert "def " in twin[0].source(x)
        nn.init.zeros_(twin[0][1].weight)
        assert not twin(x).any()
        assert model(x).allclose(plain(x), atol=1e-5)


def running_total(state, x):
    state["kept"] = state.get("kept", 0) + x
    return state["kept"]


def change_since_last(state, x):
    change, state["kept"] = x - state.get("kept", 0), x
    return change


@pytest.mark.parametrize("start", [{}, {"kept": opgrad.zeros(())}])
@pytest.mark.parametrize(
    ("step", "expected"), [(running_total, [2, 4, 6, 8]), (change_since_last, [2, 0, 0, 0])]
)
def test_state_may_keep_an_output_or_an_argument(step, expected, start):
    state, x = dict(start), opgrad.tensor(2.0)
    fast = opgrad.compile(lambda x: step(state, x))
    with warnings.catch_warnings(action="ignore"):
        assert [fast(x).item() for _ in expected] == expected


def test_a_generator_may_be_given_or_replaced():
    def seeded(seed):
        return opgrad.Generator().manual_seed(seed)

    def draw(generator):
        return opgrad.rand(2, generator=generator).sin()

    given, captured = opgrad.compile(draw), opgrad.compile(lambda: draw(held))
    for seed in (1, 2):
        ours, held, plain = seeded(seed), seeded(seed), seeded(seed)
        for _ in range(3):
            assert given(ours).tolist() == captured().tolist() == draw(plain).tolist()


def test_a_compiled_function_may_be_checkpointed_and_the_reverse():
    def wave(x):
        return x.sin().exp()

    fast, outer = opgrad.compile(wave), opgrad.compile(lambda x: checkpoint(wave, x))
    for function in (lambda x: checkpoint(fast, x), outer) * 3:
        x = opgrad.randn(3, requires_grad=True)
        function(x).sum().backward()
        assert x.grad.allclose(x.cos() * wave(x))
