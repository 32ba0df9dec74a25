"""Serving the names in `names` as attributes and as modules."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from opgrad._compat.names import ADDED, MODULES, Ref


def attribute(module: str, name: str) -> Any:
    path = module.removeprefix("opgrad").removeprefix(".")
    names = MODULES.get(path, ADDED.get(path, {}))
    if f"{path}.{name}".removeprefix(".") in MODULES:
        return importlib.import_module(f"{module}.{name}")
    if name in names:
        value = names[name]
        value = pkgutil.resolve_name(value) if isinstance(value, Ref) else value
    elif "*" in names and not name.startswith("__"):
        value = getattr(pkgutil.resolve_name(names["*"]), name)
    else:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if path in MODULES:  # a module with a file keeps only its own names in `dir`
        setattr(sys.modules[module], name, value)
    return value


def module_spec(name: str) -> ModuleSpec | None:
    if name.removeprefix("opgrad.") not in MODULES:
        return None
    return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = MODULES[module.__name__.removeprefix("opgrad.")]
        public = [name for name in names if name[0] not in "_*"]
        if "*" in names:
            public += pkgutil.resolve_name(names["*"]).__all__
        find = functools.partial(attribute, module.__name__)
        vars(module).update(__getattr__=find, __all__=public, __dir__=public.copy)
