"""The names that exist only because programs written for PyTorch use them. `names` lists them.

`import opgrad` loads this file alone. The rest loads when a name is not found in its module.
"""

from __future__ import annotations

import importlib
import operator
import re
from collections.abc import Callable
from typing import Any


def find(module: str, name: str) -> Any:
    """A name that `module` itself lacks."""
    if name.startswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return importlib.import_module("opgrad._compat.lookup").attribute(module, name)


def getattr_of(module: str) -> Callable[[str], Any]:
    return lambda name: find(module, name)


class Finder:
    """Last on `sys.meta_path`, it serves the submodules of opgrad that have no file."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if not name.startswith("opgrad."):
            return None
        return importlib.import_module("opgrad._compat.lookup").module_spec(name)


def _release(version: Any) -> list[int]:
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"v?(\d+(?:\.\d+)*)", text)
    if found is None:
        raise ValueError(f"{version!r} is not a version")
    numbers = [int(each) for each in found[1].split(".")]
    return numbers + [0] * (4 - len(numbers))


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda self, other: compare(_release(self), _release(other))


class Version(str):
    """A string that is ordered by its numbers, against strings and tuples."""

    __slots__ = ()
    __lt__, __le__ = _ordering(operator.lt), _ordering(operator.le)
    __gt__, __ge__ = _ordering(operator.gt), _ordering(operator.ge)
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return _release(self) == _release(other) if isinstance(other, tuple) else str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other
