"""The statements that the formulas of a derivative share."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.names import is_reserved
from opgrad_codegen.resolve.syntax import Rebinding, Rewriter, origin_comment

Resolver = Callable[[Sequence[ast.AST], Origin], list[ast.stmt]]


@dataclass(frozen=True)
class LetBlock:
    """The statements of a `let` that one function runs, with their names resolved."""

    comment: str
    statements: Sequence[tuple[str, ast.stmt]]  # each with its condition, which is empty for always
    groups: Sequence[tuple[str, Sequence[str]]]  # the lines of neighbours that share a condition


@dataclass(frozen=True)
class Needs:
    """What a formula depends on, directly or through `let`."""

    statements: Collection[int]  # by position
    names: Collection[str]


class SharedStatements:
    """A `let`. A statement runs only for the formulas that depend on it."""

    def __init__(
        self, code: Text | None, taken: Collection[str], prepare: Rewriter | None = None
    ) -> None:
        self.code = code
        trees = [] if code is None else [Rebinding().visit(s) for s in syntax.statements(code)]
        self._bound = [syntax.names_bound([tree]) for tree in trees]
        self.names = {name for names in self._bound for name in names}
        if code is not None:
            _check(code, trees, self.names, taken)
        self.trees = [prepare.visit(tree) for tree in trees] if prepare else trees

    @cached_property
    def _read(self) -> list[set[str]]:
        return [syntax.names_read([tree]) for tree in self.trees]

    def needed_by(self, formula: ast.expr) -> Needs:
        names, positions = syntax.names_read([formula]), set()
        for position, tree in reversed(list(enumerate(self.trees))):
            is_pure = isinstance(tree, ast.Assign) and all(
                isinstance(target, ast.Name | ast.Tuple) for target in tree.targets
            )
            if self._bound[position] & names or not is_pure:
                positions.add(position)
                names |= self._read[position]
        return Needs(positions, names)

    def users(self, needs: Mapping[str, Needs]) -> list[list[str]]:
        """For each statement, the keys of the formulas that depend on it."""
        return [
            [key for key, each in needs.items() if position in each.statements]
            for position in range(len(self.trees))
        ]

    def block(self, resolve: Resolver, conditions: Sequence[str | None]) -> LetBlock | None:
        """Each statement has a condition: None to leave it out, and empty to run it always."""
        if self.code is None:
            return None
        pairs = zip(conditions, resolve(self.trees, self.code.origin), strict=True)
        statements = [(condition, tree) for condition, tree in pairs if condition is not None]
        groups = [
            (condition, syntax.lines_of(tree for _, tree in group))
            for condition, group in itertools.groupby(statements, key=lambda pair: pair[0])
        ]
        return LetBlock(origin_comment(self.code.origin, "let"), statements, groups)


def _check(code: Text, trees: list[ast.stmt], names: set[str], taken: Collection[str]) -> None:
    if clash := sorted(names.intersection(taken)):
        raise Mistake(code.origin, f"`let` cannot assign to `{clash[0]}`; use a new name")
    if clash := sorted(filter(is_reserved, names - {"_"})):
        raise Mistake(code.origin, f"the generated code uses the name `{clash[0]}`; rename it")
    if any(isinstance(node, ast.Return) for tree in trees for node in ast.walk(tree)):
        raise Mistake(code.origin, "`let` holds assignments, and cannot `return`")
