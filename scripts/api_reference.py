"""Write docs/api.md: the signature and docstring of each public name that is not an operator."""

from __future__ import annotations

import argparse
import ast
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Any

import opgrad
import opgrad_ops

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API reference

Written by `scripts/api_reference.py` from the docstrings. [Operators](operators.md) lists the
operators, which include most of `Tensor`'s methods. A class lists its own members and those of its
private bases. A default that is not a literal is shown as `...`.
"""
GENERATED = Path(opgrad_ops.__file__).parent


def public_modules() -> list[ModuleType]:
    found = pkgutil.walk_packages(opgrad.__path__, "opgrad.")
    names = ["opgrad", *sorted(each.name for each in found if "._" not in each.name)]
    # These have the names of NumPy and of the array API standard.
    names = [name for name in names if not name.startswith(("opgrad.numpy", "opgrad.array_api"))]
    return [importlib.import_module(name) for name in names]


def operator_names() -> set[str]:
    """The full names of the generated functions and methods, read from their stubs."""
    names = set()
    for stub in GENERATED.rglob("*.pyi"):
        prefix = (
            ("Tensor",) if stub.stem == "_methods" else stub.parent.relative_to(GENERATED).parts
        )
        for node in ast.walk(ast.parse(stub.read_bytes())):
            if isinstance(node, ast.FunctionDef):
                names.add(".".join(["opgrad", *prefix, node.name]))
    return names


def is_ours(value: object) -> bool:
    return (getattr(value, "__module__", None) or "").startswith("opgrad")


class Elided:
    def __repr__(self) -> str:
        return "..."


def parameters(value: Any) -> str:
    """The signature without annotations or `self`, or nothing if `value` is not called."""
    if not callable(value) or (isinstance(value, type) and issubclass(value, BaseException | Enum)):
        return ""
    shown = []
    for each in inspect.signature(value).parameters.values():
        default = each.default
        if default is not each.empty:
            try:
                ast.literal_eval(repr(default))
            except (SyntaxError, ValueError):
                default = Elided()
        if each.name != "self":
            shown.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(shown))


def members(kind: type, listed: dict[int, str]) -> Iterator[tuple[str, Any]]:
    """The methods and properties of `kind` that no listed base class has."""
    bases = [base for base in kind.__mro__[1:] if id(base) in listed]
    for name in sorted({name for each in kind.__mro__ if is_ours(each) for name in vars(each)}):
        if name.startswith("_") or any(hasattr(base, name) for base in bases):
            continue
        value = getattr(kind, name)
        if callable(value) or isinstance(value, property):
            yield name, value


class Reference:
    def __init__(self) -> None:
        self.operators = operator_names()
        self.undocumented: list[str] = []
        self.exports: dict[ModuleType, dict[str, Any]] = {}
        # A value that has several names is described under the first.
        self.first_names: dict[int, str] = {}
        for module in public_modules():
            self.exports[module] = {}
            for name in sorted(module.__all__, key=lambda name: (name.lower(), name)):
                value, full = getattr(module, name), f"{module.__name__}.{name}"
                if full not in self.operators and not inspect.ismodule(value):
                    self.exports[module][name] = value
                    self.first_names.setdefault(id(value), full)

    def docstring(self, name: str, value: object) -> str:
        text = value.__doc__
        if not text:
            self.undocumented.append(name)
        return inspect.cleandoc(text or "")

    def entry(self, name: str, value: Any) -> Iterator[str]:
        full = self.first_names[id(value)]
        yield f"### {full.removeprefix('opgrad.')}\n"
        bases = [self.first_names.get(id(base)) for base in getattr(value, "__mro__", ())[1:]]
        base = next(filter(None, bases), None)
        subclass = f", subclass of `{base.removeprefix('opgrad.')}`" if base else ""
        yield f"`{name}{parameters(value)}`{subclass}\n\n{self.docstring(full, value)}\n"
        if isinstance(value, type):
            rows = [
                f"- `{each}{parameters(member)}`: "
                + " ".join(self.docstring(f"{full}.{each}", member).split())
                for each, member in members(value, self.first_names)
                if f"{full}.{each}" not in self.operators
            ]
            yield from [*rows, ""] if rows else []

    def section(self, module: ModuleType) -> Iterator[str]:
        yield f"## {module.__name__}\n\n{self.docstring(module.__name__, module)}\n"
        entries, constants, aliases, generated = [], [], [], []
        for name, value in self.exports[module].items():
            first = self.first_names[id(value)]
            if not (inspect.isroutine(value) or isinstance(value, type)) or not is_ours(value):
                constants.append(f"`{name}`")
            elif first != f"{module.__name__}.{name}":
                aliases.append(f"`{first}`")
            elif value.__module__.startswith(opgrad_ops.__name__):
                summary = self.docstring(first, value).partition("\n")[0]
                generated.append(f"- `{name}{parameters(value)}`: {summary}")
            else:
                entries += self.entry(name, value)
        if constants:
            yield f"Values: {', '.join(constants)}.\n"
        if aliases:
            yield f"Also exported here: {', '.join(aliases)}.\n"
        yield from entries
        if generated:
            yield from ["### Modules that apply one operator\n", *generated, ""]

    def page(self) -> str:
        modules = [module for module, exports in self.exports.items() if exports]
        contents = ", ".join(f"[{m.__name__}](#{m.__name__.replace('.', '')})" for m in modules)
        lines = [line for module in modules for line in self.section(module)]
        return "\n".join([INTRODUCTION, f"{contents}\n", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    check, reference = parser.parse_args().check, Reference()
    text = reference.page()
    if not check:
        PAGE.write_text(text, encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != text:
        sys.exit(f"{PAGE} is stale; run {sys.argv[0]}")
    if reference.undocumented:
        sys.exit(f"these have no docstring: {', '.join(reference.undocumented)}")


if __name__ == "__main__":
    main()
