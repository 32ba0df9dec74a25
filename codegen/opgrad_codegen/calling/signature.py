"""An operator's Python signature, and the conversion of what callers pass."""

from __future__ import annotations

from collections.abc import Mapping

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.syntax import Guarded, literal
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


def _type_name(kind: str, in_stub: bool) -> str:
    """In a stub, operators such as `int` and `complex` hide Python's types of those names."""
    name = _ANNOTATIONS.get(kind, kind)
    return f"builtins.{name}" if in_stub and name in ("bool", "int", "float", "complex") else name


def annotation(argument: Argument, takes_numbers: bool = False, in_stub: bool = False) -> str:
    text = _type_name(argument.kind, in_stub)
    if argument.is_tensor and takes_numbers:
        text += f" | {_type_name('Scalar', in_stub)}"
    if argument.is_list:
        items = f"Sequence[{text}{' | None' * argument.holes}]"
        text = f"{text} | {items}" if argument.length else items
    return f"{text} | None" if argument.optional else text


def result(each: Argument, in_stub: bool = False) -> str:
    name = _type_name(each.kind, in_stub)
    return f"tuple[{name}, ...]" if each.is_list else name


def returns(declaration: Declaration, in_stub: bool = False) -> str:
    kinds = [result(each, in_stub) for each in declaration.schema.results]
    return "None" if not kinds else kinds[0] if len(kinds) == 1 else f"tuple[{', '.join(kinds)}]"


def variadic_argument(declaration: Declaration) -> Argument | None:
    if not declaration.variadic:
        return None
    positional = [each for each in declaration.schema.arguments if not each.keyword_only]
    if not positional or not positional[-1].is_list:
        raise Mistake(declaration.origin, "`variadic` needs a list as the last positional argument")
    return positional[-1]


def synonyms(declaration: Declaration, aliases: Mapping[str, str]) -> dict[str, str]:
    """The library's other spellings of this operator's arguments."""
    by_name = declaration.schema.by_name
    if declaration.name.rpartition(".")[2].startswith("_"):
        return {}
    return {
        alias: name
        for alias, name in aliases.items()
        if name in by_name and alias not in by_name and _can_be_left_out(declaration, name)
    }


def _required_from(declaration: Declaration, name: str) -> list[Argument]:
    """The arguments that need a default in Python's signature, if `name` is to have one."""
    arguments, first = declaration.schema.arguments, declaration.schema.by_name[name]
    later = arguments[arguments.index(first) :]
    return [x for x in later if x.default is REQUIRED and (x is first or not x.keyword_only)]


def _can_be_left_out(declaration: Declaration, name: str) -> bool:
    """Whether the conversions would notice a missing argument. `Any` has none."""
    return all(each.kind != "Any" for each in _required_from(declaration, name))


def unset(declaration: Declaration, name: str) -> str:
    """The default of another spelling of `name`. `...` marks what a call must give somehow."""
    return "..." if declaration.schema.by_name[name].default is REQUIRED else "None"


def parameters(
    declaration: Declaration,
    aliases: Mapping[str, str],
    in_place: bool = False,
    in_stub: bool = False,
) -> list[str]:
    variadic = variadic_argument(declaration)
    positional: list[str] = []
    keywords: list[str] = []
    spellings = {} if in_place else synonyms(declaration, aliases)
    marked = [each for name in spellings.values() for each in _required_from(declaration, name)]
    for each in declaration.schema.arguments:
        follows = declaration.dtype.arguments.get(each.name) == "follow"
        numbers = follows or (declaration.family == "pointwise" and each in declaration.promoted)
        kind = annotation(each, numbers and not (in_place and not positional), in_stub)
        if each is variadic and not each.length:
            kind = f"{_type_name(each.kind, in_stub)} | {kind}"
        default = "" if each.default is REQUIRED else f" = {literal(each.default)}"
        if each in marked:
            default = " = ..."
        (keywords if each.keyword_only else positional).append(f"{each.name}: {kind}{default}")
    if not in_place:
        if "inplace_argument" in declaration.variants:
            positional.append(f"inplace: {_type_name('bool', in_stub)} = False")
        if "out" in declaration.variants:
            keywords.append("out: Any = None")
        if "requires_grad" in declaration.variants:
            keywords.append(f"requires_grad: {_type_name('bool', in_stub)} = False")
        keywords += [f"{a}: Any = {unset(declaration, name)}" for a, name in spellings.items()]
    if variadic:
        return [*positional, f"*_more: {_type_name(variadic.kind, in_stub)}", *keywords]
    return [*positional, "*", *keywords] if keywords else positional


def default_device(declaration: Declaration) -> list[Guarded]:
    """A public operator that takes no tensor makes its result on the default device."""
    arguments = declaration.schema.arguments
    if declaration.name.rpartition(".")[2].startswith("_") or any(x.is_tensor for x in arguments):
        return []
    names = [each.name for each in arguments if each.kind == "Device" and each.optional]
    return [Guarded([f"{name} is None"], f"{name} = _state.default_device") for name in names]


def conversions(declaration: Declaration, operator: str, skipped: set[str]) -> list[Guarded]:
    """Bring each argument to its canonical form. One that already has it costs no call."""
    found = []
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
            found.append(Guarded(tests, f"{name} = {converted}"))
            continue
        if each.is_tensor and not each.is_list:
            tests.append(f"_type({name}) not in _plain_types")
        elif each.kind == "Scalar" and not each.is_list:
            tests.append(f"_type({name}) is not int and _type({name}) is not float")
        elif each.kind in _EXACT_TYPES and not each.is_list:
            tests.append(f"_type({name}) is not {_EXACT_TYPES[each.kind]}")
        found.append(Guarded(tests, f'{name} = {operator}.convert("{name}", {given})'))
    return found
