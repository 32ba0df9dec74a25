import pytest

from opgrad_runtime import compiled
from opgrad_runtime.compiled import threads


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads._pool, "size", 3)


@pytest.fixture
def forced(three_threads):
    """All work is compiled and split. Gives the loops that have run since."""
    pytest.importorskip("numba")
    compiled.runs.clear()
    with compiled.forced():
        yield compiled.runs
