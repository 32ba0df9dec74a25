"""The memory that machine code works in. Each thread keeps its own from call to call."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from pathlib import Path

import numpy as np

_FIRST = 1 << 24  # bytes, of which only the pages that are touched take memory
_MOST_KEPT = 1 << 30
_GROWTH = 4  # the work of the runs that were cut short is then a third of the last one's
_ALIGNMENT = 64


class Workspace:
    def __init__(self, size: int) -> None:
        self.size = size // _ALIGNMENT * _ALIGNMENT
        memory = np.empty(self.size + _ALIGNMENT, np.uint8)
        self.memory = memory[-memory.ctypes.data % _ALIGNMENT :]
        self.address: int = self.memory.ctypes.data


class _Idle(threading.local):
    def __init__(self) -> None:
        self.spaces: list[Workspace] = []  # a foreign function may run a program in its turn


_idle = _Idle()


def take() -> Workspace:
    return _idle.spaces.pop() if _idle.spaces else Workspace(_FIRST)


def give_back(space: Workspace) -> None:
    if space.size <= _MOST_KEPT:
        _idle.spaces.append(space)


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
