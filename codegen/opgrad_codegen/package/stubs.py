"""What editors and type checkers are told of each function and method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling import signature
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.symbols import Symbol, SymbolTable


@dataclass(frozen=True)
class Signature:
    parameters: Sequence[str]
    returns: str
    doc: Sequence[str] = ()


def _result_class(declaration: Declaration) -> str | None:
    """Operators whose results have the same names and types share a class, named after them."""
    results = declaration.schema.results
    if len(results) < 2 or results[0].name == "result0":
        return None
    if any(each.name.startswith("_") for each in results):  # no named tuple can have such a field
        return None
    words = [
        each.name if each.type == "Tensor" else f"{each.name}_{each.kind}{'s' * each.is_list}"
        for each in results
    ]
    return "_".join(words)


def result_classes(table: SymbolTable) -> dict[str, list[str]]:
    """The fields of each class of named results."""
    return {
        name: [
            f"{each.name}: {signature.result(each, in_stub=True)}"
            for each in declaration.schema.results
        ]
        for declaration in table.declarations.values()
        if (name := _result_class(declaration))
    }


def signatures(symbol: Symbol, as_method: bool) -> list[Signature]:
    """One signature for each overload, without `self` if it is for a method."""
    found = []
    for each in symbol.declarations:
        aliases = symbol.table.library.keyword_aliases
        parameters = signature.parameters(each, aliases, symbol.in_place, in_stub=True)[as_method:]
        named = _result_class(each)
        module = "" if as_method else "_methods."
        returns = f"{module}{named}" if named else signature.returns(each, in_stub=True)
        doc = f"In place. {each.doc}" if symbol.in_place else each.doc
        found.append(Signature(parameters, returns, syntax.docstring(doc) if each.doc else ()))
    return found
