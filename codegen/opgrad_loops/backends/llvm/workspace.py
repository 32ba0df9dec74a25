"""Running machine code in memory that each thread keeps from call to call."""

from __future__ import annotations

import contextlib
import os
import re
import struct
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from opgrad_loops.form.program import Check

Failure: TypeAlias = tuple[int, bytes]  # a status, and the details
NEEDS_MEMORY, FOREIGN_FAILED = -1, -2  # a status above 0 is the number of a check
HEADER = 256  # bytes at the start of the workspace, for details
_FIRST = 1 << 24  # bytes, of which only the pages that are touched take memory
_LEAST_SHARE = 1 << 22  # for each part of a call that threads share
_MOST_KEPT = 1 << 30
_GROWTH = 4  # the work of the runs that were cut short is then a third of the last one's
_ALIGNMENT = 64
_pack_range = struct.Struct("qq").pack


class Workspace:
    def __init__(self, size: int) -> None:
        self.size = size // _ALIGNMENT * _ALIGNMENT
        memory = np.empty(self.size + _ALIGNMENT, np.uint8)
        self.memory = memory[-memory.ctypes.data % _ALIGNMENT :]
        self.address: int = self.memory.ctypes.data

    def share(self, parts: int) -> int:
        return self.size // (parts * _ALIGNMENT) * _ALIGNMENT


class _Idle(threading.local):
    def __init__(self) -> None:
        self.spaces: list[Workspace] = []  # a foreign function may run a program in its turn


_idle = _Idle()
_UNREAD = Workspace(HEADER)  # takes the details that nobody asks for, from any thread


def borrow(parts: int = 1) -> Workspace:
    spaces = _idle.spaces
    if spaces and (space := spaces.pop()).size >= parts * _LEAST_SHARE:
        return space
    return Workspace(max(_FIRST, parts * _LEAST_SHARE))


def give_back(space: Workspace) -> None:
    if space.size <= _MOST_KEPT:
        _idle.spaces.append(space)


def run(
    function: Any, start: int, stop: int, arguments: bytes, undo: Callable[[], None] | None = None
) -> Failure | None:
    """`undo` runs before the function restarts."""
    space = borrow()
    while (status := function(start, stop, arguments, space.address, space.size)) == NEEDS_MEMORY:
        size, [missing] = space.size, struct.unpack_from("q", space.memory.data)
        del space  # so that its memory counts as available
        space = larger(size, missing)
        if undo:
            undo()
    failure = (status, space.memory[:HEADER].tobytes()) if status else None
    give_back(space)
    return failure


def run_range(function: Any, start: int, stop: int, arguments: bytes) -> Failure | None:
    """As `run`, for one sample, whose first two arguments are these."""
    return run(function, 0, 1, _pack_range(start, stop) + arguments)


def fails(function: Any, count: int, arguments: bytes) -> bool:
    """As `run_range` from 0, but quicker, for code that allocates nothing."""
    return function(0, 1, _pack_range(0, count) + arguments, _UNREAD.address, HEADER) != 0  # type: ignore[no-any-return]


def error(checks: Sequence[Check], status: int, details: bytes) -> Exception:
    check = checks[status - 1]
    # Each detail lies at the start of a cell of 8 bytes.
    kinds = [getattr(each.type, "value", "int64") for each in check.args[1:]]
    cells = [np.frombuffer(details, kind, 1, 8 * n).item() for n, kind in enumerate(kinds)]
    return check.failure.exception(*cells)


def larger(size: int, missing: int) -> Workspace:
    """The system grants more than it has, and kills whoever uses it. So this asks what it has."""
    needed, free = size + missing + _ALIGNMENT, int(0.9 * _available())
    if needed > free:
        raise MemoryError(
            f"the kernel's arrays and tape need more than {needed / 1e9:.3g} GB, "
            f"and {free / 1e9:.3g} GB is available"
        )
    return Workspace(min(max(_GROWTH * size, needed * 5 // 4), free))


def _available() -> int:
    """In bytes: what Linux says is free, within a container's limit, or else all the memory."""
    found = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if os.name == "posix" else []
    with contextlib.suppress(OSError):
        text = Path("/proc/meminfo").read_text()
        found += [int(each) * 1024 for each in re.findall(r"MemAvailable:\s*(\d+)", text)]
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            resident = int(Path("/proc/self/statm").read_text().split()[1])
            allowed = int(Path("/sys/fs/cgroup", limit).read_text())
            found.append(allowed - resident * os.sysconf("SC_PAGE_SIZE"))
    return min(found, default=2**62)
