"""Sets BLAS's thread count, and keeps it at one where more would cost more than they gain.

NumPy and SciPy each have a BLAS, whose threads spin for a long while after a call. They then take
the cores from each other and from our loops, for longer than a modest factorisation lasts.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from opgrad_runtime.arrays.policy import BLAS_THREADS_PAY, BLAS_THREADS_START

# The count is the whole process's, so other threads and other packages change it too.
_changing = threading.RLock()
_lowered: dict[Any, int] = {}  # the libraries that are held at one thread, with their counts
_ceiling: int | None = None  # for SciPy's BLAS, once it is loaded


def _loaded() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found

    if _ceiling is not None:
        limit(_ceiling)
    return _loaded()


def set_count(threads: int) -> None:
    global _ceiling
    _ceiling = None
    _libraries()
    with _changing:
        _lowered.clear()
        for library in _loaded():
            library.set_num_threads(threads)


def limit(threads: int) -> None:
    """Lower the count to `threads` where it is higher, without importing SciPy."""
    global _ceiling
    _ceiling = threads
    for library in _loaded():
        if library.get_num_threads() > threads:
            library.set_num_threads(threads)


def _restore() -> None:
    with _changing:
        for library, count in _lowered.items():
            if library.get_num_threads() == 1:  # otherwise someone has set it since, so leave it
                library.set_num_threads(count)
        _lowered.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_changing.acquire,
        after_in_parent=_changing.release,
        after_in_child=_changing.release,
    )
    os.register_at_fork(after_in_child=_restore)  # the thread that would restore is not copied


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    libraries = _libraries()
    try:
        with _changing:
            for library in libraries:
                # A count of one is never restored, as it may be another caller's temporary limit.
                if (count := library.get_num_threads()) > 1:
                    _lowered[library] = count
                    library.set_num_threads(1)
        yield
    finally:
        _restore()


def suited_to(matrices: Any, sides: Any = None) -> contextlib.AbstractContextManager[None]:
    """The context in which to factorise each matrix, or to solve with it for `sides`."""
    rows, columns = matrices.shape[-2:]
    work = rows * columns * max(min(rows, columns), 0 if sides is None else sides.shape[-1])
    if work >= BLAS_THREADS_PAY and _ceiling is not None:
        _libraries()
    return (
        _one_thread() if BLAS_THREADS_START <= work < BLAS_THREADS_PAY else contextlib.nullcontext()
    )
