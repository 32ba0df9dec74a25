"""What the harness knows of each operator, all of it read from the declarations."""

from __future__ import annotations

import ast
import builtins
import functools
import importlib
import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import opgrad
from opgrad._loading import load_ops
from opgrad.testing import _sources
from opgrad.testing._derived import Sample, derived_samples
from opgrad_codegen.parse.diagnostics import Mistake, Origin, Report
from opgrad_codegen.parse.library import BUILTIN_PACKAGE, builtin_folder, parse_library
from opgrad_codegen.parse.model import (
    DERIVED,
    METHODS_ONLY,
    SOURCE_FOLDER,
    Declaration,
    DerivativeEntry,
    Formulas,
)
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.symbols import SymbolTable
from opgrad_runtime.base.schema import did_you_mean
from opgrad_runtime.operators.operator import OPERATORS, Operator
from opgrad_runtime.tensor.deferred import load_topics
from opgrad_runtime.tensor.tensor import Tensor


class Catalogue:
    """The records of a library's operators, by name. An operator has one for each overload."""

    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = None if folder is None else Path(folder)
        self.package = importlib.import_module("opgrad_ops") if folder is None else load_ops(folder)
        report = Report()
        self.table = SymbolTable(parse_library(self.folder or builtin_folder(), report), report)
        report.raise_if_any()
        self.is_builtin = self.table.library.package == BUILTIN_PACKAGE
        self.records = {
            name: [Record(self, declaration) for declaration in group]
            for name, group in sorted(self.table.groups.items())
            if any(is_public(each) or each.samples or each.operators for each in group)
        }
        # Taken now, as a library of the same name may be loaded later.
        load_topics()
        self.operators = dict(OPERATORS)

    @cached_property
    def names(self) -> dict[str, Any]:
        """What samples and `process` can name: the library's operators, then opgrad's names."""
        names = {name: getattr(opgrad, name) for name in opgrad.__all__}
        for package in (importlib.import_module("opgrad_ops"), self.package):
            public = {key: value for key, value in vars(package).items() if key[0] != "_"}
            names.update(public)
        for name in ("float", "int", "range", "slice"):
            names[name] = getattr(builtins, name)
        modules = {"builtins": builtins, "math": math, "np": np, "opgrad": opgrad}
        return {**names, **modules, "bool_": opgrad.bool}

    @cached_property
    def definitions(self) -> Mapping[str, list[ast.stmt]]:
        """What the modules beside the YAML define."""
        return _sources.definitions(Path(self.package.__path__[0], SOURCE_FOLDER))

    def select(self, name: str | None) -> list[str]:
        """All names, or those that `name` stands for: itself, an alias or its last part."""
        symbol = self.table.functions.get(name or "")
        if symbol is not None and symbol.declarations[0].name in self.records:
            return [symbol.declarations[0].name]
        found = [each for each in self.records if name in (None, each, each.rpartition(".")[2])]
        if name is not None and not found:
            raise ValueError(f"no operator is named `{name}`{did_you_mean(name, self.records)}")
        return found


def is_public(declaration: Declaration) -> bool:
    base = declaration.name.rpartition(".")[2]
    return not base.startswith("_") or base.endswith("__")


@dataclass(frozen=True)
class Record:
    catalogue: Catalogue
    declaration: Declaration

    @cached_property
    def operator(self) -> Operator:
        library = self.catalogue.table.library.name
        return self.catalogue.operators[f"{library}::{self.declaration.full_name}"]

    @cached_property
    def entry(self) -> DerivativeEntry | None:
        topic = self.catalogue.table.topic_of(self.declaration)
        return topic.derivatives.get(Text(self.declaration.full_name))

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The operator as users reach it, so through the choice among its overloads."""
        namespace, _, base = self.declaration.name.rpartition(".")
        if namespace == METHODS_ONLY:
            return _method(base)
        if not is_public(self.declaration):  # its package does not show it
            return self.operator.function
        return _attribute(self.catalogue.package, self.declaration.name)

    @cached_property
    def writes(self) -> bool:
        """Whether the operator itself changes its first argument."""
        name = self.declaration.name
        return name.endswith("__setitem__") or (name.endswith("_") and not name.endswith("__"))

    @cached_property
    def samples(self) -> list[Sample]:
        written = [Sample(text, text.origin) for text in self.declaration.samples]
        pattern = self.operator.pattern.arguments if self.operator.pattern else None
        return [*written, *derived_samples(self.declaration, pattern)]

    @cached_property
    def reference(self) -> Callable[..., Any] | None:
        code = self.declaration.reference
        return None if code is None else self.on_arrays(code)

    @property
    def is_derived(self) -> bool:
        return self.entry is not None and self.entry.whole == DERIVED

    @property
    def has_formulas(self) -> bool:
        """Whether someone wrote its derivatives, or those of the operators that it calls."""
        return self.entry is None or self.entry.whole not in (DERIVED, "finite_differences")

    @cached_property
    def trees(self) -> list[ast.stmt]:
        """The code of the declaration and its formulas, and what that uses beside the YAML."""
        codes = [*self.declaration.codes, *(self.entry.formulas if self.entry else ())]
        own = [tree for code in codes for tree in _parsed(code)]
        helpers = self.catalogue.table.topic_of(self.declaration).helpers
        defined = {each.name: _parsed(each.body) for each in helpers}
        return _sources.reached(own, {**self.catalogue.definitions, **defined})

    @cached_property
    def tolerance(self) -> float:
        """The relative accuracy of the kernel and of the operators that this one calls, or 0."""
        if self.catalogue.is_builtin:
            return self.declaration.tolerance or 0.0
        table = self.catalogue.table
        found, pending = {self.declaration.full_name: self}, [self]
        while pending:
            names = _sources.mentioned(pending.pop().trees)
            for name, each in table.declarations.items():
                if name not in found and each.name.rpartition(".")[2] in names:
                    found[name] = Record(self.catalogue, each)
                    pending.append(found[name])
        loosest = max(each._own_tolerance for each in found.values())
        return self.declaration.tolerance or loosest

    @property
    def _own_tolerance(self) -> float:
        if self.is_derived:  # its derivative is that of the very steps that it takes
            return self.declaration.tolerance or 0.0
        defaults = {each.name: each.default for each in self.declaration.schema.arguments}
        return self.declaration.tolerance or _sources.stated_tolerance(self.trees, defaults)

    def on_arrays(self, code: Text) -> Callable[..., Any]:
        """Code of the declaration, as a Python function of its arguments."""
        names: dict[str, Any] = {"scipy": importlib.import_module("scipy"), "np": np, "math": math}
        names.update(builtins=builtins, xp=np, pi=math.pi, inf=math.inf, nan=math.nan)
        used = syntax.names_read(syntax.function_body(code))
        for each in self.catalogue.table.topic_of(self.declaration).imports:
            if each.bound in used:
                names[each.bound] = self._imported(each.module, whole=each.alias is not None)
        return _function(code, list(self.declaration.schema.by_name), names)

    def _imported(self, module: str, whole: bool) -> ModuleType:
        root = module.partition(".")[0]
        copies = Path(self.catalogue.package.__path__[0], SOURCE_FOLDER)
        is_copied = (copies / root).is_dir() or (copies / f"{root}.py").is_file()
        prefix = f"{self.catalogue.package.__name__}.{SOURCE_FOLDER}." if is_copied else ""
        found = importlib.import_module(prefix + module)
        return found if whole else importlib.import_module(prefix + root)

    @cached_property
    def process(self) -> Callable[..., Any] | None:
        code, schema = self.declaration.process, self.declaration.schema
        if code is None:
            return None
        names = dict.fromkeys([*schema.by_name, "result", *(each.name for each in schema.results)])
        return _function(code, list(names), dict(self.catalogue.names))

    def spellings(self) -> Iterator[tuple[str, Callable[..., Any], bool]]:
        """Each other name of the operator: its label, its function and whether it is in place."""
        for label, symbol, is_method in self._symbols:
            if is_method:
                yield f"Tensor.{label}", _method(label), symbol.in_place
            elif label != self.declaration.name:
                yield label, _attribute(self.catalogue.package, label), symbol.in_place

    @cached_property
    def _symbols(self) -> list[tuple[str, Any, bool]]:
        table = self.catalogue.table
        return [
            (label, symbol, names is table.methods)
            for names in (table.functions, table.methods)
            for label, symbol in names.items()
            if any(each is self.declaration for each in symbol.declarations)
        ]

    # Where a fault lies

    def formula(self, argument: str) -> Text | None:
        """The backward formula or partial derivative for an argument."""
        formulas = self.entry and (self.entry.partials or self.entry.backward)
        return formulas.by_name.get(Text(argument)) if formulas else None

    @property
    def implementation(self) -> Origin:
        code = self.declaration.cpu_kernel or self.declaration.composite
        return self.declaration.origin if code is None else code.origin

    def source_of(self, error: Exception) -> Origin:
        """Where an error of a call came from: `process`, or else the implementation."""
        code = self.declaration.process
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        return code.origin if code and f"<{code.origin}>" in files else self.implementation

    def backward_origin(self, argument: str) -> Origin:
        if self.entry and self.entry.forward and self.formula(argument) is None:
            return self.entry.forward.origin  # reverse mode is derived from it
        code = self.formula(argument) or self.declaration.composite
        return self.declaration.origin if code is None else code.origin

    def forward_origin(self, argument: str, result: int | None) -> Origin:
        forward = self.entry and self.entry.forward
        if isinstance(forward, Formulas):
            results = self.declaration.schema.results
            named = result is not None and forward.by_name.get(Text(results[result].name))
            return named.origin if named else forward.origin
        return forward.origin if forward else self.backward_origin(argument)


def _parsed(code: Text) -> list[ast.stmt]:
    try:
        return syntax.statements(code)
    except Mistake:  # a shape pattern or a message
        return []


def _attribute(package: ModuleType, dotted: str) -> Callable[..., Any]:
    found: Any = functools.reduce(getattr, dotted.split("."), package)
    return found  # type: ignore[no-any-return]


def _method(name: str) -> Callable[..., Any]:
    member = getattr(Tensor, name)
    return member.fget if isinstance(member, property) else member  # type: ignore[return-value]


def _function(code: Text, parameters: list[str], names: dict[str, Any]) -> Callable[..., Any]:
    module = ast.parse(f"def function({', '.join(parameters)}): pass")
    module.body[0].body = syntax.function_body(code)  # type: ignore[attr-defined]
    exec(compile(ast.unparse(module), f"<{code.origin}>", "exec"), names)
    return names.pop("function")  # type: ignore[no-any-return]
