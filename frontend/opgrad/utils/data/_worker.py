"""What runs in a loader's worker process. It answers each request with one reply, in order."""

from __future__ import annotations

import contextlib
import enum
import io
import multiprocessing
import os
import pickle
import queue
import random
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy.random

import opgrad
from opgrad.utils.data._fetching import Fetcher, guarded
from opgrad.utils.data._worker_info import Process, WorkerInfo
from opgrad_runtime.arrays.threads import use_one_thread
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor

STOP = b""  # any other request is a pickle of an epoch's number and a batch's indices


class Reply(enum.Enum):
    """The kind of a reply, which comes with a value."""

    BATCH = enum.auto()
    ERROR = enum.auto()  # in place of one batch
    FAILED_TO_START = enum.auto()
    END = enum.auto()  # of a stream; the value says whether the worker read all of it


class _Pickler(ForkingPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor) and not value.is_leaf:
            raise RuntimeError(
                "a tensor's history cannot pass between processes; detach() it, or use "
                "num_workers=0 to differentiate through the dataset"
            )
        return NotImplemented


def pickled(*message: Any) -> memoryview:
    stream = io.BytesIO()
    _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(message)
    return stream.getbuffer()


def serve(
    connection: Connection,
    fetcher: Fetcher,
    info: WorkerInfo,
    initialise: Callable[[int], None] | None,
    default_dtype: DType,
) -> None:
    # Ctrl-C reaches every process of the terminal, and is the parent's to handle.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the parent's handler may save a checkpoint
    channel = _Channel(connection)
    Process.info, Process.asked = info, initialise is not None
    use_one_thread()
    opgrad.set_default_dtype(default_dtype)
    opgrad.manual_seed(info.seed)
    random.seed(info.seed)
    # Hashed, as NumPy would else draw the same numbers as `random`.
    numpy.random.seed(numpy.random.SeedSequence(info.seed).generate_state(4))
    try:
        if initialise is not None:
            guarded(initialise, info.id)
    except Exception as error:
        for _ in channel:
            channel.send(pickled(Reply.FAILED_TO_START, _portable(error, info.id)))
        return

    stream: Iterator[Any] = iter(())
    streamed_epoch = None
    for request in channel:
        try:
            epoch, indices = pickle.loads(request)
            if fetcher.streams and epoch != streamed_epoch:
                stream, streamed_epoch = iter(()), epoch  # which ends it, if it cannot be opened
                stream = fetcher.stream()
            reply = pickled(
                Reply.BATCH, next(stream) if fetcher.streams else fetcher.fetch(indices)
            )
        except StopIteration:
            stream, reply = iter(()), pickled(Reply.END, not Process.asked)
        except Exception as error:
            reply = pickled(Reply.ERROR, _portable(error, info.id))
        channel.send(reply)


def _portable(error: Exception, worker: int) -> Exception:
    """A copy of `error` that survives pickling, with the traceback as a note."""
    copy: Exception
    try:
        (copy,) = pickle.loads(pickled(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    trace = "".join(traceback.format_exception(error))
    copy.add_note(f"Raised in DataLoader worker {worker}:\n{trace}")
    return copy


class _Channel:
    """The requests from the parent. Threads serve the pipe, so a full one holds up neither side."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._stopped = connection, False
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[memoryview] = queue.SimpleQueue()
        for job in (self._read, self._write, _exit_with_parent):
            threading.Thread(target=job, daemon=True).start()

    def __iter__(self) -> Iterator[bytes]:
        while (request := self._requests.get()) != STOP and not self._stopped:
            yield request

    def send(self, reply: memoryview) -> None:
        self._replies.put(reply)

    def _read(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while (request := self._connection.recv_bytes()) != STOP:
                self._requests.put(request)
        self._stopped = True
        self._requests.put(STOP)

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._connection.send_bytes(self._replies.get())


def _exit_with_parent() -> None:
    parent, first = multiprocessing.parent_process(), os.getppid()
    assert parent is not None
    # A process that the parent forked later holds the sentinel open, so the id is watched too.
    while parent.is_alive() and os.getppid() == first:
        parent.join(1)
    os._exit(1)
