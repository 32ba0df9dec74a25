"""Modules that load when a kernel first names them."""

from __future__ import annotations

import importlib
from typing import Any


class LazyModule:
    """Stands for a module in `scope`, and puts the module in its own place on first use."""

    def __init__(self, scope: dict[str, Any], alias: str, target: str, *imports: str) -> None:
        self.__dict__["_pending"] = scope, alias, target, imports

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # inspection tools ask for these
            raise AttributeError(name)
        scope, alias, target, imports = self._pending
        for each in imports:
            importlib.import_module(each, scope["__package__"])
        scope[alias] = importlib.import_module(target, scope["__package__"])
        return getattr(scope[alias], name)
