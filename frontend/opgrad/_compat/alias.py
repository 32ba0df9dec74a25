"""`torch` as another name for opgrad."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import opgrad
from opgrad._compat import Version
from opgrad._compat.names import FOLLOWED_VERSION


def stand_in(root: ModuleType) -> None:
    """Give `root` opgrad's names and submodules, and the version of PyTorch that they follow."""

    def forward(name: str) -> Any:
        value = vars(root)[name] = getattr(opgrad, name)
        return value

    vars(root).update(__getattr__=forward, __dir__=opgrad.__dir__, __all__=opgrad.__all__)
    vars(root).update(__version__=Version(FOLLOWED_VERSION))
    sys.meta_path.insert(0, _Submodules(root.__name__))


class _Submodules:
    """Imports each submodule as the very module of opgrad, so that no class exists twice."""

    def __init__(self, root: str) -> None:
        self.root = root

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root != self.root or not dot or importlib.util.find_spec(f"opgrad.{rest}") is None:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module(f"opgrad{name.removeprefix(self.root)}")
