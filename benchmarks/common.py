"""What the benchmarks share: options, fresh processes, clocks and the file of results."""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import json
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

_PACKAGES = ("numpy", "scipy", "llvmlite", "numba", "torch", "jax", "autograd", "mpi4py")


def parser_for(doc: str | None, names: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if names:
        parser.add_argument("names", nargs="*", help=names)
    parser.add_argument("--scale", type=float, default=1.0, help="stretches the sizes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results there")
    return parser


def refuse_unknown(
    parser: argparse.ArgumentParser, names: Collection[str], known: Collection[str]
) -> None:
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown: {' '.join(unknown)}; choose from {' '.join(known)}")


def in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def seconds_of(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_seconds(function: Callable[[], Any], duration: float) -> float:
    """Over as many calls as fit in `duration`, and at least three."""
    times, deadline = [], time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(seconds_of(function))
    return statistics.median(times)


def peak_megabytes() -> float:
    """The most memory that this process has had resident."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def machine() -> str:
    processor = platform.machine()
    with contextlib.suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        processor = next(line for line in lines if "model name" in line).split(":")[1].strip()
        flags = next(line for line in lines if line.startswith("flags")).split()
        processor += " with AVX-512" if "avx512f" in flags else " with AVX2" * ("avx2" in flags)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    return f"{processor}, {cores} cores, {platform.system()}; {', '.join(versions)}"


def save(path: Path | None, results: dict[str, Any]) -> None:
    """Write results by name, each with the command and the machine that gave it.

    Results that the file holds under other names stay, so a part can be measured again.
    """
    if path is None:
        return
    words = [word for word in sys.argv[1:] if not word.startswith("--json") and Path(word) != path]
    command = " ".join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *words])
    source = {"command": command, "machine": machine()}
    kept = json.loads(path.read_text()) if path.exists() else {}
    kept.update({name: {**result, **source} for name, result in results.items()})
    lines = [f"{json.dumps(name)}: {json.dumps(result)}" for name, result in kept.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
