"""The generated package as a whole: its modules, namespaces and tensor methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opgrad_codegen.package import stubs
from opgrad_codegen.package.modules import ModulePlan, plan_modules
from opgrad_codegen.package.operators import OperatorPlan, has_operator, plan_operator
from opgrad_codegen.parse import model
from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.model import DerivativeEntry, Topic
from opgrad_codegen.resolve.imports import Binding, bind_imports
from opgrad_codegen.resolve.lints import lint
from opgrad_codegen.resolve.local_modules import follow_imports
from opgrad_codegen.resolve.nesting import blaming_the_deepest
from opgrad_codegen.resolve.symbols import Symbol, SymbolTable
from opgrad_codegen.resolve.syntax import Function
from opgrad_codegen.resolve.translate import Context, helper_function, helper_on_arrays
from opgrad_runtime.base.schema import did_you_mean


@dataclass(frozen=True)
class Overloads:
    identifier: str
    name: str
    choices: Sequence[str]


@dataclass(frozen=True)
class TopicPlan:
    topic: Topic
    imports: Sequence[Binding]
    helpers: Sequence[Function]
    operators: Sequence[OperatorPlan]
    overloads: Sequence[Overloads]
    guarded: Sequence[Symbol]  # those that refuse some numbers


@dataclass(frozen=True)
class Method:
    name: str
    topic: str
    function: str
    form: str  # "plain", "property", "binary" or "reflected"
    signatures: Sequence[stubs.Signature]
    doc: str = ""

    @property
    def target(self) -> str:
        return f"{self.topic}.{self.function}"


@dataclass(frozen=True)
class PackagePlan:
    table: SymbolTable
    topics: Sequence[TopicPlan]
    namespaces: dict[str, dict[str, Symbol]]  # the root is ""
    methods: Sequence[Method]
    local_modules: dict[str, Path]  # beside the YAML, to be copied in
    modules: Sequence[ModulePlan]

    @cached_property
    def signatures(self) -> dict[str, list[stubs.Signature]]:
        functions = self.table.functions.items()
        return {name: stubs.signatures(symbol, as_method=False) for name, symbol in functions}

    @property
    def results(self) -> dict[str, list[str]]:
        return stubs.result_classes(self.table)


def plan_package(table: SymbolTable, report: Report) -> PackagePlan:
    entries = _entries(table, report)
    local_modules: dict[str, Path] = {}
    topics = []
    for topic in table.library.topics:
        context = Context(table, topic, report)
        helpers, operators = [], []
        for helper in topic.helpers:
            with report.catching(), blaming_the_deepest([helper.parameters, helper.body]):
                helpers.append(helper_function(context, helper))
                helpers += filter(None, [helper_on_arrays(table, topic, helper)])
        for declaration in topic.declarations:
            if table.declarations.get(declaration.full_name) is declaration:
                entry = entries.get(declaration.full_name)
                codes = [*declaration.codes, *(entry.codes if entry else ())]
                with report.catching(), blaming_the_deepest(codes):
                    if table.uses:  # the built-in operators have their tests, and are many
                        lint(declaration, entry, report)
                        for name in declaration.stands_for[:1]:
                            report.add(name.origin, "only a built-in operator has `stands_for`")
                    operators.append(plan_operator(context, declaration, entry))
        imports = _imports(table, topic, local_modules, report)
        topics.append(
            TopicPlan(
                topic, imports, helpers, operators, _overloads(table, topic), _guarded(table, topic)
            )
        )
    follow_imports(local_modules, report)
    modules = plan_modules(table, report)
    report.raise_if_any()
    return PackagePlan(table, topics, _namespaces(table), _methods(table), local_modules, modules)


def _entries(table: SymbolTable, report: Report) -> dict[str, DerivativeEntry]:
    entries: dict[str, DerivativeEntry] = {}
    for topic in table.library.topics:
        for name, entry in topic.derivatives.items():
            if name in entries:
                report.add(name.origin, f"{name} already has an entry, at {entries[name].origin}")
            elif (
                name in table.declarations and table.topic_of(table.declarations[name]) is not topic
            ):
                report.add(
                    name.origin, f"this entry belongs beside {table.declarations[name].origin}"
                )
            elif name not in table.declarations and name not in table.library.unreadable:
                report.add(
                    name.origin,
                    f"no operator is named `{name}`{did_you_mean(name, table.declarations)}",
                )
            entries.setdefault(name, entry)
    return entries


def _imports(
    table: SymbolTable, topic: Topic, local_modules: dict[str, Path], report: Report
) -> list[Binding]:
    """The other topics and the declared modules that the topic's code uses."""
    bindings = {}
    for other in (table, *table.uses):
        source = "." if other is table else f"{other.library.package}._topics"
        for each in sorted(other.topics, key=lambda each: each.name):
            alias = table.module_alias(other, each)
            if table.uses:
                code = f"from {source} import {each.name} as {alias}"
            else:  # the built-in topics load on first use
                code = f'{alias} = LazyModule(globals(), "{alias}", ".{each.name}")'
            bindings[alias] = Binding(code, is_lazy=not table.uses)
    bindings |= bind_imports(table.library, topic, local_modules, report)
    return [each for name, each in bindings.items() if name in table.names_used[topic.name]]


def _overloads(table: SymbolTable, topic: Topic) -> list[Overloads]:
    found = {}
    for symbol in (*table.functions.values(), *table.methods.values()):
        if symbol.topic is topic and len(symbol.declarations) > 1:
            prefix = "in_place" if symbol.in_place else "op"
            choices = [
                f"(OP_{stem}, {prefix}_{stem})" for stem in map(table.stem, symbol.declarations)
            ]
            name = symbol.declarations[0].name + "_" * symbol.in_place
            found[symbol.identifier] = Overloads(symbol.identifier, name, choices)
    return list(found.values())


def _guarded(table: SymbolTable, topic: Topic) -> list[Symbol]:
    symbols = (*table.functions.values(), *table.methods.values())
    return list({s.public: s for s in symbols if s.topic is topic and s.numbers}.values())


def _namespaces(table: SymbolTable) -> dict[str, dict[str, Symbol]]:
    namespaces: dict[str, dict[str, Symbol]] = {"": {}}
    for declared in table.library.namespaces:
        parts = declared.split(".")
        namespaces.update({".".join(parts[:n]): {} for n in range(1, len(parts) + 1)})
    for spelling, symbol in sorted(table.functions.items()):
        namespace, _, name = spelling.rpartition(".")
        namespaces[namespace][name] = symbol
    return namespaces


def _methods(table: SymbolTable) -> list[Method]:
    methods = [
        Method(
            name,
            symbol.topic.name,
            symbol.public,
            "property" if symbol.is_property else "plain",
            stubs.signatures(symbol, as_method=True),
            symbol.declarations[0].doc,
        )
        for name, symbol in table.methods.items()
    ]
    for declaration in table.declarations.values():
        module, stem = table.topic_of(declaration).name, table.stem(declaration)
        for name in declaration.operators:
            function = f"{'in_place' if name in model.IN_PLACE_OPERATORS else 'op'}_{stem}"
            if name in model.UNARY_OPERATORS:
                methods.append(
                    Method(name, module, function, "plain", [stubs.Signature((), "Tensor")])
                )
                continue
            form = "reflected" if name in model.REFLECTED_OPERATORS else "binary"
            if name in model.BINARY_OPERATORS and has_operator(declaration):
                function, form = f"operator_{stem}", "plain"
            methods.append(
                Method(name, module, function, form, [stubs.Signature(["other: Any"], "Tensor")])
            )
    return sorted(methods, key=lambda method: method.name)
