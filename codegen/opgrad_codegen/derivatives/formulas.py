"""One formula of a derivative, as a tree whose names are resolved once for each kind of operand."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve.array_forms import TypedLiterals
from opgrad_codegen.resolve.syntax import origin_comment, parsed
from opgrad_codegen.resolve.translate import Context


@dataclass(frozen=True)
class Assignment:
    """A formula's source, as a template takes it."""

    name: str
    value: str
    comment: str | None = None  # cites the YAML line


@dataclass(frozen=True)
class Formula:
    context: Context
    code: Text
    tree: ast.expr  # with the names that its author wrote
    literals: TypedLiterals | None = None

    @property
    def comment(self) -> str:
        return origin_comment(self.code.origin, self.code)

    @cached_property
    def on_tensors(self) -> ast.expr:
        resolved: ast.expr = self.context.on_tensors([self.tree], self.code.origin)[0]
        return resolved

    @cached_property
    def on_arrays(self) -> ast.expr:
        """Raises `NoArrayForm` if the formula must run on tensors."""
        resolved: ast.expr = self.context.on_arrays([self.tree], self.code.origin)[0]
        return self.literals.visit(resolved) if self.literals else resolved

    def resolved(self, on_arrays: bool) -> ast.expr:
        return self.on_arrays if on_arrays else self.on_tensors


def not_implemented(input: str) -> ast.expr:
    """What stands for a formula that is declared `not_implemented`: a call that raises."""
    return ast.Call(parsed("_not_implemented"), [ast.Constant(str(input))], [])
