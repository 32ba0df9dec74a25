"""An operator's Python signature, and the conversion of what callers pass."""

from __future__ import annotations

from collections.abc import Mapping

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.syntax import guarded, literal
from opgrad_runtime.base.schema import REQUIRED, Argument

_ANNOTATIONS = {
    "Scalar": "complex",
    "ScalarType": "DType",
    "Device": "Device | str",
    "Generator": "Generator",
}
_EXACT_TYPES = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "ScalarType": "DType",
    "Device": "Device",
}


def annotation(parameter: Argument, takes_numbers: bool = False) -> str:
    text = _ANNOTATIONS.get(parameter.kind, parameter.kind)
    if parameter.is_tensor and takes_numbers:
        text += " | complex"
    if parameter.is_list:
        items = f"Sequence[{text}{' | None' * parameter.holes}]"
        text = f"{text} | {items}" if parameter.length else items
    return f"{text} | None" if parameter.optional else text


def result(each: Argument) -> str:
    return f"tuple[{each.kind}, ...]" if each.is_list else _ANNOTATIONS.get(each.kind, each.kind)


def returns(declaration: Declaration) -> str:
    kinds = [result(each) for each in declaration.schema.results]
    return "None" if not kinds else kinds[0] if len(kinds) == 1 else f"tuple[{', '.join(kinds)}]"


def variadic_argument(declaration: Declaration) -> Argument | None:
    if not declaration.variadic:
        return None
    positional = [each for each in declaration.schema.arguments if not each.keyword_only]
    if not positional or not positional[-1].is_list:
        raise Mistake(declaration.origin, "`variadic` needs a list as the last positional argument")
    return positional[-1]


def synonyms(declaration: Declaration, aliases: Mapping[str, str]) -> dict[str, str]:
    """The library's other spellings of this operator's optional arguments."""
    by_name = declaration.schema.by_name
    if declaration.name.rpartition(".")[2].startswith("_"):
        return {}
    return {
        alias: name
        for alias, name in aliases.items()
        if name in by_name and alias not in by_name and by_name[name].default is not REQUIRED
    }


def parameters(
    declaration: Declaration, aliases: Mapping[str, str], in_place: bool = False
) -> list[str]:
    variadic = variadic_argument(declaration)
    positional: list[str] = []
    keywords: list[str] = []
    for each in declaration.schema.arguments:
        follows = declaration.dtype.arguments.get(each.name) == "follow"
        numbers = follows or (declaration.family == "pointwise" and each in declaration.promoted)
        kind = annotation(each, numbers and not (in_place and not positional))
        if each is variadic and not each.length:
            kind = f"{each.kind} | {kind}"
        default = "" if each.default is REQUIRED else f" = {literal(each.default)}"
        (keywords if each.keyword_only else positional).append(f"{each.name}: {kind}{default}")
    if not in_place:
        if "inplace_argument" in declaration.variants:
            positional.append("inplace: bool = False")
        if "out" in declaration.variants:
            keywords.append("out: Any = None")
        if "requires_grad" in declaration.variants:
            keywords.append("requires_grad: bool = False")
        keywords += [f"{alias}: Any = None" for alias in synonyms(declaration, aliases)]
    if variadic:
        return [*positional, f"*_more: {variadic.kind}", *keywords]
    return [*positional, "*", *keywords] if keywords else positional


def conversions(declaration: Declaration, operator: str, skipped: set[str]) -> list[str]:
    """Lines that bring each argument to its canonical form, at no call if it already has it."""
    lines = []
    variadic = variadic_argument(declaration)
    for each in declaration.schema.arguments:
        name = each.name
        if name in skipped or (each.kind == "Any" and not each.is_list):
            continue
        given = f"{name}, _more" if each is variadic else name
        tests = [f"{name} is not None"] if each.optional else []
        if each.kind == "int" and each.length == 1 and each is not variadic:
            converted = (
                f'({name},) if _type({name}) is int else {operator}.convert("{name}", {name})'
            )
            lines += guarded(tests, f"{name} = {converted}")
            continue
        if each.is_tensor and not each.is_list:
            tests.append(f"_type({name}) not in _plain_types")
        elif each.kind == "Scalar" and not each.is_list:
            tests.append(f"_type({name}) is not int and _type({name}) is not float")
        elif each.kind in _EXACT_TYPES and not each.is_list:
            tests.append(f"_type({name}) is not {_EXACT_TYPES[each.kind]}")
        lines += guarded(tests, f'{name} = {operator}.convert("{name}", {given})')
    return lines
