"""Small things that PyTorch programs take for granted."""

import collections
import copy
import pickle

import numpy as np
import pytest

import opgrad
from opgrad import nn, optim
from opgrad.utils import data


def test_tensors_in_a_sequence_count_as_numbers():
    assert opgrad.tensor([opgrad.ones(1), opgrad.zeros(1, 1), 2]).tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match=r"opgrad\.stack"):
        opgrad.tensor([opgrad.ones(2), opgrad.ones(2)])


def test_any_sequence_is_read_as_a_list_is():
    assert opgrad.tensor(collections.deque([1.0, 2.0])).dtype is opgrad.float32
    with pytest.raises(TypeError, match="from str"):
        opgrad.tensor("12")


def test_pythons_types_stand_for_dtypes():
    dtypes = [opgrad.tensor([1], dtype=kind).dtype for kind in (bool, int, float)]
    assert dtypes == [opgrad.bool, opgrad.int64, opgrad.float64]
    with pytest.raises(TypeError, match="expected a dtype"):
        opgrad.tensor([1], dtype=np.float32)


def test_older_spellings():
    x = opgrad.ones(2)
    variable = opgrad.autograd.Variable(x, requires_grad=True)
    assert variable.requires_grad and not x.requires_grad
    assert isinstance(x, opgrad.autograd.Variable)
    assert opgrad.FloatTensor(size=(2, 1)).shape == (2, 1)
    assert nn.Linear(1, 1).type(opgrad.DoubleTensor).weight.dtype is opgrad.float64


def test_inputs_to_differentiate_may_be_named():
    x, y = (opgrad.ones((), requires_grad=True) for _ in range(2))
    assert opgrad.autograd.grad(2 * x + y, {"x": x}) == {"x": 2}
    (2 * x + y).backward(inputs={"y": y})
    assert (x.grad, y.grad) == (None, 1)


def test_a_fork_leaves_the_random_stream_where_it_was():
    with opgrad.random.fork_rng():
        inside = opgrad.rand(3)
    assert opgrad.rand(3).equal(inside)


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copied_handle_removes_the_copied_hook(twin_of):
    layer = nn.Identity()
    layer.handle = layer.register_forward_pre_hook(max)
    twin = twin_of(layer)
    twin.handle.remove()
    assert twin(1) == 1
    with pytest.raises(TypeError, match="not supported"):
        layer(1)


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


def test_a_group_added_later_joins_a_cosine_schedule():
    optimizer = optim.SGD([opgrad.ones(1)], 1.0)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, 2)
    optimizer.add_param_group({"params": [opgrad.ones(1)], "lr": 4.0})
    scheduler.step()
    assert scheduler.get_last_lr() == pytest.approx([0.5, 2])


def test_a_parameter_dict_behaves_as_a_dict():
    both = nn.ParameterDict({"a": opgrad.ones(1)}) | {"b": opgrad.ones(1)}
    assert list(reversed(both)) == ["b", "a"] and both.popitem()[0] == "b"
    assert [name for name, _ in both.named_parameters()] == ["a"]


def test_a_table_of_integers_can_be_pretrained():
    table = nn.Embedding.from_pretrained(opgrad.tensor([[4], [7]]))
    assert table(opgrad.tensor(1)).tolist() == [7]


def test_step_hooks_run_once_through_super():
    class Wrapped(optim.SGD):
        def step(self):
            return super().step()

    optimizer, calls = Wrapped([opgrad.ones(1)]), []
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    optimizer.step()
    assert calls == [1]


def test_parameter_names_outlast_a_state_without_them():
    layer = nn.Linear(1, 1)
    optimizer = optim.SGD(layer.named_parameters())
    optimizer.load_state_dict(optim.SGD(layer.parameters()).state_dict())
    assert optimizer.param_groups[0]["param_names"] == ["weight", "bias"]


def test_a_scheduler_of_ones_own_can_count_its_steps():
    class Warmup(optim.lr_scheduler.LRScheduler):
        def get_lr(self):
            return [self._step_count * rate for rate in self.base_lrs]

    scheduler = Warmup(optim.SGD([opgrad.ones(1)], 1.0))
    scheduler.step()
    assert scheduler.get_last_lr() == [2]


def test_batches_of_stacked_datasets():
    batches = iter(data.DataLoader(data.StackDataset(x=range(3), y="abc"), 2))
    assert len(batches) == 2
    assert [(each["x"].tolist(), each["y"]) for each in batches] == [
        ([0, 1], ["a", "b"]),
        ([2], ["c"]),
    ]
    with pytest.raises(ValueError, match="one length"):
        data.StackDataset(range(3), range(2))
