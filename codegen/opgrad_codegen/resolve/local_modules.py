"""Checking a library's own Python files, and finding those that they import."""

from __future__ import annotations

import ast
import importlib.util
import warnings
from collections.abc import Iterator
from pathlib import Path

from opgrad_codegen.parse.diagnostics import Origin, Report


def module_in(folder: Path, name: str) -> Path | None:
    """The file or package of this name."""
    if (folder / f"{name}.py").is_file():
        return folder / f"{name}.py"
    return folder / name if (folder / name / "__init__.py").is_file() else None


def follow_imports(modules: dict[str, Path], report: Report) -> None:
    """Report files that could not be imported, and add the neighbours that they import."""
    waiting = list(modules.values())
    while waiting:
        module = waiting.pop()
        for file in sorted(module.rglob("*.py")) if module.is_dir() else [module]:
            path = file.relative_to(module.parent)
            start = Origin(module.parent, path.as_posix(), 1)
            for origin, level, name in _imports(file, start, report):
                neighbour, depth = module_in(module.parent, name), len(path.parts)
                if neighbour is None:
                    continue
                if level == 0 and not _is_found_elsewhere(name, neighbour):
                    fix = f"`from {'.' * depth} import {name}`"
                    report.add(origin, f"this file is copied into the package, so write {fix}")
                elif level == depth and name not in modules:
                    modules[name] = neighbour
                    waiting.append(neighbour)
                elif level == depth and modules[name] != neighbour:
                    report.add(origin, f"two modules of this library are named `{name}`")


def _is_found_elsewhere(name: str, neighbour: Path) -> bool:
    """The library's folder may be on the path now, but it will not be once it is installed."""
    spec = importlib.util.find_spec(name)
    return spec is not None and not Path(spec.origin or "/").resolve().is_relative_to(
        neighbour.resolve()
    )


def _imports(file: Path, start: Origin, report: Report) -> Iterator[tuple[Origin, int, str]]:
    """Each import's place, its number of leading dots, and the first name after them."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
            compile(tree, file.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        report.add(start.below((error.lineno or 1) - 1), f"not valid Python: {error.msg}")
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in node.names:
                name = (getattr(node, "module", None) or each.name).partition(".")[0]
                yield start.below(node.lineno - 1), getattr(node, "level", 0), name
