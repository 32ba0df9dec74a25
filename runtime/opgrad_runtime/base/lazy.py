"""Modules that load when a kernel first names them."""

from __future__ import annotations

import importlib
import signal
import sys
import threading
from types import ModuleType
from typing import Any


def import_whole(name: str, package: str | None = None) -> ModuleType:
    """Import a module on first use. Ctrl-C waits for the end, as few imports survive being cut."""
    if name in sys.modules:
        return importlib.import_module(name)
    before, held = set(sys.modules), []
    handler = signal.getsignal(signal.SIGINT)
    holds = callable(handler) and threading.current_thread() is threading.main_thread()
    try:
        if holds:
            signal.signal(signal.SIGINT, lambda *details: held.append(details))
        return importlib.import_module(name, package)
    except BaseException:
        # Python drops a package that fails but keeps its modules, which spoils the next attempt.
        for each in sorted(set(sys.modules) - before):
            if "." in each and each.rpartition(".")[0] not in sys.modules:
                sys.modules.pop(each, None)
        raise
    finally:
        if holds:
            signal.signal(signal.SIGINT, handler)
        if held and callable(handler):
            handler(*held[0])


class LazyModule:
    """Stands for a module in `scope`, and puts the module in its own place on first use."""

    def __init__(self, scope: dict[str, Any], alias: str, target: str, *imports: str) -> None:
        self.__dict__["_pending"] = scope, alias, target, imports

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # inspection tools ask for these
            raise AttributeError(name)
        return getattr(self._resolve(), name)

    def _resolve(self) -> ModuleType:
        scope, alias, target, imports = self._pending
        for each in imports:
            import_whole(each, scope["__package__"])
        module = scope[alias] = import_whole(target, scope["__package__"])
        return module
