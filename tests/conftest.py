import numpy as np
import pytest

import opgrad


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="seed of every random sample")


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture(autouse=True)
def _seeded(seed):
    opgrad.manual_seed(seed)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        seed = item.config.getoption("--seed")
        report.sections.append(("seed", f"repeat with: pytest --seed {seed} '{item.nodeid}'"))
    return report
