"""Locks that survive `fork`, which would copy one that another thread holds as held for ever."""

from __future__ import annotations

import os
import threading


def process_lock() -> threading.RLock:
    """A reentrant lock that lasts as long as the process. A fork waits for it."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
