"""What a loader's worker knows of itself."""

from __future__ import annotations

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


class Process:
    info: WorkerInfo | None = None
    asked = False  # a stream that never asks cannot have split itself among the workers


def get_worker_info() -> Any:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`; elsewhere None."""
    Process.asked = True
    return Process.info
