import copy
import importlib

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")

OPTIMISERS = [
    ("SGD", {"lr": 0.01}),
    ("SGD", {"lr": 0.01, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.5, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.8, 0.7), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.01, "weight_decay": 0.3, "maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("Adadelta", {}),
    ("Adadelta", {"rho": 0.5, "eps": 0.01, "weight_decay": 0.1, "maximize": True}),
    ("Adamax", {}),
    ("Adamax", {"betas": (0.8, 0.7), "eps": 0.01, "weight_decay": 0.1}),
    ("ASGD", {}),
    ("ASGD", {"lambd": 0.5, "t0": 2, "weight_decay": 0.1, "maximize": True}),
    ("Adafactor", {}),
    ("Adafactor", {"lr": 0.5, "eps": (0.3, 2), "d": 1.1, "weight_decay": 0.1, "maximize": True}),
    ("NAdam", {}),
    ("NAdam", {"momentum_decay": 0.5, "eps": 0.01, "weight_decay": 0.1}),
    ("NAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {}),
    ("RAdam", {"betas": (0.8, 0.9), "eps": 0.01, "weight_decay": 0.1}),
    ("RAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("Rprop", {}),
    ("Rprop", {"etas": (0.3, 2), "step_sizes": (0.002, 0.03), "maximize": True}),
]
SCHEDULES = {
    "step": lambda s, o: s.StepLR(o, 3, 0.5),
    "multi_step": lambda s, o: s.MultiStepLR(o, [0, 4, 4, 9]),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.9),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 6, 0.001),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.001),
    "even_restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 4),
    "linear": lambda s, o: s.LinearLR(o, 0.2, 0.8, 7),
    "constant": lambda s, o: s.ConstantLR(o),
    "lambda": lambda s, o: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: 0.9**e]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda e: 0.9),
    "polynomial": lambda s, o: s.PolynomialLR(o, 12, 2),
    "one_cycle": lambda s, o: s.OneCycleLR(o, [0.1, 0.2], 20),
    "three_phase": lambda s, o: s.OneCycleLR(
        o, 0.1, 20, anneal_strategy="linear", three_phase=True
    ),
    "fractional_cosine": lambda s, o: s.CosineAnnealingLR(o, 22.5),
    "cyclic": lambda s, o: s.CyclicLR(o, [0.01, 0.02], 0.1, 3),
    "halving": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 2, 5, "triangular2"),
    "shrinking": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 4, mode="exp_range", gamma=0.9),
    "scaled": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda cycle: 1 / cycle),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[1e-4, 0]),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 8), s.ExponentialLR(o, 0.5)], [5, 12]
    ),
}


@pytest.fixture(autouse=True)
def _exact_counters():
    """PyTorch keeps NAdam's product of momenta in the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def assert_same(run, **tolerance):
    np.testing.assert_allclose(run(opgrad), run(torch), **tolerance)


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [
        (name, options, dtype)
        for name, options in OPTIMISERS
        for dtype in ("float64", "complex128", "float32")
        if (name, dtype) != ("Adafactor", "complex128")  # which both refuse
    ],
)
def test_first_order_steps(name, options, dtype, rng):
    def draw(shape):
        real, imag = rng.normal(size=(2, *shape))
        return np.array(real + 1j * imag if "complex" in dtype else real, dtype)

    start = [draw(shape) for shape in [(3, 4), (), (5,)]]
    grads = [[draw(each.shape) for each in start] for _ in range(20)]

    def run(lib):
        params = [lib.tensor(each, requires_grad=True) for each in start]
        groups = [{"params": params[:1], "lr": 0.02}, {"params": params[1:]}]
        optimizer, path = getattr(lib.optim, name)(groups, **options), []
        for step, row in enumerate(grads):
            for number, (param, grad) in enumerate(zip(params, row, strict=True)):
                param.grad = None if number == 2 and step % 3 == 0 else lib.tensor(grad)
            optimizer.step()
            path.append(np.concatenate([param.detach().numpy().ravel() for param in params]))
        return path

    assert_same(run, rtol=0, atol=1e-5 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 3, "history_size": 4},
        {"max_iter": 2, "max_eval": 20, "line_search_fn": "strong_wolfe"},
        {"lr": 5, "max_iter": 2, "line_search_fn": "strong_wolfe", "history_size": 3},
        {"lr": 0.01, "max_iter": 1, "max_eval": 9, "line_search_fn": "strong_wolfe"},
    ],
)
def test_lbfgs_steps(options, rng):
    start = rng.normal(size=8)

    def run(lib):
        params = [lib.tensor(part, requires_grad=True) for part in (start[:3], start[3:])]
        optimizer = lib.optim.LBFGS(params, **options)

        def closure():
            optimizer.zero_grad()
            x = lib.cat(params)
            loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
            loss.backward()
            return loss

        return [[optimizer.step(closure).item(), *lib.cat(params).tolist()] for _ in range(20)]

    assert_same(run, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules(name, rng):
    metrics = rng.uniform(size=20)

    def run(lib):
        groups = [{"params": [lib.zeros(1)], "lr": lr} for lr in (0.1, 0.03)]
        optimizer = lib.optim.Adam(groups)
        scheduler, path = SCHEDULES[name](lib.optim.lr_scheduler, optimizer), []
        for metric in metrics:
            first, second = optimizer.param_groups
            path.append([first["lr"], second["lr"], first["betas"][0], *scheduler.get_last_lr()])
            optimizer.step()
            scheduler.step(*[metric] * (name == "plateau"))
        return path

    assert_same(run, rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize(("epochs", "strategy"), [(0, "cos"), (4, "cos"), (5, "linear")])
def test_annealing_for_averaging(epochs, strategy):
    def run(lib):
        optimizer = lib.optim.SGD([lib.zeros(1)], 0.5)
        scheduler, path = lib.optim.swa_utils.SWALR(optimizer, 0.05, epochs, strategy), []
        for step in range(8):
            path += scheduler.get_last_lr()
            optimizer.param_groups[0]["lr"] *= 0.5 if step == 1 else 1
            optimizer.step()
            scheduler.step()
        return path

    assert_same(run, rtol=1e-10)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        lambda swa: {"avg_fn": swa.get_swa_avg_fn()},
        lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.7)},
        lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7)},
        lambda swa: {},
    ],
)
def test_averaged_models(options, use_buffers, rng):
    batches = rng.normal(size=(4, 5, 2))

    def run(lib):
        swa, model = lib.optim.swa_utils, lib.nn.BatchNorm1d(2).double()
        average, path = swa.AveragedModel(model, use_buffers=use_buffers, **options(swa)), []
        for batch in map(lib.tensor, batches):
            model(batch)
            model.weight.data.add_(batch[0])
            average.update_parameters(model)
            path.append(average.eval()(batch).tolist())
        swa.update_bn([[lib.tensor(batch), None] for batch in batches], average)
        return [*path, average(lib.tensor(batches[0])).tolist()]

    assert_same(run, rtol=1e-10)


def test_hooks_run_in_the_same_order_with_the_same_arguments():
    def run(lib):
        hooks = importlib.import_module(f"{lib.__name__}.optim.optimizer")
        optimizer, log = lib.optim.SGD([lib.zeros(1)], 0.5), []

        def note(label, result=None):
            return lambda own, *rest: (
                log.append((label, own is optimizer, *map(len, rest))) or result
            )

        optimizer.register_step_pre_hook(note("pre", ((optimizer,), {"closure": lambda: 7})))
        optimizer.register_step_post_hook(note("post"))
        optimizer.register_step_post_hook(note("removed")).remove()
        optimizer.register_state_dict_pre_hook(note("saving"))
        optimizer.register_state_dict_pre_hook(note("saving first"), prepend=True)
        optimizer.register_state_dict_post_hook(lambda own, state: {**state, "more": 1})
        optimizer.register_load_state_dict_pre_hook(note("loading"))
        optimizer.register_load_state_dict_post_hook(note("loaded"))
        with (
            hooks.register_optimizer_step_pre_hook(note("all pre")),
            hooks.register_optimizer_step_post_hook(note("all post")),
        ):
            log.append(optimizer.step())
        optimizer.load_state_dict(optimizer.state_dict())
        copy.deepcopy(optimizer).step()
        return log

    assert run(opgrad) == run(torch)
