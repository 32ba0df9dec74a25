"""Importing users' generated packages."""

from __future__ import annotations

import importlib
import importlib.util
import linecache
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

_SOURCE = "_source"  # where every generated package, of any version, keeps its declarations
_loading = threading.RLock()
_loaded: dict[Path, tuple[bytes, ModuleType]] = {}


def load_ops(folder: str | os.PathLike[str]) -> ModuleType:
    """Generate the library in `folder` if it is stale, and return its imported package.

    After an edit, this returns a new module. Functions taken from the earlier one are unchanged.
    """
    from opgrad_codegen.generate import generate
    from opgrad_codegen.parse.library import BUILTIN_PACKAGE

    with _loading:
        package, _ = generate(Path(folder).expanduser().resolve())
        if package.name == BUILTIN_PACKAGE:
            return importlib.import_module(BUILTIN_PACKAGE)
        content, earlier = _digest(package), _loaded.get(package)
        if (
            earlier is None
            or earlier[0] != content
            or sys.modules.get(package.name) is not earlier[1]
        ):
            _loaded[package] = content, _import_afresh(package)
        return _loaded[package][1]


def _import_afresh(package: Path) -> ModuleType:
    name = package.name
    rival = importlib.util.find_spec(name)
    if rival and rival.origin and not Path(rival.origin).with_name(_SOURCE).is_dir():
        raise ImportError(f"`package: {name}` would hide the module {name} ({rival.origin})")
    for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[loaded]
    importlib.invalidate_caches()
    linecache.checkcache()
    spec = importlib.util.spec_from_file_location(name, package / "__init__.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _digest(folder: Path) -> bytes:
    import hashlib

    from opgrad_codegen.output import is_cache

    digest = hashlib.sha256()
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not is_cache(file):
            digest.update(os.fsencode(file.relative_to(folder)) + file.read_bytes())
    return digest.digest()


def open_generated(name: str, internals: str) -> None:
    """The call that a generated package's import begins with. Its meaning never changes.

    If the package was generated for other internals, its modules are generated afresh into the
    cache, and imported from there.
    """
    from opgrad_codegen.internals import internals_version
    from opgrad_runtime.compiled import cache

    if internals == internals_version():
        return
    package = sys.modules[name]
    source = Path(package.__path__[0], _SOURCE)
    home = (
        cache.folder().with_name("packages") / f"{internals_version()}-{_digest(source).hex()[:16]}"
    )
    found = next(home.glob("[!.]*/_exports.py"), None)
    package.__path__ = [str(found.parent if found else _regenerate(source, home))]


def _regenerate(source: Path, home: Path) -> Path:
    import atexit
    import shutil
    import tempfile

    from opgrad_codegen.generate import generate

    try:
        return generate(source, into=home)[0]
    except OSError:  # the cache cannot be written
        scratch = tempfile.mkdtemp(prefix="opgrad-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return generate(source, into=Path(scratch))[0]
