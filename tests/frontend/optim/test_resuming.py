"""Optimisers and schedulers go on from saved state, in whatever order it is loaded."""

import copy

import pytest

import opgrad
from opgrad import nn, optim
from opgrad.optim import lr_scheduler as lr

SCHEDULES = {
    "step": lambda o: lr.StepLR(o, 3),
    "milestones": lambda o: lr.MultiStepLR(o, [0, 3, 4]),
    "exponential": lambda o: lr.ExponentialLR(o, 0.5),
    "constant": lambda o: lr.ConstantLR(o, total_iters=2),
    "linear": lambda o: lr.LinearLR(o, 0.1, total_iters=2),
    "polynomial": lr.PolynomialLR,
    "cosine": lambda o: lr.CosineAnnealingLR(o, 5),
    "restarts": lambda o: lr.CosineAnnealingWarmRestarts(o, 2, 2),
    "lambda": lambda o: lr.LambdaLR(o, lambda epoch: epoch / 9),
    "multiplicative": lambda o: lr.MultiplicativeLR(o, lambda _: 0.9),
    "one cycle": lambda o: lr.OneCycleLR(o, 2, 10),
    "cyclic": lambda o: lr.CyclicLR(o, 0.1, 2, 4),
    "swa": lambda o: optim.swa_utils.SWALR(o, 0.1, 5),
    "chained": lambda o: lr.ChainedScheduler([lr.LinearLR(o), lr.ExponentialLR(o, 0.5)]),
    "sequential": lambda o: lr.SequentialLR(o, [lr.LinearLR(o), lr.OneCycleLR(o, 2, 9)], [2]),
}


def sgd():
    return optim.SGD([nn.Parameter(opgrad.ones(()))], lr=1.0, momentum=0.5)


def run(scheduler, steps):
    seen = []
    for _ in range(steps):
        seen += [scheduler.optimizer.param_groups[0][name] for name in ("lr", "momentum")]
        scheduler.step()
    return seen


@pytest.mark.parametrize("build", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize(
    "order",
    ["build optimizer scheduler", "build scheduler optimizer", "optimizer build scheduler",
     "build scheduler"],
)  # fmt: skip
def test_a_scheduler_resumes_in_any_order(build, order):
    first, optimizer = build(sgd()), sgd()
    run(first, 3)
    saved = copy.deepcopy([first.optimizer.state_dict(), first.state_dict()])
    for action in order.split():
        if action == "build":
            second = build(optimizer)
        elif action == "optimizer":
            optimizer.load_state_dict(saved[0])
        else:
            second.load_state_dict(saved[1])
    assert run(second, 4) == pytest.approx(run(first, 4))


@pytest.mark.parametrize("steps", [2, 3])
@pytest.mark.parametrize(("kind", "when"), [(lr.StepLR, 3), (lr.MultiStepLR, [3])])
def test_resuming_by_last_epoch_decays_once(kind, when, steps):
    first = kind(sgd(), when)
    run(first, steps)
    assert kind(first.optimizer, when, last_epoch=2).get_last_lr() == pytest.approx([0.1])


@pytest.mark.parametrize(
    "name",
    [
        *("SGD", "ASGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adafactor"),
        *("Adamax", "NAdam", "RAdam", "Rprop"),
    ],
)
def test_state_holds_tensors_and_resumes_exactly(name):
    params = [nn.Parameter(opgrad.ones(2)) for _ in range(2)]
    first, second = (getattr(optim, name)([each]) for each in params)
    for each in params:
        each.grad = opgrad.ones(2)
    first.step()
    assert all(isinstance(each, opgrad.Tensor) for each in first.state[params[0]].values())
    second.load_state_dict(first.state_dict())
    params[1].data.copy_(params[0].data)
    first.step()
    second.step()
    opgrad.testing.assert_close(second.state_dict()["state"], first.state_dict()["state"])
    assert params[0].tolist() == params[1].tolist()


def test_parameter_names_outlast_a_state_without_them():
    layer = nn.Linear(1, 1)
    optimizer = optim.SGD(layer.named_parameters())
    optimizer.load_state_dict(optim.SGD(layer.parameters()).state_dict())
    assert optimizer.param_groups[0]["param_names"] == ["weight", "bias"]
