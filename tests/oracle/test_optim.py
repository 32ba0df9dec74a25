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
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[1e-4, 0]),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 8), s.ExponentialLR(o, 0.5)], [5, 12]
    ),
}


def assert_same(run, **tolerance):
    np.testing.assert_allclose(run(opgrad), run(torch), **tolerance)


@pytest.mark.parametrize("dtype", ["float64", "complex128", "float32"])
@pytest.mark.parametrize(("name", "options"), OPTIMISERS)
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
