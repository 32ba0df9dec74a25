"""One call of machine code, shared among threads."""

import concurrent.futures

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from opgrad_loops import built_in
from opgrad_runtime.arrays import fast

pytestmark = pytest.mark.usefixtures("forced")


@fast.loop
def mark(start, stop, visits, firsts):
    for i in range(start, stop):
        visits[i] += 1
        firsts[i] = start


def marked(count):
    visits, firsts = np.zeros((2, count), np.int64)
    fast.split(mark, count, visits, firsts, work=10**6)
    return visits.tolist(), firsts.tolist()


def test_each_step_runs_once_in_parts_that_repeat():
    assert marked(2) == ([1, 1], [0, 1])
    for _ in range(2000):
        assert marked(7) == ([1] * 7, [0, 0, 2, 2, 4, 4, 4])


def test_callers_that_find_the_board_taken_run_their_own_parts():
    counts = [30_000 + n for n in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        assert list(callers.map(marked, counts)) == list(map(marked, counts))


def test_only_a_part_that_lacks_memory_runs_again():
    @fast.loop
    def count(start, stop, sizes, out):
        scratch = np.zeros(sizes[start])
        for i in range(len(scratch)):
            scratch[i * 7 % len(scratch)] += 1
        out[start] += scratch[-1]

    fast.split(count, 3, np.array([5, 20_000_003, 5]), out := np.zeros(3), work=10**6)
    assert out.tolist() == [1, 1, 1]


def test_a_failure_in_any_part_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(built_in, "CHECKS", True)

    @fast.loop
    def pick(start, stop, at, out):
        out[start] = at[at[start]]

    for part in range(3):
        at = np.zeros(3, np.int64)
        at[part] = 17
        with pytest.raises(AssertionError, match="17"):
            fast.split(pick, 3, at, np.zeros(3), work=10**6)
    assert marked(3)[0] == [1, 1, 1]
