import pytest

from opgrad_runtime.arrays import fast, threads


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads._pool, "size", 3)


@pytest.fixture
def forced(three_threads):
    """All work is compiled and split. Gives the loops that have run since."""
    pytest.importorskip("numba")
    fast.runs.clear()
    with fast.forced():
        yield fast.runs
