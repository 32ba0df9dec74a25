"""Every size threshold, the choice between a compiled loop and NumPy, and the record of runs."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from opgrad_runtime.base.lazy import import_whole

FLOATS = frozenset({np.dtype(np.float32), np.dtype(np.float64)})
_LARGE, _NEVER = 1 << 16, sys.maxsize
_SWITCH = {"auto": _LARGE, "always": 1, "never": _NEVER}

# The fixed thresholds between two ways to compute one result, in elements unless they say
# otherwise. The sizes of tiles and blocks stay beside the loops that they shape.

# Sums
SEQUENTIAL_TERMS = 1024  # float32 terms added one after another lose digits above this
SUM_AS_PRODUCT_SIZE = 4096  # up to here, a sum is quicker as a product with ones
SUM_AS_PRODUCT_ROW = 32  # as it is for any size, over rows up to this length
SUM_AS_PRODUCT_FLOAT64 = 4  # and over any rows of dense float64, up to this many times `large`
WHOLE_SUM_IN_NUMPY = 4  # times `large`: below this NumPy's pairwise sum is quicker than threads
NORM_AS_PRODUCT_ROW = 32  # from here, BLAS sums a row's squares quicker than NumPy
TRANSPOSED_MAX_ROW = 12  # up to here, the maxima of rows are quicker on the transpose
SCAN_BY_STEPS_WIDTH = 256  # from this many elements a step, a scan loops in Python
QUICKSORT_SIZE = 2048  # from here, an unstable sort is tried first
BOX_MULLER_SIZE = 4096  # from here, float32 normals are drawn in vectorised steps

# Memory
RECYCLED_BYTES = 1 << 17  # from here, arrays come from the pool; below, malloc recycles
THREADED_PIECE = 1024  # from this average size, joined pieces are copied on threads
MATERIALISED_SIZE = 2048  # up to here, repeating elements beats a broadcast view
KEPT_MASK_SIZE = 1 << 17  # up to here, the masks of triangles are kept for the next call
CACHED_BYTES = 1 << 22  # up to here, an array stays in the cache from one pass to the next
FEW_COLUMNS = 4  # up to here, a broadcast is quicker column by column
SHORT_ROW = 8  # below this length, NumPy spends more on starting a row than on its elements
SHORT_ROW_PASSES = 16  # which takes about as long as this many passes over long rows

# Indexing
LARGE_SCATTER = 1 << 15  # from here, recycled zeros and a sparse product pay off
COUNTED_SLICE = 8  # from this size of slice, counting indices costs less than widening
KEPT_OFFSETS = 4096  # up to this many, a gather keeps its flat offsets for the next call
MERGED_INDICES = 1 << 10  # from this many, indices of several dimensions are merged into one

# Linear algebra and layers
BLAS_THREADS_START = 1 << 15  # multiplications from which BLAS starts its threads
BLAS_THREADS_PAY = 1 << 27  # multiplications from which those threads are worth their cost
THREADED_SOLVE = 1 << 22  # multiplications from which a triangular solve is split by columns
LAPACK_THREADS_SIZE = 1024  # below this, LAPACK starts no threads that need limiting
LAPACK_ORDER = 64  # from this many rows and columns, matrices go to SciPy one by one
VECTORISED_PLANE = 128  # from here, batch norm vectorises along a channel, not across them
PACKED_PARAMETER = 4096  # up to here, an optimiser steps parameters together in one array

# Compiled functions
FUSED_CALLS = 4  # from this many operators in a row, they become machine code
FUSED_SIZE = 2048  # as two do from this size
MOST_FUSED_CALLS = 3000  # above this many in one graph, LLVM would take too long
LOWERED_SIZE = 1 << 18  # up to here, joins and gathers are part of that code
SERIAL_SIZE = 1 << 13  # as are reductions that do not vectorise
LOWERED_PRODUCT = 1 << 16  # multiplications, above which BLAS is quicker
LOWERED_ORDER = 16  # rows, above which LAPACK is
THREADED_LOOP = 1 << 18  # additions, from which a loop is shared among threads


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
def has_llvm() -> bool:
    """Whether llvmlite is there. This imports it, so ask only once large work has arrived."""
    return importlib.util.find_spec("llvmlite") is not None and bool(
        import_whole("llvmlite.binding")
    )


def compiles() -> bool:
    """Whether `compile` makes machine code."""
    return limits.large != _NEVER and has_llvm()


def is_forced() -> bool:
    """Whether work is compiled however small it is."""
    return limits.large == _SWITCH["always"]


def worthwhile(size: int, *arrays: Any) -> bool:
    """Whether to compile `size` elements' worth of work on these arrays. None is skipped."""
    if size < limits.large:
        return False
    for array in arrays:
        if array is not None and not (
            type(array) is np.ndarray and array.dtype in FLOATS and array.flags.aligned
        ):
            return False
    return has_llvm()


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
