"""Joining and leaving the group of all ranks, and ending the job when one of them fails."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import sys
import time
from typing import Any

from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.kernels.distributed import collectives
from opgrad_runtime.kernels.distributed.collectives import world

_FORWARDING_SECONDS = 0.2  # for mpiexec to pass a traceback on, before the abort kills it


class Work:
    """What `async_op=True` returns. The collective has already finished."""

    def wait(self) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def finished(async_op: bool) -> Work | None:
    return Work() if async_op else None


def is_available() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Whether this process is in the group that `init_process_group` joins."""
    return world.communicator is not None


def init_process_group(backend: str | None = None, *, world_size: int = -1, rank: int = -1) -> None:
    """Join the processes that `mpiexec` started; without it, this one is the only rank.

    `mpiexec` decides `world_size` and `rank`, so if given they are only checked. From here on,
    an exception that a rank does not catch ends all of them.
    """
    if backend not in (None, "mpi"):
        raise ValueError(f"the only backend is 'mpi', not {backend!r}")
    if is_initialized():
        raise ValueError("the process group has already been initialised")
    if not is_available():
        raise RuntimeError("opgrad.distributed needs mpi4py: pip install 'opgrad[mpi]'")
    from mpi4py import MPI
    from mpi4py.util import pkl5

    everyone = MPI.COMM_WORLD
    if everyone.size < collectives.launched_size():
        raise RuntimeError(
            f"mpiexec started {collectives.launched_size()} processes but MPI sees "
            f"{everyone.size}; use the mpiexec of the MPI library that mpi4py loads"
        )
    _guard_exit(everyone.Abort, everyone.rank, everyone.size)
    for name, given, real in (
        ("world_size", world_size, everyone.size),
        ("rank", rank, everyone.rank),
    ):
        if given not in (-1, real):
            raise ValueError(f"{name} is {given}, but mpiexec made it {real}")
    # A duplicate keeps apart from the program's own use of MPI. `pkl5` sends objects of any size.
    world.communicator = pkl5.Intracomm(everyone.Dup())


@functools.lru_cache(maxsize=1)
def _guard_exit(abort: Any, rank: int, size: int) -> None:
    """Keep a rank's exit from hanging: MPI waits for the others, which may wait for this one."""
    report = sys.excepthook

    def end_job(*error: Any) -> None:
        try:
            report(*error)
            print(f"rank {rank} of {size} failed, which ends the job", file=sys.stderr, flush=True)
            sys.stdout.flush()
            time.sleep(_FORWARDING_SECONDS)
        finally:
            abort(1)

    if size > 1:
        sys.excepthook = end_job
        atexit.register(_leave)


def _leave() -> None:
    # Until the others leave too, each collective of theirs raises and names this rank.
    while is_initialized() and collectives.disagreement("has left the group"):
        pass
    if is_initialized():
        world.communicator.Free()
        world.communicator = None


def destroy_process_group(group: None = None) -> None:
    """Leave the group, once every rank does. A program that ends leaves it too."""
    communicator(group)
    _leave()


def communicator(group: None) -> Any:
    if group is not None:
        raise NotImplementedError("there is one group, of all ranks, so `group` must be None")
    if not is_initialized():
        raise ValueError("there is no process group; call init_process_group() first")
    return world.communicator


def get_backend(group: None = None) -> str:
    """The name of the backend, which is "mpi"."""
    communicator(group)
    return "mpi"


def get_rank(group: None = None) -> int:
    """This process's number, from 0."""
    return int(communicator(group).rank)


def get_world_size(group: None = None) -> int:
    """The number of ranks."""
    return int(communicator(group).size)


def meet(call: str, group: None) -> Any:
    """The communicator, once every rank has come to the same call."""
    found = communicator(group)
    untraceable("it waits for other ranks")
    collectives.agree(call)
    return found


def barrier(group: None = None, async_op: bool = False) -> Work | None:
    """Wait until every rank has called this."""
    meet("barrier", group)
    return finished(async_op)
