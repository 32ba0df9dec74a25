"""How a public function hands its call to an argument's `__torch_function__`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.parse import model
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.symbols import SymbolTable
from opgrad_codegen.resolve.syntax import literal, tuple_of
from opgrad_runtime.base.schema import REQUIRED

_VARIANTS = {"inplace_argument": "inplace", "out": "out", "requires_grad": "requires_grad"}


@dataclass(frozen=True)
class Override:
    tensors: list[str]
    handover: str  # the statement that calls the handlers
    untyped: Sequence[str] = ()  # the required `Any` arguments, which no conversion sees
    # Testing every index would slow indexing, so the index parser raises `Overridden` instead.
    is_subscript: bool = False


def plan_override(
    table: SymbolTable, declaration: Declaration, in_place: bool = False
) -> Override | None:
    """None for a private function, which treats every tensor as a plain one."""
    base = declaration.name.rpartition(".")[2]
    suffix = "_" * in_place
    symbol = table.functions.get(declaration.name + suffix) or table.methods.get(base + suffix)
    is_private = base.startswith("_") and not base.endswith("__")
    if is_private or symbol is None or declaration not in symbol.declarations:
        return None
    arguments = [symbol.public, tuple_of(list(declaration.schema.by_name))]
    arguments += ["_more"] * declaration.variadic
    if not in_place:
        arguments += [f"{n}={n}" for each, n in _VARIANTS.items() if each in declaration.variants]
    call = f"OP_{table.stem(declaration)}.overridden({', '.join(arguments)})"
    schema, is_subscript = declaration.schema, base.endswith("__")
    untyped = [e.name for e in schema.arguments if e.type == "Any" and e.default is REQUIRED]
    tensors = [each.name for each in schema.tensors]
    return Override(tensors, f"return {call}", () if is_subscript else untyped, is_subscript)


def operator_override(declaration: Declaration) -> Override:
    """For the copy of the function that serves a binary operator."""
    name = next(each for each in declaration.operators if each in model.BINARY_OPERATORS)
    operands = list(declaration.schema.by_name)
    return Override(operands, f"return _call_operator({literal(name)}, {', '.join(operands)})")
