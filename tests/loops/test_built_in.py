"""The language of built-in loops, and their machine code on disk."""

import runpy
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from opgrad_loops import built_in, cache, lanes
from opgrad_loops.backends.llvm import machine
from opgrad_runtime.arrays import fast, tiles


class Line(NamedTuple):
    slope: float
    intercept: float


@fast.loop
def affine(start, stop, x, line, out, negates):
    for i in range(start, stop):
        value = line.slope * x[i] + line.intercept
        out[i] = -value if negates else value


@pytest.mark.parametrize("step", [1, 3, -2])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_any_layout_and_dtype(step, dtype):
    x = np.arange(60, dtype=dtype)[::step]
    x.flags.writeable = step > 0
    for negates in False, True:
        out = np.zeros(len(x))
        affine(2, len(x), x, Line(0.5, 2), out, negates)
        assert out.tolist() == [0, 0, *(0.5 * x[2:] + 2) * (-1 if negates else 1)]


def test_float32_is_not_widened():
    @fast.loop(contract=False)
    def cancel(start, stop, x, out):
        out[0] = x[0] + x[1] - x[0]

    cancel(0, 1, np.float32([1e8, 1]), out := np.ones(1))
    assert out[0] == 0


def test_vectors(draw):
    @fast.loop
    def largest(start, stop, x, out):
        best = lanes.load(x, 0)
        for at in range(0, len(x), lanes.count(x)):
            best = max(best, abs(lanes.load(x, at)) * 2)
        out[0] = tiles.folded(best, max)

    largest(0, 1, x := draw(64), out := np.zeros(1))
    assert out[0] == 2 * abs(x).max()


def test_scratch_larger_than_the_workspace():
    @fast.loop
    def count(start, stop, out):
        scratch = np.zeros(stop)
        for i in range(stop):
            scratch[i * 7 % stop] += 1
        out[0] += scratch[start] + scratch[stop - 1]

    count(0, 3_000_000, out := np.zeros(1))
    assert out[0] == 2


def test_a_loop_that_would_not_bear_a_restart_is_refused():
    @fast.loop
    def late(start, stop, out):
        out[0] += 1
        scratch = np.zeros(stop)
        out[1] = scratch[start]

    with pytest.raises(Exception, match="make its arrays before it writes"):
        late(0, 3, np.zeros(2))


def test_a_read_only_array_is_not_written():
    with pytest.raises(ValueError, match="read-only"):
        affine(0, 3, np.ones(3), Line(1, 1), np.broadcast_to(0.0, 3), False)


def test_indices_are_checked_on_request(monkeypatch):
    monkeypatch.setattr(built_in, "CHECKS", True)
    with pytest.raises(AssertionError, match="out of"):
        affine(0, 4, np.ones(3), Line(1, 1), np.zeros(4), False)


@pytest.fixture
def scaled(tmp_path, monkeypatch):
    """Defines a loop afresh, runs it, and gives its result and whether it was compiled."""
    monkeypatch.setenv("OPGRAD_CACHE_DIR", str(tmp_path))

    def run(callee="x * FACTOR", factor=2):
        file = tmp_path / f"loops_{abs(hash(callee))}.py"
        file.write_text(
            f"def helper(x): return {callee}\ndef caller(start, stop, out): out[0] = helper(stop)\n"
        )
        caller = fast.loop(runpy.run_path(str(file), {"FACTOR": factor})["caller"])
        with mock.patch.object(machine, "optimised", wraps=machine.optimised) as compiling:
            caller(0, 5, out := np.zeros(1))
        return out[0], compiling.called

    return run


def test_a_changed_callee_or_constant_is_never_stale(scaled):
    assert scaled() == (10, True)
    assert scaled() == (10, False)
    assert scaled(factor=3) == (15, True)
    assert scaled(callee="x + FACTOR") == (7, True)


def test_a_damaged_cache_is_replaced(scaled):
    scaled()
    for file in cache.folder().iterdir():
        file.write_bytes(file.read_bytes()[:-100])
    assert scaled() == (10, True)
    assert scaled() == (10, False)


def test_a_cache_that_cannot_be_written(scaled):
    cache.folder().write_text("a file in the folder's place")
    assert scaled() == scaled() == (10, True)
