"""The statements that the formulas of a derivative share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.signature import is_reserved
from opgrad_codegen.analyse.syntax import Rewriter, indented, origin_comment
from opgrad_codegen.diagnostics import Mistake
from opgrad_codegen.parse.nodes import Text


class SharedStatements:
    """A `let`. A statement runs only for the formulas that depend on it."""

    def __init__(
        self, code: Text | None, taken: Collection[str], prepare: Rewriter | None = None
    ) -> None:
        self.code = code
        trees = [] if code is None else [Rebinding().visit(s) for s in syntax.statements(code)]
        self.names = syntax.names_bound(trees)
        if code is not None:
            _check(code, trees, taken)
        self.trees = [prepare.visit(tree) for tree in trees] if prepare else trees

    def needed_by(self, formula: ast.expr) -> tuple[set[int], set[str]]:
        """The positions of the statements that `formula` needs, and all the names then read."""
        names, positions = syntax.names_read([formula]), set()
        for position, tree in reversed(list(enumerate(self.trees))):
            binds = syntax.names_bound([tree])
            is_pure = isinstance(tree, ast.Assign) and all(
                isinstance(target, ast.Name | ast.Tuple) for target in tree.targets
            )
            if binds & names or not is_pure:
                positions.add(position)
                names |= syntax.names_read([tree])
        return positions, names

    def lines(
        self, translate: Callable[..., list[ast.AST]], guard: Callable[[int], str | None]
    ) -> list[str]:
        """The statements, each under `guard(position)`: None to leave out, empty for always."""
        if self.code is None:
            return []
        lines, open_guard = [origin_comment(self.code.origin, "let")], ""
        for position, tree in enumerate(translate(self.trees, self.code.origin)):
            condition = guard(position)
            if condition is None:
                continue
            if condition and condition != open_guard:
                lines.append(f"if {condition}:")
            open_guard = condition
            lines += indented(syntax.lines_of([tree])) if condition else syntax.lines_of([tree])
        return lines


def _check(code: Text, trees: list[ast.stmt], taken: Collection[str]) -> None:
    names = syntax.names_bound(trees)
    if clash := sorted(names.intersection(taken)):
        raise Mistake(code.origin, f"`let` cannot assign to `{clash[0]}`; use a new name")
    if clash := sorted(filter(is_reserved, names - {"_"})):
        raise Mistake(code.origin, f"the generated code uses the name `{clash[0]}`; rename it")
    if any(isinstance(node, ast.Return) for tree in trees for node in ast.walk(tree)):
        raise Mistake(code.origin, "`let` holds assignments, and cannot `return`")


class Rebinding(Rewriter):
    """`a += b` must not write to a gradient or a saved value that others share."""

    def on_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(node.target, ast.Name):
            return node
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)
