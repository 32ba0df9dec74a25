"""Threads, recycled memory and the disk cache."""

import concurrent.futures
import os
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import opgrad
from opgrad_runtime.arrays import buffers, fast, threads
from opgrad_runtime.base import memory


def python(program, **environment):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    inherited = {name: value for name, value in os.environ.items() if name != "OPGRAD_COMPILED"}
    return subprocess.check_output(
        command, env=inherited | environment, text=True, timeout=120
    ).split()


def test_parts_cover_the_range_in_order_and_run_together(three_threads):
    meeting = threading.Barrier(3, timeout=30)

    def part(start, stop):
        meeting.wait()
        return start, stop

    with fast.forced():
        assert fast.split(part, 10, work=100) == [(0, 3), (3, 6), (6, 10)]
    with fast.disabled():
        assert fast.split(range, 10, work=10**9) == [range(10)]


def test_an_error_in_a_part_reaches_the_caller(three_threads):
    with fast.forced(), pytest.raises(ZeroDivisionError):
        fast.split(lambda start, stop: 1 / (9 - stop), 9, work=100)


def test_the_caller_runs_every_part_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    pool = threads._Pool()
    pool.size = 3
    monkeypatch.setattr(threads, "_pool", pool)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with fast.forced():
        assert fast.split(range, 3, work=100) == [range(1), range(1, 2), range(2, 3)]
    assert pool.parts.empty()


def test_several_threads_at_once(forced):
    x = opgrad.randn(50_000)
    expected = [(x * k).tanh().sum().item() for k in range(24)]
    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        assert list(callers.map(lambda k: (x * k).tanh().sum().item(), range(24))) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_thread_counts_and_fork():
    program = """
        import os, threading, threadpoolctl, opgrad
        opgrad.set_num_threads(1)
        blas = {each["num_threads"] for each in threadpoolctl.threadpool_info()}
        opgrad.set_num_threads(3)
        x = opgrad.ones(1000, 1000).T
        x.contiguous()
        if not os.fork():
            print(x.contiguous().numpy().sum().item(), threading.active_count(), flush=True)
            os._exit(0)
        os.wait()
        print(opgrad.get_num_threads(), blas <= {1})
    """
    assert python(program) == ["1000000.0", "3", "3", "True"]
    with pytest.raises(RuntimeError, match="at least one"):
        opgrad.set_num_threads(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_can_use_scipys_threads():
    program = """
        import os, signal, opgrad
        opgrad.set_num_threads(2)
        x = opgrad.ones(512, 512)
        opgrad.fft.rfft(x)
        if not os.fork():
            signal.alarm(60)
            print(opgrad.fft.rfft(x).real.sum().item(), flush=True)
            os._exit(0)
        print(os.wait()[1])
    """
    assert python(program) == ["262144.0", "0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_child_forked_while_another_thread_compiles_can_compile():
    program = """
        import os, signal, threading, time, opgrad
        from opgrad_loops.backends.llvm import machine
        x, compiling = opgrad.ones(600, 600), threading.Event()
        x.sum()

        def compile_slowly():
            with machine._lock:
                compiling.set()
                time.sleep(0.3)

        threading.Thread(target=compile_slowly).start()
        compiling.wait()
        if not os.fork():
            signal.alarm(60)
            print(x.tril().sum().item(), flush=True)
            os._exit(0)
        print(os.wait()[1])
    """
    assert python(program) == ["180300.0", "0"]


def test_memory_is_recycled_only_when_no_view_remains():
    first = fast.empty((300, 400), np.float32)
    address, view = first.ctypes.data, first[3:].T
    assert address % 64 == 0 and memory.owner(view) is first
    memory.note_write(view)
    del first
    other = fast.empty((300, 400), np.float32)
    assert other.ctypes.data != address
    del view
    again = fast.empty((400, 300), np.int32)
    assert again.ctypes.data == address and memory.version_of(again) == 0


def test_idle_memory_stays_near_the_peak_in_use():
    pool = buffers._Pool()
    for size in range(1000, 2000, 10):
        pool.give_back(pool.take(size))
        assert sum(pool.idle.values()) <= 1.25 * size


def test_small_work_imports_no_llvm_and_large_work_needs_none():
    program = """
        import sys, opgrad
        opgrad.ones(100, requires_grad=True).exp().sum().backward()
        print("llvmlite" in sys.modules)
        sys.modules["llvmlite"] = None
        opgrad.set_num_threads(2)
        x = opgrad.zeros(1000, 1000, requires_grad=True)
        x.exp().T.reshape(-1).sum().backward()
        print(x.grad.mean().item(), len(opgrad.compiled_kernels()))
    """
    assert python(program) == ["False", "1.0", "0"]


def test_large_work_needs_only_llvmlite():
    pytest.importorskip("llvmlite")
    program = """
        import sys, opgrad
        opgrad.set_num_threads(2)
        x = opgrad.from_numpy(sys.modules["numpy"].zeros((1000, 1000))).requires_grad_()
        [grad] = opgrad.autograd.grad(x.tanh(), x, x.detach().exp())
        print(grad.mean().item(), len(opgrad.compiled_kernels()), "numba" in sys.modules)
    """
    assert python(program) == ["1.0", "4", "False"]


def test_a_second_process_compiles_nothing(tmp_path):
    pytest.importorskip("llvmlite")
    program = """
        import opgrad
        from unittest import mock
        from opgrad_loops.backends.llvm import machine
        with mock.patch.object(machine, "optimised", wraps=machine.optimised) as compiling:
            opgrad.ones(600, 600, requires_grad=True).tanh().sum().backward()
        print(compiling.call_count, len(opgrad.compiled_kernels()))
    """
    assert python(program, OPGRAD_CACHE_DIR=str(tmp_path)) == ["4", "4"]
    assert python(program, OPGRAD_CACHE_DIR=str(tmp_path)) == ["0", "4"]
