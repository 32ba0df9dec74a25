"""Collectives on MPI. A process that has joined no group is a world of one, and needs no MPI."""

from __future__ import annotations

import hashlib
import os
from typing import Any

import numpy as np


class World:
    communicator: Any = None  # of mpi4py


world = World()


def launched_size() -> int:
    """How many processes `mpiexec` says that it started."""
    return int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 1)


def size() -> int:
    if world.communicator is not None:
        return int(world.communicator.size)
    if launched_size() > 1:
        raise RuntimeError("this is one of several ranks; call init_process_group() first")
    return 1


def rank() -> int:
    return int(world.communicator.rank) if size() > 1 else 0


def disagreement(call: str) -> str | None:
    """Wait for every rank, and say what each has called unless that is the same.

    MPI itself would match any two collectives, and then hang or mix their bytes.
    """
    if size() == 1:
        return None
    own = hashlib.blake2b(call.encode(), digest_size=8).digest()
    everyones = bytearray(len(own) * size())
    world.communicator.Allgather(own, everyones)
    if everyones == own * size():
        return None
    callers: dict[str, list[str]] = {}
    for caller, each in enumerate(world.communicator.allgather(call)):
        callers.setdefault(each, []).append(str(caller))
    calls = (f"rank {', '.join(ranks)}: {each}" for each, ranks in callers.items())
    return f"the ranks are out of step ({'; '.join(calls)})"


def agree(call: str) -> None:
    if problem := disagreement(call):
        raise RuntimeError(problem)


def _agreed(call: str, array: Any) -> Any:
    agree(f"{call} of {array.dtype} {tuple(array.shape)}")
    return np.asarray(array, order="C")


def _bytes(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)


def _addable(array: Any) -> Any:
    """MPI adds neither bool nor float16."""
    return array.astype(np.float32) if array.dtype in (np.bool_, np.float16) else array


def all_sum(array: Any, call: str) -> Any:
    if size() == 1:
        return array.copy()
    own = _addable(_agreed(call, array))
    total = np.empty_like(own)
    world.communicator.Allreduce(own, total)
    return total.astype(array.dtype, copy=False)


def sum_to(array: Any, dst: int) -> Any:
    """The sum on rank `dst`, and zeros on the others."""
    if size() == 1:
        return array.copy()
    own = _addable(_agreed(f"reduce to rank {dst}", array))
    total = np.zeros_like(own)
    world.communicator.Reduce(own, total if rank() == dst else None, root=dst)
    return total.astype(array.dtype, copy=False)


def broadcast(array: Any, src: int) -> Any:
    if size() == 1:
        return array.copy()
    shared = _agreed(f"broadcast from rank {src}", array).copy()
    world.communicator.Bcast(_bytes(shared), root=src)
    return shared


def all_gather(array: Any, call: str) -> Any:
    if size() == 1:
        return array[None].copy()
    own = _agreed(call, array)
    stacked = np.empty((size(), *own.shape), own.dtype)
    world.communicator.Allgather(_bytes(own), _bytes(stacked))
    return stacked


def sum_scatter(array: Any, call: str) -> Any:
    if size() == 1:
        return array[0].copy()
    own = _addable(_agreed(call, array))
    total = np.empty(own.shape[1:], own.dtype)
    world.communicator.Reduce_scatter_block(own, total)
    return total.astype(array.dtype, copy=False)
