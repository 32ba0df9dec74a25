"""An operator's `module` field."""

from __future__ import annotations

import ast
import keyword
import re
from dataclasses import dataclass, replace
from typing import Any

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import ModuleEntry
from opgrad_codegen.parse.nodes import Fields, Text, YamlNode, as_text, as_texts
from opgrad_runtime.base.schema import (
    REQUIRED,
    Argument,
    Schema,
    SchemaError,
    did_you_mean,
    parse_schema,
    pieces_of,
)

_HEADING = re.compile(r"\s*(\w+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_BORROWED = re.compile(r"(\w+)\s*(=.*)?", re.DOTALL)
_DEFAULT_BY_NAME = re.compile(r"(.*?)\s*=\s*(\w+)", re.DOTALL)


@dataclass(frozen=True)
class Option(Argument):
    """An option that a module's heading lists."""

    is_typed: bool = False  # whether the heading gives its type
    fallback: str | None = None  # the earlier option whose value replaces None


def parse_modules(value: YamlNode | None, schema: Schema, inplace: bool) -> tuple[ModuleEntry, ...]:
    arguments = {each.name: _with_short_default(each) for each in schema.arguments}
    if inplace:
        arguments["inplace"] = Argument("inplace", "bool", default=False)
    if isinstance(value, Fields):
        entries = [
            (heading, as_text(each, "a module's arguments")) for heading, each in value.items()
        ]
        return tuple(_entry(heading, arguments, passed) for heading, passed in entries)
    return tuple(_entry(heading, arguments, "") for heading in as_texts(value, "`module`"))


def _with_short_default(argument: Argument) -> Argument:
    repeats = argument.length and type(argument.default) is tuple and len({*argument.default}) == 1
    return replace(argument, default=argument.default[0]) if repeats else argument


def _entry(heading: Text, arguments: dict[str, Argument], passed: str) -> ModuleEntry:
    match = _HEADING.fullmatch(heading)
    if match is None or not match[1].isidentifier() or keyword.iskeyword(match[1]):
        raise Mistake(heading.origin, "a module reads `Name` or `Name(option, other=1)`")
    given = _passed(heading, passed)
    for name in given.keys() - arguments.keys():
        raise Mistake(
            heading.origin, f"there is no argument `{name}`{did_you_mean(name, arguments)}"
        )
    if match[2] is None:
        options = [
            each
            for name, each in arguments.items()
            if not (each.is_tensor and each.default is REQUIRED)
            and name not in (*given, "training")
        ]
    else:
        try:
            options = _options(match[2], arguments)
        except SchemaError as error:
            raise Mistake(heading.origin, str(error)) from None
    names = [each.name for each in options]
    values, inputs, attributes = {}, [], {}
    for name, argument in arguments.items():
        node = given.get(name)
        if isinstance(node, ast.Name):
            if node.id not in names:
                raise Mistake(heading.origin, f"{match[1]} has no option `{node.id}`")
            values[name], attributes[name] = f"self.{node.id}", node.id
        elif node is not None and not (isinstance(node, ast.Constant) and node.value is ...):
            values[name] = ast.unparse(node)
        elif node is None and name in (*names, "training"):
            values[name], attributes[name] = f"self.{name}", name
        elif node is not None or argument.default is REQUIRED:
            values[name] = name
            inputs.append(argument)
    for name in names:
        if name not in attributes.values():
            raise Mistake(heading.origin, f"{match[1]} does not pass `{name}` to the operator")
    fixed = frozenset(values).difference(attributes, [each.name for each in inputs])
    return ModuleEntry(match[1], heading.origin, tuple(options), tuple(inputs), values, fixed)


def _options(text: str, arguments: dict[str, Argument]) -> list[Argument]:
    options: list[Argument] = []
    keyword_only = False
    for piece in pieces_of(text):
        fallback, named = None, _DEFAULT_BY_NAME.fullmatch(piece)
        if named and named[2] in (each.name for each in options):
            piece, fallback = named[1], named[2]
        borrowed = _BORROWED.fullmatch(piece)
        if piece == "*":
            keyword_only = True
            continue
        if borrowed and borrowed[1] not in arguments:
            hint = did_you_mean(borrowed[1], arguments) or "; give a new option a type"
            raise SchemaError(f"there is no argument `{borrowed[1]}`{hint}")
        if borrowed and not borrowed[2]:
            option = arguments[piece]
        else:
            typed = f"{arguments[borrowed[1]].type} {piece}" if borrowed else piece
            option = _with_short_default(parse_schema(f"f({typed}) -> ()").arguments[0])
        if fallback:
            option = replace(option, optional=True, default=None)
        if keyword.iskeyword(option.name) or option.name in ("self", *(o.name for o in options)):
            raise SchemaError(f"`{option.name}` cannot name another option")
        follows_default = any(each.default is not REQUIRED for each in options)
        if option.default is REQUIRED and follows_default and not keyword_only:
            raise SchemaError(f"`{option.name}` needs a default, as it follows one that has one")
        fields: dict[str, Any] = vars(option) | {"keyword_only": keyword_only}
        options.append(Option(**fields, is_typed=not borrowed, fallback=fallback))
    return options


def _passed(heading: Text, text: str) -> dict[str, ast.expr]:
    try:
        call = ast.parse(f"f({text})", mode="eval").body
        if isinstance(call, ast.Call) and not call.args and all(k.arg for k in call.keywords):
            for each in call.keywords:
                if not isinstance(each.value, ast.Name):
                    ast.literal_eval(each.value)
            return {str(each.arg): each.value for each in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise Mistake(heading.origin, "a module passes `argument=` an option, a literal or `...`")
