"""Keeps BLAS on one thread where more would cost more than they gain.

NumPy and SciPy each have a BLAS, whose threads spin for a long while after a call. They then take
the cores from each other and from our loops, for longer than a modest factorisation lasts.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

# In multiplications. Below the first BLAS stays on one thread anyway; from the second, threads pay.
_THREADED_FROM, _WORTH_THREADS = 1 << 15, 1 << 27
_limiting = threading.Lock()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    # The setting is the whole process's, so only one caller at a time changes and restores it.
    if not _limiting.acquire(blocking=False):
        yield
        return
    counts = []
    try:
        for library in _libraries():
            counts.append((library, library.get_num_threads()))
            library.set_num_threads(1)
        yield
    finally:
        for library, count in counts:
            library.set_num_threads(count)
        _limiting.release()


def suited_to(matrices: Any, sides: Any = None) -> contextlib.AbstractContextManager[None]:
    """The context in which to factorise each matrix, or to solve with it for `sides`."""
    rows, columns = matrices.shape[-2:]
    work = rows * columns * max(min(rows, columns), 0 if sides is None else sides.shape[-1])
    return _one_thread() if _THREADED_FROM <= work < _WORTH_THREADS else contextlib.nullcontext()
