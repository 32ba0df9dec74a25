"""What stands for a call of an operator, when a formula runs on bare arrays."""

from __future__ import annotations

import ast
from collections.abc import Collection

from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import dotted, parsed


def array_code(declaration: Declaration) -> Text | None:
    kernel = None if declaration.prepare else declaration.cpu_kernel
    if declaration.on_arrays is not None:
        return kernel if declaration.on_arrays == "kernel" else declaration.on_arrays
    is_plain = declaration.family == "pointwise" and declaration.is_pure and not declaration.checks
    if kernel is None or not is_plain or len(declaration.schema.results) > 1:
        return None
    # A formula may pass Python numbers, which have no attributes of arrays.
    tensors = [[each.name] for each in declaration.schema.tensors]
    nodes = syntax.walk(syntax.statements(kernel))
    needs_arrays = any(
        isinstance(n, ast.Attribute | ast.Subscript) and dotted(n.value) in tensors for n in nodes
    )
    return None if needs_arrays else kernel


def inlined(code: Text, values: dict[str, ast.expr], modules: Collection[str]) -> ast.expr | None:
    """The code with its arguments put in, if that repeats no work and needs only `modules`."""
    tree = syntax.sole_expression(code)
    if tree is None or syntax.names_bound([tree]):
        return None
    uses = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    costly = [name for name, v in values.items() if not isinstance(v, ast.Name | ast.Constant)]
    if not set(uses) <= {*values, *modules, "xp"} or any(uses.count(name) > 1 for name in costly):
        return None
    return syntax.substitute(tree, {**values, "xp": parsed("np")})


class TypedLiterals(syntax.Rewriter):
    """NumPy takes as long to convert a Python number as to run a small ufunc. So a literal beside
    one of `arrays` becomes a cached 0-d array, with the precision of the array named `like`.
    """

    def __init__(self, like: str, arrays: Collection[str]) -> None:
        self.like, self.arrays = like, arrays

    def typed(self, node: ast.expr, beside: ast.expr) -> ast.expr:
        is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
        is_array = not any(isinstance(each, ast.Attribute | ast.IfExp) for each in ast.walk(beside))
        if is_number and is_array and not syntax.names_read([beside]).isdisjoint(self.arrays):
            return parsed(f"LITERALS[{self.like}.dtype, {ast.unparse(node)}]")
        visited: ast.expr = self.visit(node)
        return visited

    def on_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div):
            return self.descend(node)
        return ast.BinOp(
            self.typed(node.left, node.right), node.op, self.typed(node.right, node.left)
        )
