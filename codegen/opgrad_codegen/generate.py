"""From a folder of declarations to its package."""

from __future__ import annotations

import functools
from pathlib import Path

from opgrad_codegen.package.plan import PackagePlan, plan_package
from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.library import BUILTIN_PACKAGE, parse_library
from opgrad_codegen.parse.model import Library
from opgrad_codegen.render.files import render_package
from opgrad_codegen.render.output import is_current, replace_package, with_manifest
from opgrad_codegen.resolve.builtin import BuiltinTable
from opgrad_codegen.resolve.imports import declarations_of, local_module
from opgrad_codegen.resolve.symbols import SymbolTable


def _symbols(folder: Path) -> SymbolTable:
    report = Report()
    with report.catching():
        table = SymbolTable(parse_library(folder, report), report)
    report.raise_if_any()
    return table


@functools.cache
def _builtin_symbols() -> SymbolTable:
    return BuiltinTable()


def _imported_libraries(library: Library) -> dict[str, SymbolTable]:
    """Other generated packages under `imports`, so that calls into them can be checked."""
    folders = {
        each.bound: declarations_of(each.module)
        for topic in library.topics
        for each in topic.imports
        if "." not in each.module and not local_module(library, topic, each.module)
    }
    return {name: _symbols(folder) for name, folder in folders.items() if folder is not None}


def analyse(folder: Path) -> PackagePlan:
    """Raises `DeclarationError` with every mistake in the folder's declarations."""
    report = Report()
    with report.catching():
        library = parse_library(folder, report)
        uses = () if library.package == BUILTIN_PACKAGE else (_builtin_symbols(),)
        table = SymbolTable(library, report, uses)
        table.imported = _imported_libraries(library)
        return plan_package(table, report)
    raise report.error()


def generate(folder: Path, *, write: bool = True, into: Path | None = None) -> tuple[Path, bool]:
    """The package's path, by default under `folder/generated`, and whether it was stale."""
    plan = analyse(folder)
    target = (into or folder / "generated") / plan.table.library.package
    files = with_manifest(render_package(plan))
    stale = not is_current(target, files)
    if stale and write:
        replace_package(target, files)
    return target, stale
