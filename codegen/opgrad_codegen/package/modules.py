"""The classes that hold an operator's options."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling import signature
from opgrad_codegen.parse import model
from opgrad_codegen.parse.diagnostics import Origin, Report
from opgrad_codegen.parse.model import Declaration, ModuleEntry
from opgrad_codegen.parse.modules import Option
from opgrad_codegen.resolve.symbols import SymbolTable
from opgrad_codegen.resolve.syntax import docstring, literal
from opgrad_modules.module import Module
from opgrad_runtime.base.schema import REQUIRED, Argument

SUBMODULE = "modules"
_USED_NAMES = ("Any", "Device", "DType", "Generator", "Module", "Sequence", "Tensor", "math")
_FUNCTIONS = ("repeated", "shown", "super")


@dataclass(frozen=True)
class ModulePlan:
    name: str
    doc: Sequence[str]
    constants: Sequence[str]
    parameters: Sequence[str]
    assignments: Sequence[str]
    inputs: Sequence[str]
    returns: str
    topic: str
    function: str
    arguments: Sequence[str]
    shown: Sequence[str]


def plan_modules(table: SymbolTable, report: Report) -> list[ModulePlan]:
    plans: list[ModulePlan] = []
    origins: dict[str, Origin] = {}
    for declaration in table.declarations.values():
        for entry in declaration.modules:
            if problem := _problem(table, declaration, entry, origins):
                report.add(entry.origin, problem)
            else:
                origins[entry.name] = entry.origin
                plans.append(_plan(table, declaration, entry))
    return sorted(plans, key=lambda plan: plan.name)


def _problem(
    table: SymbolTable, declaration: Declaration, entry: ModuleEntry, origins: dict[str, Origin]
) -> str | None:
    if entry.name in origins:
        return f"the module {entry.name} is already declared, at {origins[entry.name]}"
    if entry.name in (*_USED_NAMES, *_FUNCTIONS):
        return f"the generated code uses the name `{entry.name}`; rename it"
    if SUBMODULE in table.functions or SUBMODULE in table.library.namespaces:
        return f"a library with modules cannot have an operator or namespace named `{SUBMODULE}`"
    if declaration.name not in table.functions:
        return f"operators in `{model.METHODS_ONLY}.` cannot have a module"
    for option in entry.options:
        if hasattr(Module, option.name) or option.name in ("training", *_FUNCTIONS):
            return f"modules already use the name `{option.name}`; give the option another"
    return None


def _plan(table: SymbolTable, declaration: Declaration, entry: ModuleEntry) -> ModulePlan:
    symbol = table.functions[declaration.name]
    doc = f"Applies `{declaration.name}`.\n\n{declaration.doc}".strip()
    return ModulePlan(
        name=entry.name,
        doc=docstring(doc),
        constants=[f"{name} = {value}" for name, value in _constants(entry).items()],
        parameters=_parameters(entry.options),
        assignments=[_assignment(each) for each in entry.options],
        inputs=_parameters(entry.inputs),
        returns=signature.returns(declaration) if len(symbol.declarations) == 1 else "Any",
        topic=symbol.topic.name,
        function=symbol.public,
        arguments=_arguments(declaration, entry),
        shown=[literal(each.name) for each in entry.options if not each.is_tensor],
    )


def _parameters(parameters: Sequence[Argument]) -> list[str]:
    def text(each: Argument) -> str:
        default = "" if each.default is REQUIRED else f" = {literal(each.default)}"
        return f"{each.name}: {signature.annotation(each)}{default}"

    positional = [text(each) for each in parameters if not each.keyword_only]
    keywords = [text(each) for each in parameters if each.keyword_only]
    return ["self", *positional, *["*"] * bool(keywords), *keywords]


def _assignment(option: Argument) -> str:
    name = value = option.name
    fallback = option.fallback if isinstance(option, Option) else None
    if fallback:
        value = f"{fallback} if {name} is None else {name}"
    if option.is_tensor and not option.is_list:
        return f'self.register_buffer("{name}", {value})'
    if option.length and isinstance(option, Option) and option.is_typed:
        value = f'repeated({value}, {option.length}, "{name}")'
        if option.optional and not fallback:
            value = f"None if {name} is None else {value}"
    return f"self.{name} = {value}"


def _constants(entry: ModuleEntry) -> dict[str, str]:
    """The arguments that a literal fixes, if the class can have attributes of those names."""
    taken = {each.name for each in (*entry.options, *entry.inputs)} | {"training"}
    return {
        name: value
        for name, value in entry.values.items()
        if name in entry.fixed and not (name in taken or hasattr(Module, name))
    }


def _arguments(declaration: Declaration, entry: ModuleEntry) -> list[str]:
    """By position until an argument is left out, which is the cheaper call."""
    positions = [each.name for each in declaration.schema.arguments if not each.keyword_only]
    values = {**entry.values, **{name: f"self.{name}" for name in _constants(entry)}}
    return [
        value if positions[position : position + 1] == [name] else f"{name}={value}"
        for position, (name, value) in enumerate(values.items())
    ]
