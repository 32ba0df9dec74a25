"""When a compiled loop runs in place of its NumPy twin, and the record of those that did."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from opgrad_runtime.base.lazy import import_whole

FLOATS = frozenset({np.dtype(np.float32), np.dtype(np.float64)})
_LARGE, _NEVER = 1 << 16, sys.maxsize
_SWITCH = {"auto": _LARGE, "always": 1, "never": _NEVER}


class Limits:
    """Generated code compares sizes with `large`, so one store moves every operator."""

    __slots__ = ("large", "large_operands")

    def __init__(self, setting: str) -> None:
        if setting not in _SWITCH:
            raise ValueError(f"OPGRAD_COMPILED must be auto, always or never, not {setting!r}")
        self.set(_SWITCH[setting])

    def set(self, large: int) -> None:
        self.large = large
        # For a declaration's `large`. A product does much more work than it has elements.
        self.large_operands = -(-large // 16)


limits = Limits(os.environ.get("OPGRAD_COMPILED") or "auto")
runs: collections.Counter[str] = collections.Counter()


@functools.cache
def available() -> bool:
    """Whether Numba works. This imports it, so ask only once large work has arrived."""
    if importlib.util.find_spec("numba") is None:
        return False
    try:
        numba = import_whole("numba")
    except ImportError as error:  # as when NumPy is newer than Numba allows
        warnings.warn(f"opgrad runs on NumPy alone: {error}", RuntimeWarning, stacklevel=2)
        return False
    return not numba.config.DISABLE_JIT


def worthwhile(size: int, *arrays: Any) -> bool:
    """Whether to compile `size` elements' worth of work on these arrays. None is skipped."""
    if size < limits.large:
        return False
    for array in arrays:
        if array is not None and not (
            type(array) is np.ndarray and array.dtype in FLOATS and array.flags.aligned
        ):
            return False
    return available()


@contextlib.contextmanager
def _large_from(size: int) -> Iterator[None]:
    previous = limits.large
    limits.set(size)
    try:
        yield
    finally:
        limits.set(previous)


def forced() -> contextlib.AbstractContextManager[None]:
    """Treat all work but the empty as large, in every thread: compile it and split it."""
    return _large_from(1)


def disabled() -> contextlib.AbstractContextManager[None]:
    """Run NumPy twins only, in every thread."""
    return _large_from(_NEVER)


def compiled_kernels() -> dict[str, int]:
    """The compiled loops that have run in this process, each with its number of runs."""
    return dict(sorted(runs.items()))
