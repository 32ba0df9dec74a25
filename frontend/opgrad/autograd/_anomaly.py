"""Finding the forward line behind a NaN or an error in the backward pass."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from opgrad_runtime.autograd.anomaly import mode
from opgrad_runtime.operators.operator import divert_all

_switching = threading.Lock()


def _switch(enabled: bool, check_nan: bool) -> tuple[bool, bool]:
    with _switching:
        before = mode.enabled, mode.check_nan
        mode.enabled, mode.check_nan = bool(enabled), bool(check_nan)
        divert_all(mode.enabled - before[0])  # only the dispatcher gives nodes their lines
    return before


@contextlib.contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """Make the nodes recorded in this block remember their line, in all threads. This is slow.

    An error in the backward step of one shows that line, and with `check_nan` a NaN is an error.
    """
    with set_detect_anomaly(True, check_nan):
        yield


class set_detect_anomaly:
    """Turn `detect_anomaly` on or off now. As a context manager, restore it at the end."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _switch(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _switch(*self._before)
