"""Importing users' generated packages."""

from __future__ import annotations

import importlib
import importlib.util
import linecache
import os
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import NamedTuple

from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.locks import process_lock

_SOURCE = "_source"  # where every generated package, of any version, keeps its declarations
_loading = process_lock()


class _Loaded(NamedTuple):
    digest: bytes
    module: ModuleType
    uses: list[ModuleType]  # the other libraries that it is bound to


_loaded: dict[Path, _Loaded] = {}  # by the folder of declarations


def load_ops(folder: str | os.PathLike[str]) -> ModuleType:
    """Generate the library in `folder` if it is stale, and return its imported package.

    After an edit, also to a library that it imports, this returns a new module. Functions taken
    from the earlier one are unchanged.
    """
    with _loading:
        return _load(Path(folder).expanduser().resolve(), ())


def _load(folder: Path, importers: tuple[Path, ...]) -> ModuleType:
    from opgrad_codegen.generate import generate
    from opgrad_codegen.parse.library import BUILTIN_PACKAGE

    earlier, chain = _loaded.get(folder), (*importers, folder)
    names = {each.__name__ for each in earlier.uses} if earlier else set()
    for other, each in list(_loaded.items()):
        is_used = each.module.__name__ in names and _is_current(each.module)
        if is_used and other not in chain and other.is_dir():
            _load(other, chain)
    package, was_stale = generate(folder)
    if was_stale:  # bytecode kept elsewhere would miss an edit within a second that keeps the size
        for file in package.rglob("*.py"):
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
    if package.name == BUILTIN_PACKAGE:
        return importlib.import_module(BUILTIN_PACKAGE)
    content = _digest(package)
    if (
        earlier is None
        or earlier.digest != content
        or not all(map(_is_current, [earlier.module, *earlier.uses]))
    ):
        module = _import_afresh(_at_unused_path(package))
        _loaded[folder] = _Loaded(content, module, _bind_libraries(package.name))
    return _loaded[folder].module


def _is_current(module: ModuleType) -> bool:
    return sys.modules.get(module.__name__) is module


def _bind_libraries(package: str) -> list[ModuleType]:
    """The libraries that `package` names. It binds them now, lest a later edit change it."""
    from opgrad_codegen.resolve.imports import declarations_of

    roots = set()
    for name, module in list(sys.modules.items()):
        for value in list(vars(module).values()) if name.partition(".")[0] == package else ():
            if isinstance(value, LazyModule):
                root = value._pending[2].partition(".")[0]
                if root and declarations_of(root):
                    roots.add(root)
                    value._resolve()
            elif isinstance(value, ModuleType | FunctionType):  # as kernels' modules import them
                home = value.__name__ if isinstance(value, ModuleType) else value.__module__
                roots.add(str(home).partition(".")[0])
    others = sorted(roots & sys.modules.keys() - {package})
    return [sys.modules[root] for root in others if declarations_of(root)]


def _at_unused_path(package: Path) -> Path:
    """The system loads a shared library once for each path, so a rebuilt one needs a new path."""
    import shutil

    from opgrad_codegen.render.output import is_shared_library

    if package.name not in sys.modules or not any(map(is_shared_library, package.rglob("*"))):
        return package
    return Path(shutil.copytree(package, _scratch() / package.name))


def _scratch() -> Path:
    """A new folder that lasts as long as the process."""
    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="opgrad-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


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

    from opgrad_codegen.render.output import is_cache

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
    from opgrad_loops import cache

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
    from opgrad_codegen.generate import generate

    try:
        return generate(source, into=home)[0]
    except OSError:  # the cache cannot be written
        return generate(source, into=_scratch())[0]
