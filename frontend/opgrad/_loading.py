"""Loading a library of operators from its declarations."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from types import ModuleType


def load_ops(folder: str | os.PathLike[str]) -> ModuleType:
    """Generate the library in `folder` if it is stale, and return its imported package."""
    from pathlib import Path

    from opgrad_codegen.generate import generate
    from opgrad_codegen.parse.library import BUILTIN_PACKAGE

    target, stale = generate(Path(folder))
    name, source = target.name, str(target.resolve() / "__init__.py")
    loaded = sys.modules.get(name)
    if loaded and (name == BUILTIN_PACKAGE or (not stale and loaded.__file__ == source)):
        return loaded
    for each in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[each]
    importlib.invalidate_caches()
    spec = importlib.util.spec_from_file_location(name, source)
    assert spec is not None and spec.loader is not None
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package
