"""A small pool of threads that share out a range. Idle ones sleep, so that BLAS gets the cores."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.arrays import blas_threads
from opgrad_runtime.arrays.cpu_quota import cpu_quota
from opgrad_runtime.arrays.loops import Loop
from opgrad_runtime.arrays.policy import has_llvm, limits, runs
from opgrad_runtime.base.lazy import LazyModule, import_whole
from opgrad_runtime.base.state import quiet

if TYPE_CHECKING:
    from opgrad_loops.backends.llvm import workspace
else:
    workspace = LazyModule(globals(), "workspace", "opgrad_loops.backends.llvm.workspace")

# The least work in a part, in units of `limits.large`. Less would not pay for waking a thread.
_GRAIN = 2
# The most parts in one such unit of machine code, which a thread joins within a microsecond.
_NATIVE_PARTS = 2


class _Part:
    """A piece of a job.

    It is run by the first thread to claim it, so that a busy or sleepy pool never holds a caller
    up.
    """

    __slots__ = ("call", "claim", "error", "finished", "result")

    def __init__(self, *call: Any) -> None:
        self.call = call
        self.result: Any = None
        self.error: BaseException | None = None
        self.claim, self.finished = threading.Lock(), threading.Lock()
        self.finished.acquire()

    def attempt(self) -> None:
        if self.claim.acquire(blocking=False):
            try:
                self.result = quiet().run(*self.call)
            except BaseException as error:  # raised again in the caller's thread
                self.error = error
            self.call = ()  # an idle worker must not keep arrays alive
            self.finished.release()


class _Pool:
    def __init__(self) -> None:
        self.size = _default_size()
        self.forget_workers()

    def forget_workers(self) -> None:
        self.parts: queue.SimpleQueue[_Part | None] = queue.SimpleQueue()  # None only wakes
        self.workers = 0
        # Waking a thread can take as long as a loop, so workers first watch this. It needs LLVM.
        self.board: Any = None

    def grow_to(self, workers: int) -> None:
        if self.board is None and has_llvm():
            self.board = import_whole("opgrad_loops.backends.llvm.board").Board()
        # At exit, or at the system's limit, no thread starts. The caller then runs the parts.
        with contextlib.suppress(RuntimeError):
            while self.workers < workers:
                threading.Thread(target=self._serve, name="opgrad", daemon=True).start()
                self.workers += 1

    def wake(self, workers: int) -> None:
        self.grow_to(workers)
        for _ in range(min(workers, self.workers) - self.board.awake() - self.parts.qsize()):
            self.parts.put(None)

    def offer(self, parts: list[_Part]) -> None:
        if self.workers < len(parts):
            self.grow_to(len(parts))
        if self.workers:
            for part in parts:
                self.parts.put(part)
            if self.board:
                self.board.note_offer()

    def wait_for(self, part: _Part) -> None:
        if self.board:
            self.board.wait_briefly(part.finished.locked)
        part.finished.acquire()

    def _serve(self) -> None:
        while True:
            if part := self.parts.get():
                part.attempt()
            if self.board:
                self.board.serve(self.board.offers() if self.parts.empty() else -1)


def _default_size() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    size = min(cores, int(asked)) if asked.isdecimal() and int(asked) else cores
    quota = cpu_quota()
    if quota is None or quota >= size:
        return size
    if not os.environ.keys() & {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}:
        blas_threads.limit(quota)  # BLAS counts the machine's cores
    return quota


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.forget_workers)


def split(function: Callable[..., Any], count: int, *args: Any, work: int) -> list[Any]:
    """Call `function(start, stop, *args)` on parts of `range(count)`, and list the results.

    A loop has none. `work` is the whole job's size in elements. The parts depend on nothing but
    it, `count` and the number of threads, so results repeat exactly.
    """
    if type(function) is Loop:
        runs[function.name] += 1
        code, arguments = function.built_in.bind(args)
        if failure := split_code(code, arguments, count, 1, work):
            raise function.built_in.error(args, failure)
        return []
    shares = min(_pool.size, count, work // (_GRAIN * limits.large))
    if shares <= 1:
        return [function(0, count, *args)]
    parts = [
        _Part(function, count * share // shares, count * (share + 1) // shares, *args)
        for share in range(shares)
    ]
    _pool.offer(parts[1:])
    for part in parts:
        part.attempt()
    for part in parts:
        _pool.wait_for(part)
    for part in parts:
        if part.error is not None:
            raise part.error
    return [part.result for part in parts]


def most_parts(work: int) -> int:
    """Among how many threads it pays to share this much machine code."""
    return _NATIVE_PARTS * work // limits.large


def split_code(code: Any, arguments: bytes, count: int, unit: int, work: int) -> Any:
    """As `split`, for machine code, in parts that are whole units. Gives a failure, or None."""
    parts = min(_pool.size, -(-count // unit), most_parts(work))
    if parts <= 1:
        return workspace.run_range(code, 0, count, arguments)
    if _pool.board is None or _pool.board.awake() < parts - 1:
        _pool.wake(parts - 1)
    return _pool.board.run(code, arguments, count, unit, parts)


def summed(loop: Loop, count: int, shape: tuple[int, ...], *args: Any, work: int) -> Any:
    """The total of `sums` over the parts of `loop(start, stop, sums, *args)`, in float64."""

    def part(start: int, stop: int) -> Any:
        loop(start, stop, sums := np.zeros(shape), *args)
        return sums

    return functools.reduce(operator.iadd, split(part, count, work=work))


def get_num_threads() -> int:
    """The number of threads that one operator may use on the CPU."""
    return _pool.size


def set_num_threads(threads: int, /) -> None:
    """Set the number of threads that one operator may use on the CPU, BLAS's included."""
    if operator.index(threads) < 1:
        raise RuntimeError(f"set_num_threads: needs at least one thread, got {threads}")
    _pool.size = int(threads)
    blas_threads.set_count(_pool.size)


def use_one_thread() -> None:
    """As `set_num_threads(1)`, for a short-lived process, which importing SciPy would hold up."""
    _pool.size = 1
    blas_threads.limit(1)
