import copy

import numpy as np
import pytest

import opgrad
from opgrad import optim
from opgrad_runtime.arrays import fast

from ...closed_forms import leaf


def test_first_steps_have_their_closed_forms():
    expected = {optim.SGD: [0.8, 1.4], optim.Adam: [0.9, 1.1], optim.AdamW: [0.899, 1.099]}
    expected |= {optim.Adagrad: [0.9, 1.1], optim.RMSprop: [0, 2]}
    for kind, after in expected.items():
        x = leaf([1, 1])
        (2 * x[0] - 4 * x[1]).backward()
        kind([x], lr=0.1).step()
        np.testing.assert_allclose(x.tolist(), after, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("SGD", "float32", {}),
        ("SGD", "float64", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("AdamW", "float32", {}),
        ("Adam", "complex128", {"amsgrad": True, "weight_decay": 0.1, "betas": (0.5, 0.5)}),
        ("RMSprop", "float64", {"momentum": 0.5, "centered": True, "weight_decay": 0.1}),
        ("Adagrad", "float32", {"weight_decay": 0.1, "maximize": True}),
    ],
)
def test_fused_steps_match_their_twins(name, dtype, options, rng):
    pytest.importorskip("llvmlite")
    start, *grads = rng.normal(size=(5, 9, 9)).astype(dtype)

    def run():
        x = opgrad.tensor(start)
        optimizer = getattr(optim, name)([x], lr=0.05, **options)
        for grad in grads:
            x.grad = opgrad.from_numpy(grad.T)
            optimizer.step()
        return x.numpy()

    loop = f"{name.lower().removesuffix('w')}_step"
    before = fast.runs[loop]
    with fast.forced():
        fused = run()
    assert fast.runs[loop] == before + 4
    np.testing.assert_allclose(fused, run(), rtol=0, atol=1e-6 if dtype == "float32" else 1e-13)


def test_a_step_between_forward_and_backward_is_noticed():
    x = leaf([1, 2])
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    optim.SGD([x], lr=0.1).step()
    with pytest.raises(RuntimeError):
        loss.backward()


def test_a_refused_step_changes_nothing():
    dense, other = leaf([1, 2]), leaf([3, 4])
    dense.grad, other.grad = opgrad.ones_like(dense), opgrad.ones_like(other).to_sparse()
    with pytest.raises(RuntimeError, match="sparse"):
        optim.Adam([dense, other]).step()
    assert dense.tolist() == [1, 2]
    optim.SGD([dense, other], lr=1).step()
    assert other.tolist() == [2, 3]


def test_state_is_copied_and_checked():
    x = leaf([1, 2])
    x.grad = opgrad.ones_like(x)
    optimizer = optim.Adam([x])
    optimizer.step()
    twin = copy.deepcopy(optimizer)
    twin.load_state_dict(optimizer.state_dict())
    twin.step()
    assert [each.state_dict()["state"][0]["step"] for each in (optimizer, twin)] == [1, 2]
    with pytest.raises(ValueError, match="exp_avg of parameter 0"):
        optim.Adam([leaf([1])]).load_state_dict(optimizer.state_dict())
    optimizer.zero_grad(set_to_none=False)
    assert x.grad.tolist() == [0, 0]


def test_bad_arguments():
    x = leaf([1])
    for params, cause in [([], "empty"), ([x * 2], "leaf"), ([x, x], "twice")]:
        with pytest.raises(ValueError, match=cause):
            optim.SGD(params)
    with pytest.raises(ValueError, match="lr must not"):
        optim.Adam([x], lr=-1)
    with pytest.raises(TypeError, match="no option 'momentum'"):
        optim.Adam([x], momentum=0.9)


def test_lbfgs_backs_away_from_where_the_loss_is_undefined():
    x = leaf([4.0])
    optimizer = optim.LBFGS([x], lr=10, max_iter=50, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (x - x.log()).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert x.item() == pytest.approx(1, abs=1e-4)


def test_warm_up_then_decay():
    optimizer, rates = optim.SGD([leaf([1])], lr=1), []
    schedules = optim.lr_scheduler
    parts = [schedules.LinearLR(optimizer, 0.5, 1, 2), schedules.ExponentialLR(optimizer, 0.1)]
    scheduler = schedules.SequentialLR(optimizer, parts, [2])
    for _ in range(5):
        rates += scheduler.get_last_lr()
        scheduler.step()
    assert rates == pytest.approx([0.5, 0.75, 1, 0.1, 0.01])


def test_a_group_added_later_joins_a_cosine_schedule():
    optimizer = optim.SGD([opgrad.ones(1)], 1.0)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, 2)
    optimizer.add_param_group({"params": [opgrad.ones(1)], "lr": 4.0})
    scheduler.step()
    assert scheduler.get_last_lr() == pytest.approx([0.5, 2])


def test_step_hooks_run_once_through_super():
    class Wrapped(optim.SGD):
        def step(self):
            return super().step()

    optimizer, calls = Wrapped([opgrad.ones(1)]), []
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    optimizer.step()
    assert calls == [1]


def test_a_scheduler_of_ones_own_can_count_its_steps():
    class Warmup(optim.lr_scheduler.LRScheduler):
        def get_lr(self):
            return [self._step_count * rate for rate in self.base_lrs]

    scheduler = Warmup(optim.SGD([opgrad.ones(1)], 1.0))
    scheduler.step()
    assert scheduler.get_last_lr() == [2]
