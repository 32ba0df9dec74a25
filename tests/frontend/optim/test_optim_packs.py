"""Small parameters are stepped together, and nothing that a program does can tell."""

import copy
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import nn, optim
from opgrad.optim._packs import Pack

SHAPES = [(3, 2), (), (4,), (0,), (4096,), (4097,)]
OPTIMISERS = {
    "SGD": {"lr": 0.1, "momentum": 0.9, "dampening": 0.5, "weight_decay": 0.1},
    "Adam": {"lr": 0.1, "weight_decay": 0.1},
    "AdamW": {"lr": 0.1, "amsgrad": True, "maximize": True},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Adagrad": {"initial_accumulator_value": 0.5, "lr_decay": 0.1},
    "Adadelta": {},
    "Adamax": {},
    "NAdam": {},
    "RAdam": {},
    "Rprop": {},
}


class Run:
    def __init__(self, name, seed):
        self.rng = np.random.default_rng(seed)
        params = [nn.Parameter(self.draw(shape)) for shape in SHAPES]
        self.optimizer = getattr(optim, name)(params, **OPTIMISERS[name])

    def draw(self, shape):
        return opgrad.tensor(self.rng.normal(size=shape))

    @property
    def params(self):
        return [each for group in self.optimizer.param_groups for each in group["params"]]

    def step(self, without=None):
        for position, each in enumerate(self.params):
            each.grad = None if position == without else self.draw(each.shape).to(each.dtype)
        self.optimizer.step()

    def buffers(self, position):
        state = self.optimizer.state[self.params[position]]
        return {name: each for name, each in state.items() if name not in ("step", "mu_product")}


def miss_a_gradient(run):
    run.step(without=0)


def assign_elements(run):
    with opgrad.no_grad():
        run.params[0][1] = 7.0
    run.params[2].detach().numpy()[0] = -3.0


def replace_data(run):
    run.params[0].data = run.draw((2, 3)).t()


def tie(run):
    run.params[1].data = run.params[2].data[0]


def add_a_group(run):
    run.optimizer.add_param_group({"params": [nn.Parameter(run.draw((2,))) for _ in range(2)]})
    run.step()
    run.optimizer.param_groups.reverse()


def change_options(run):
    group = run.optimizer.param_groups[0]
    flipped = {name: not group[name] for name in ("amsgrad", "centered") if name in group}
    group.update(flipped, lr=0.03, maximize=not group["maximize"])


def write_to_state(run):
    for each in run.buffers(0).values():
        each.mul_(0.5)


def replace_state(run):
    for name, each in run.buffers(2).items():
        run.optimizer.state[run.params[2]][name] = each * 0.5


def forget_state(run):
    run.optimizer.state[run.params[0]].clear()


def retype(run):
    run.optimizer.zero_grad()
    run.optimizer.state.clear()
    for each in run.params:
        each.data = each.data.float()


def save_and_load(run):
    file = io.BytesIO()
    opgrad.save(run.optimizer.state_dict(), file)
    run.step()
    file.seek(0)
    run.optimizer.load_state_dict(opgrad.load(file))


def deepcopy(run):
    original, run.optimizer = run.optimizer, copy.deepcopy(run.optimizer)
    original.step()


def unpickle(run):
    run.optimizer = pickle.loads(pickle.dumps(run.optimizer))


EVENTS = [
    miss_a_gradient,
    assign_elements,
    replace_data,
    tie,
    add_a_group,
    change_options,
    write_to_state,
    replace_state,
    forget_state,
    retype,
    save_and_load,
    deepcopy,
    unpickle,
]


def trained(name, seed, event, frozen=None):
    run = Run(name, seed)
    run.step(without=frozen)
    run.step()
    event(run)
    run.step()
    run.step()
    states = [each for at in range(len(run.params)) for each in run.buffers(at).values()]
    return [each.detach().numpy() for each in (*run.params, *states)]


@pytest.mark.parametrize("frozen", [None, 2])
@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("name", OPTIMISERS)
def test_together_is_as_one_by_one(name, event, frozen, seed, monkeypatch):
    together = trained(name, seed, event, frozen)
    monkeypatch.setattr(Pack, "candidates", lambda entries: [])
    for found, expected in zip(together, trained(name, seed, event, frozen), strict=True):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9, strict=True)


def test_only_small_parameters_are_packed(seed):
    run = Run("Adam", seed)
    run.step()
    assert [param.shape for param, *_ in run.optimizer._packs[0].members] == [
        (3, 2),
        (),
        (4,),
        (4096,),
    ]


def test_parameters_on_one_block_both_take_effect():
    first = nn.Parameter(opgrad.zeros(3))
    second = nn.Parameter(first.data)
    first.grad, second.grad = opgrad.ones(3), opgrad.ones(3)
    optim.SGD([first, second], lr=1, momentum=0.5).step()
    assert first.tolist() == [-2, -2, -2]


def test_a_step_is_seen_as_a_write(seed):
    run = Run("Adam", seed)
    run.step()
    loss = run.params[0].sin().sum()
    run.step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_state_of_another_dtype_is_refused_before_any_write(seed):
    run = Run("Adam", seed)
    run.step()
    before = run.params[0].tolist()
    run.optimizer.zero_grad()
    run.params[2].data = run.params[2].data.float()
    with pytest.raises(RuntimeError, match="its parameter is now a float32"):
        run.step()
    assert run.params[0].tolist() == before
