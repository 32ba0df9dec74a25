"""Collectives on MPI. A process that has joined no group is a world of one, and needs no MPI."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

# In bytes. Before MPI 4 a count is a C int, and Open MPI still refuses one of 2**31.
_LARGEST_MESSAGE = 1 << 30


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


def _pieces(flat: Any, ranks: int = 1) -> Iterator[slice]:
    """Slices of `flat` that are small enough to send, even with one from each of `ranks`."""
    step = _LARGEST_MESSAGE // (flat.itemsize * ranks)
    return (slice(start, start + step) for start in range(0, flat.size, step))


def _addable(array: Any) -> Any:
    """The array in a dtype that MPI can add, which bool and float16 are not."""
    return array.astype(np.float32) if array.dtype in (np.bool_, np.float16) else array


def all_sum(array: Any, call: str) -> Any:
    if size() == 1:
        return array.copy()
    own = _addable(_agreed(call, array)).reshape(-1)
    total = np.empty_like(own)
    for piece in _pieces(own):
        world.communicator.Allreduce(own[piece], total[piece])
    return total.reshape(array.shape).astype(array.dtype, copy=False)


def sum_to(array: Any, dst: int) -> Any:
    """The sum on rank `dst`, and zeros on the others."""
    if size() == 1:
        return array.copy()
    own = _addable(_agreed(f"reduce to rank {dst}", array)).reshape(-1)
    total = np.zeros_like(own)
    for piece in _pieces(own):
        world.communicator.Reduce(own[piece], total[piece] if rank() == dst else None, root=dst)
    return total.reshape(array.shape).astype(array.dtype, copy=False)


def broadcast(array: Any, src: int) -> Any:
    if size() == 1:
        return array.copy()
    shared = _agreed(f"broadcast from rank {src}", array).copy()
    flat = _bytes(shared)
    for piece in _pieces(flat):
        world.communicator.Bcast(flat[piece], root=src)
    return shared


def all_gather(array: Any, call: str) -> Any:
    if size() == 1:
        return array[None].copy()
    own = _bytes(_agreed(call, array))
    stacked = np.empty((size(), *array.shape), array.dtype)
    rows = _bytes(stacked).reshape(size(), own.size)
    for piece in _pieces(own, size()):
        columns = rows[:, piece]
        gathered = columns if columns.flags.c_contiguous else np.empty(columns.shape, np.uint8)
        world.communicator.Allgather(own[piece], gathered)
        if gathered is not columns:
            columns[...] = gathered
    return stacked


def sum_scatter(array: Any, call: str) -> Any:
    if size() == 1:
        return array[0].copy()
    rows = _addable(_agreed(call, array)).reshape(size(), array[0].size)
    total = np.empty_like(rows[0])
    for piece in _pieces(total, size()):
        world.communicator.Reduce_scatter_block(np.ascontiguousarray(rows[:, piece]), total[piece])
    return total.reshape(array.shape[1:]).astype(array.dtype, copy=False)
