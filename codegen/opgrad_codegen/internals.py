"""The version of all that a generated package reaches into. It imports nothing heavy."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
from pathlib import Path


@functools.cache
def internals_version() -> str:
    """A digest of the runtime and the built-in operators, so no change can be forgotten."""
    digest = hashlib.sha256()
    for package in ("opgrad_loops", "opgrad_runtime", "opgrad_modules", "opgrad_ops"):
        spec = importlib.util.find_spec(package)
        files = Path(spec.origin).parent.rglob("*.py") if spec and spec.origin else ()
        for file in sorted(files, key=Path.as_posix):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
