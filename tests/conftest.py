import collections
import random

import numpy as np
import pytest

import opgrad
from opgrad_runtime.arrays import fast, threads


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="seed of every random sample")
    parser.addoption("--sample", type=int, help="run this many tests of each file, drawn by --seed")
    parser.addoption("--check-loops", action="store_true", help="check built-in loops' indices")


def pytest_configure(config):
    if config.getoption("--check-loops"):
        from opgrad_loops import built_in

        built_in.CHECKS = True


def pytest_collection_modifyitems(config, items):
    count, seed = config.getoption("--sample"), config.getoption("--seed")
    if count is None:
        return
    # Each test draws its own rank, so a new test displaces at most one other.
    taken, dropped = collections.Counter(), set()
    for item in sorted(items, key=lambda item: random.Random(f"{seed} {item.nodeid}").random()):
        taken[item.path] += 1
        if taken[item.path] > count:
            dropped.add(item)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture(autouse=True)
def _seeded(seed):
    opgrad.manual_seed(seed)


@pytest.fixture(params=["float32", "float64"])
def draw(request, rng):
    """Draws normal arrays of a shape, in each precision."""
    return lambda *shape: rng.normal(size=shape).astype(request.param)


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads._pool, "size", 3)


@pytest.fixture
def forced(three_threads):
    """All work is compiled and split. Gives the loops that have run since."""
    pytest.importorskip("llvmlite")
    fast.runs.clear()
    with fast.forced():
        yield fast.runs


@pytest.fixture(params=[fast.disabled, fast.forced])
def either_path(request):
    """Runs a test on NumPy, and again in compiled loops."""
    with request.param():
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        seed = item.config.getoption("--seed")
        report.sections.append(("seed", f"repeat with: pytest --seed {seed} '{item.nodeid}'"))
    return report
