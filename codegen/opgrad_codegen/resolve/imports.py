"""A topic's `imports`: finding each module, and the line that binds it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.model import SOURCE_FOLDER, Import, Library, Topic
from opgrad_codegen.resolve.local_modules import module_in
from opgrad_codegen.resolve.names import RUNTIME_NAMES
from opgrad_codegen.resolve.syntax import literal


class Binding(NamedTuple):
    """The code that binds a module's name."""

    code: str
    is_lazy: bool


def local_module(library: Library, topic: Topic, root: str) -> Path | None:
    """The file or package of this name beside the topic's YAML, or beside the top one."""
    for folder in (library.folder / Path(topic.files[0]).parent, library.folder):
        if found := module_in(folder, root):
            return found
    return None


def _find(module: str) -> importlib.machinery.ModuleSpec | None:
    """Like `importlib.util.find_spec`, but it imports no parent package."""
    root, *parts = module.split(".")
    try:
        spec = importlib.util.find_spec(root)
    except ValueError:  # as for `__main__`
        return None
    for part in parts:
        if spec is None or spec.submodule_search_locations is None:
            break
        spec = importlib.machinery.PathFinder.find_spec(part, spec.submodule_search_locations)
    return spec


def is_installed(module: str) -> bool:
    return _find(module) is not None


def declarations_of(module: str) -> Path | None:
    """The folder of declarations that `module` carries, if opgrad generated it."""
    spec = _find(module)
    folder = Path(spec.origin).with_name(SOURCE_FOLDER) if spec and spec.origin else None
    return folder if folder is not None and (folder / "ops.yaml").is_file() else None


def bind_imports(
    library: Library, topic: Topic, local_modules: dict[str, Path], report: Report
) -> dict[str, Binding]:
    """The code that binds each imported name. Modules to copy are added to `local_modules`."""
    by_name: dict[str, list[Import]] = {}
    for imported in topic.imports:
        by_name.setdefault(imported.bound, []).append(imported)
    bindings = {}
    for name, group in by_name.items():
        first = group[0]
        root = first.module.partition(".")[0]
        if name in RUNTIME_NAMES or name == "xp" or name.startswith("_"):
            report.add(first.module.origin, f"`{name}` is taken; import it `as` another name")
        local = local_module(library, topic, root)
        if local is None:
            _check_installed(topic, group, report)
            target = first.module if first.alias else root
            modules = dict.fromkeys([target, *(each.module for each in group)])
            arguments = ", ".join(map(literal, [name, *modules]))
            bindings[name] = Binding(f"{name} = LazyModule(globals(), {arguments})", is_lazy=True)
            continue
        if local_modules.setdefault(root, local) != local:
            report.add(first.module.origin, f"two modules of this library are named `{root}`")
        for each in group:
            inside = local.parent.joinpath(*each.module.split("."))
            if not (inside.is_dir() or module_in(inside.parent, inside.name)):
                report.add(each.module.origin, f"there is no module `{each.module}` in {local}")
        bindings[name] = Binding("\n".join(_local_imports(name, group)), is_lazy=False)
    return bindings


def _local_imports(name: str, group: list[Import]) -> Iterator[str]:
    """These are not lazy: after a reload, the earlier operators must keep the earlier kernels."""

    def line(module: str, alias: str) -> str:
        parent, _, last = f"..{SOURCE_FOLDER}.{module}".rpartition(".")
        return f"from {parent} import {last} as {alias}"

    for each in group:
        if "." in each.module:
            yield line(each.module, name if each.alias else "_")
    root, dot, _ = group[0].module.partition(".")
    if not (dot and group[0].alias):
        yield line(root, name)


def _check_installed(topic: Topic, group: list[Import], report: Report) -> None:
    # A GPU's modules need not be there to generate, nor to run on the CPU.
    on_gpu = " ".join(each.kernels.get("CUDA", "") for each in topic.declarations)
    for each in group:
        if f"{each.bound}." not in on_gpu and not is_installed(each.module):
            cause = f"there is no module `{each.module}`, installed or beside this file"
            report.add(each.module.origin, cause)
