"""Starting one process for each rank."""

from __future__ import annotations

import multiprocessing
import multiprocessing.connection
from collections.abc import Callable
from typing import Any


def spawn(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> None:
    """Run `fn(rank, *args)` in `nprocs` processes. If one fails, end the others and raise."""
    if not join:
        raise NotImplementedError("spawn always waits; use Process to go on meanwhile")
    context: Any = multiprocessing.get_context(start_method)
    running = {}
    try:
        for rank in range(nprocs):
            process = context.Process(target=fn, args=(rank, *args), daemon=daemon)
            process.start()
            running[process.sentinel] = rank, process
        while running:
            rank, process = running.pop(multiprocessing.connection.wait(running)[0])
            process.join()
            if process.exitcode:
                raise RuntimeError(f"process {rank} ended with exit code {process.exitcode}")
    finally:
        for _, process in running.values():
            process.terminate()
            process.join()
