"""A loader's worker processes, as their parent sees them."""

from __future__ import annotations

import collections
import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import time
import warnings
import weakref
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, NamedTuple

import threadpoolctl  # noqa: F401  # imported once, and not by each forked worker

import opgrad
from opgrad.utils.data._fetching import Fetcher
from opgrad.utils.data._worker import STOP, Reply, pickled, serve
from opgrad.utils.data._worker_info import WorkerInfo

if TYPE_CHECKING:
    from opgrad.utils.data.dataloader import DataLoader

_GRACE_SECONDS = 2  # for a worker to finish its batch, before it is killed


class _Worker(NamedTuple):
    number: int
    process: BaseProcess
    connection: Connection


class Workers:
    """Processes that live until `stop`, or until nothing refers to this object."""

    def __init__(self, loader: DataLoader[Any], fetcher: Fetcher, seed: int) -> None:
        self.members: list[_Worker] = []
        self.pending: collections.deque[_Worker] = collections.deque()  # one for each request
        self.epoch, self._parent = 0, os.getpid()
        self.stop = weakref.finalize(self, _stop, self.members, self._parent)
        context = loader.multiprocessing_context or multiprocessing.get_context()
        with self.killed_on_error():
            for number in range(loader.num_workers):
                info = WorkerInfo(number, loader.num_workers, seed + number, fetcher.dataset)
                ours, theirs = context.Pipe()
                with theirs:
                    args = theirs, fetcher, info, loader.worker_init_fn, opgrad.get_default_dtype()
                    process = context.Process(target=serve, args=args, daemon=True)
                    process.start()
                self.members.append(_Worker(number, process, ours))

    @property
    def running(self) -> bool:
        return self.stop.alive and self._parent == os.getpid()

    @contextlib.contextmanager
    def killed_on_error(self) -> Iterator[None]:
        """Kill the workers on an error or Ctrl-C, which can leave half a message in a pipe."""
        try:
            yield
        except BaseException:
            for worker in self.members:
                worker.process.kill()
            self.stop()
            raise

    def request(self, worker: _Worker, indices: Any) -> None:
        message = pickled(self.epoch, indices)
        with contextlib.suppress(ConnectionError):  # `receive` reports a dead worker
            worker.connection.send_bytes(message)
        self.pending.append(worker)

    def receive(self, in_order: bool, timeout: float) -> tuple[_Worker, bytes]:
        """The reply to the oldest request, or else the first reply that is ready."""
        awaited = [self.pending[0]] if in_order else list(dict.fromkeys(self.pending))
        sentinels = {worker.process.sentinel: worker for worker in self.members}
        ready = wait([*(worker.connection for worker in awaited), *sentinels], timeout or None)
        if not ready:
            raise RuntimeError(f"DataLoader timed out after {timeout} seconds without a batch")
        for worker in awaited:
            if worker.connection in ready:
                self.pending.remove(worker)
                try:
                    return worker, worker.connection.recv_bytes()
                except (EOFError, OSError):
                    raise _death_of(worker) from None
        raise _death_of(next(worker for each, worker in sentinels.items() if each in ready))


def _death_of(worker: _Worker) -> RuntimeError:
    worker.process.join(_GRACE_SECONDS)
    code = worker.process.exitcode or 0
    cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"status {code}"
    return RuntimeError(
        f"DataLoader worker {worker.number} (pid {worker.process.pid}) exited unexpectedly, with "
        f"{cause}; if memory did not run out, num_workers=0 may show why"
    )


def _stop(members: list[_Worker], parent: int) -> None:
    if os.getpid() != parent:  # a forked process has a copy of the object, but not its workers
        return
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        for worker in members:
            with contextlib.suppress(OSError):
                worker.connection.send_bytes(STOP)
        for worker in members:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in members:
            worker.process.kill()
        while members:
            worker = members.pop()
            worker.process.join()
            worker.connection.close()


class Prefetcher(Iterator[Any]):
    """One epoch. Workers take turns, so which one makes a batch never depends on timing."""

    def __init__(self, loader: DataLoader[Any], workers: Workers, order: Iterator[Any]) -> None:
        self._workers, self._order = workers, order
        self._in_order, self._timeout = loader.in_order, loader.timeout
        self._persistent, self._finished = loader.persistent_workers, False
        self._whole_streams = 0
        self._epoch = workers.epoch = workers.epoch + 1
        with workers.killed_on_error():
            while workers.pending:  # of an epoch that was left early
                workers.receive(False, self._timeout)
            for worker in workers.members * loader.prefetch_factor:
                self._request(worker)

    def __next__(self) -> Any:
        kind, value = self._reply()
        if kind is Reply.BATCH:
            return value
        try:
            raise value
        finally:
            del self, value  # a traceback that is kept must not keep the workers

    def _request(self, worker: _Worker) -> None:
        for indices in itertools.islice(self._order, 1):
            self._workers.request(worker, indices)

    def _reply(self) -> tuple[Reply, Any]:
        workers = self._workers
        while not self._finished:
            if workers.epoch != self._epoch:
                raise RuntimeError("a newer iterator of this loader took its persistent workers")
            if not workers.running:
                raise RuntimeError("this epoch's workers have stopped; iterate the loader again")
            if not workers.pending:
                self._finish()
                break
            with workers.killed_on_error():
                worker, reply = workers.receive(self._in_order, self._timeout)
                kind, value = pickle.loads(reply)
                if kind is Reply.FAILED_TO_START:
                    raise value
                if kind is not Reply.END:
                    self._request(worker)
                    return kind, value
            self._whole_streams += value and worker not in workers.pending
        return Reply.END, StopIteration()

    def _finish(self) -> None:
        self._finished = True
        if not self._persistent:
            self._workers.stop()
        if self._whole_streams > 1:
            warnings.warn(
                f"each of {self._whole_streams} workers read the whole IterableDataset, so its "
                "examples repeat; split it by get_worker_info(), or use one worker",
                stacklevel=5,
            )
