"""What stands for a call of an operator, when a formula runs on bare arrays."""

from __future__ import annotations

import ast

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.syntax import dotted, parsed
from opgrad_codegen.model import Declaration
from opgrad_codegen.parse.nodes import Text


def array_code(declaration: Declaration) -> Text | None:
    kernel = declaration.cpu_kernel
    if declaration.on_arrays is not None:
        return kernel if declaration.on_arrays == "kernel" else declaration.on_arrays
    is_plain = declaration.family == "pointwise" and declaration.is_pure and not declaration.checks
    if kernel is None or not is_plain or len(declaration.schema.results) > 1:
        return None
    # A formula may pass Python numbers, which have no attributes of arrays.
    tensors = [[each.name] for each in declaration.schema.tensors]
    nodes = [node for tree in syntax.statements(kernel) for node in ast.walk(tree)]
    needs_arrays = any(
        isinstance(n, ast.Attribute | ast.Subscript) and dotted(n.value) in tensors for n in nodes
    )
    return None if needs_arrays else kernel


def inlined(code: Text, values: dict[str, ast.expr]) -> ast.expr | None:
    """The code with its arguments put in, if that repeats no work and needs no other module."""
    tree = syntax.sole_expression(code)
    if tree is None or syntax.names_bound([tree]):
        return None
    uses = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    costly = [name for name, v in values.items() if not isinstance(v, ast.Name | ast.Constant)]
    if not set(uses) <= {*values, "xp"} or any(uses.count(name) > 1 for name in costly):
        return None
    return syntax.substitute(tree, {**values, "xp": parsed("np")})
