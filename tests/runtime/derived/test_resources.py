"""Memory, threads and processes."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from derived_harness import leaves, load

import opgrad
from opgrad_loops.backends.llvm import workspace

pytest.importorskip("llvmlite")

OPS = """
- op: orbit(Tensor x, int steps) -> Tensor
  shape: () -> ()
  dtype: float
  kernel: |
    for _ in range(steps):
        x = x / (1 + x)
    return x
- op: pairs(Tensor x) -> Tensor
  shape: (n) -> ()
  dtype: float
  kernel: sum(1 / (1 + (x[i] - x[j]) ** 2) for i in range(len(x)) for j in range(i))
- op: wasteful(Tensor x, int n) -> Tensor
  shape: () -> ()
  dtype: float
  kernel: np.full((n, n), x)[n // 2].sum()
"""
LONG = 100_000


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    return load(tmp_path_factory.mktemp("resources"), OPS)


@pytest.fixture
def sizes(monkeypatch):
    """Those of the workspaces that are made, starting from none and a small first one."""
    made, start = [], workspace.Workspace.__init__
    monkeypatch.setattr(workspace, "_FIRST", 4096)
    monkeypatch.setattr(workspace, "_LEAST_SHARE", 4096)
    monkeypatch.setattr(workspace, "_idle", workspace._Idle())
    monkeypatch.setattr(
        workspace.Workspace, "__init__", lambda self, size: made.append(size) or start(self, size)
    )
    return made


def is_right(ops, steps):
    """The orbit of 1 ends at 1 / (1 + steps)."""
    [x] = leaves(1.0)
    [slope] = opgrad.autograd.grad(ops.orbit(x, steps), x)
    return slope.item() == pytest.approx((1 + steps) ** -2, rel=1e-9, abs=0)


def test_the_workspace_grows_with_the_tape_and_is_reused(ops, sizes):
    assert is_right(ops, LONG)
    assert 8 * LONG <= sizes[-1] <= 100 * LONG
    sizes.clear()
    assert is_right(ops, LONG) and is_right(ops, 10)
    assert not sizes


def test_running_out_of_memory_raises_and_harms_nothing(ops, sizes, monkeypatch):
    monkeypatch.setattr(workspace, "_available", lambda: LONG)
    with pytest.raises(MemoryError, match="arrays and tape need"):
        is_right(ops, LONG)
    assert is_right(ops, 10)


@pytest.mark.parametrize("n", [2**25, 2**31, 2**32, 2**62])
def test_an_array_that_no_machine_holds_raises(ops, n):
    with pytest.raises(MemoryError):
        ops.wasteful(opgrad.tensor(1.0), n)


def test_a_sum_over_pairs_needs_no_tape(ops, sizes):
    ops.pairs(*leaves(np.ones(2)))
    [x] = leaves(np.arange(2000))
    tracemalloc.start()
    try:
        ops.pairs(x).backward()
        assert tracemalloc.get_traced_memory()[1] < 10 * x.nbytes
    finally:
        tracemalloc.stop()
    assert sizes == [4096]
    assert x.grad[0].item() == pytest.approx(sum(2 * d / (1 + d * d) ** 2 for d in range(2000)))


def test_threads_that_all_make_the_first_call(tmp_path):
    ops = load(tmp_path, OPS)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda steps: is_right(ops, steps), range(LONG, LONG + 16)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_child_runs_old_code_and_compiles_new(ops, three_threads):
    def batch():
        return opgrad.func.vmap(ops.pairs)(opgrad.zeros(3000, 100)).tolist() == [4950] * 3000

    def child():
        assert is_right(ops, LONG) and batch()
        assert opgrad.func.jacfwd(ops.orbit)(opgrad.tensor(1.0), 1).item() == 0.25

    assert is_right(ops, LONG) and batch()
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0
