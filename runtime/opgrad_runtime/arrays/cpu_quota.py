"""The CPU time that Linux's control groups allow this process, as in a container."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator


def cpu_quota(process: str = "/proc/self") -> int | None:
    """The tightest quota of the process's groups and their ancestors, in cores, rounded up."""
    quotas = []
    with contextlib.suppress(OSError, ValueError):  # not Linux
        for folder, files in _groups(process):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                allowed, period = map(int, " ".join(_read(folder, each) for each in files).split())
                if allowed > 0:
                    quotas.append(-(-allowed // period))
    return min(quotas, default=None)


def _groups(process: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The folder of each group that is mounted, and the files that hold its quota and period."""
    paths = {}
    for line in _read(process, "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), path))
    for line in _read(process, "mountinfo").splitlines():
        if " - cgroup" not in line:
            continue
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        files: tuple[str, ...]
        if kind == "cgroup2":
            path, files = paths.get("", root), ("cpu.max",)
        elif "cpu" in options.split(","):
            path, files = paths.get("cpu", root), ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        else:
            continue
        steps = os.path.relpath(path, root).split("/")
        for depth in range(1 if steps[0] in (".", "..") else len(steps) + 1):
            yield os.path.join(mount, *steps[:depth]), files


def _read(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), "rb") as file:
        return os.fsdecode(file.read())
