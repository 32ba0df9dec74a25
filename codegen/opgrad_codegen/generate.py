"""Generating a library's package, and putting it in place whole or not at all."""

from __future__ import annotations

import functools
import shutil
import tempfile
from pathlib import Path

from opgrad_codegen.analyse.package import PackagePlan, plan_package
from opgrad_codegen.analyse.symbols import SymbolTable
from opgrad_codegen.diagnostics import Report
from opgrad_codegen.parse.library import BUILTIN_PACKAGE, builtin_folder, parse_library
from opgrad_codegen.render import render_package


@functools.cache
def _builtin_symbols() -> SymbolTable:
    report = Report()
    table = SymbolTable(parse_library(builtin_folder(), report), report)
    report.raise_if_any()
    return table


def analyse(folder: Path) -> PackagePlan:
    """Raises `DeclarationError` with every mistake in the folder's declarations."""
    report = Report()
    with report.catching():
        library = parse_library(folder, report)
        uses = () if library.package == BUILTIN_PACKAGE else (_builtin_symbols(),)
        return plan_package(SymbolTable(library, report, uses), report)
    raise report.error()


def generate(folder: Path, *, write: bool = True) -> tuple[Path, bool]:
    """The package's path, and whether it was stale."""
    plan = analyse(folder)
    target = folder / "generated" / plan.table.library.package
    files = render_package(plan)
    stale = _files_in(target) != files
    if stale and write:
        _replace(target, files)
    return target, stale


def _files_in(folder: Path) -> dict[str, bytes]:
    paths = [
        path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _replace(target: Path, files: dict[str, bytes]) -> None:
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".opgrad-", dir=target.parent) as scratch:
        fresh = Path(scratch, "new")
        for name, content in files.items():
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            (fresh / name).write_bytes(content)
        if target.exists():
            shutil.move(target, Path(scratch, "old"))
        fresh.rename(target)
