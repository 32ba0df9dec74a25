"""From a partial derivative to the product that either mode needs."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Literal

from opgrad_codegen.resolve.syntax import Rewriter, parsed


def times(
    seed: ast.expr, partial: ast.expr, conjugate: Callable[[ast.expr], ast.expr] | None
) -> ast.expr:
    """`seed * partial`, simplified. A zero in a `where` stays zero, even if `seed` is infinite."""
    match partial:
        case ast.Constant(1):
            return seed
        case ast.Constant(0):
            return ast.Call(parsed("zeros_like"), [seed], [])
        case ast.UnaryOp(ast.USub(), operand):
            return ast.UnaryOp(ast.USub(), times(seed, operand, conjugate))
        case ast.BinOp(ast.Constant(1), ast.Div(), divisor):
            return ast.BinOp(seed, ast.Div(), conjugate(divisor) if conjugate else divisor)
        case ast.IfExp(test, body, orelse):
            return ast.IfExp(test, times(seed, body, conjugate), times(seed, orelse, conjugate))
        case ast.Call(ast.Name("where"), [test, body, orelse], []) if _is_zero(body) != _is_zero(
            orelse
        ):
            branches = [
                each if _is_zero(each) else times(seed, each, conjugate) for each in (body, orelse)
            ]
            return ast.Call(partial.func, [test, *branches], [])
        case ast.Constant(value) if not isinstance(value, complex):
            return ast.BinOp(seed, ast.Mult(), partial)
    return ast.BinOp(seed, ast.Mult(), conjugate(partial) if conjugate else partial)


def _is_zero(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value == 0


class Conjugate(ast.expr):
    """A node for a complex conjugate, which is spelt differently on tensors and on arrays."""

    _fields = ("value",)

    def __init__(self, value: ast.expr) -> None:
        self.value = value


class Conjugations(Rewriter):
    """Replaces each `Conjugate` with Python."""

    def __init__(self, of: Literal["tensors", "arrays", "reals"]) -> None:
        self.of = of

    def on_Conjugate(self, node: Conjugate) -> ast.expr:
        if self.of == "reals":
            return node.value
        if self.of == "arrays":
            return ast.Call(ast.Attribute(node.value, "conjugate", ast.Load()), [], [])
        return ast.Call(parsed("_conjugate"), [node.value], [])
