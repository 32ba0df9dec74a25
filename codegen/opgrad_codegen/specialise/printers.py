"""From terms to Python's syntax trees."""

from __future__ import annotations

import ast
import collections
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from opgrad_codegen.resolve.syntax import lines_of, parsed
from opgrad_codegen.specialise.terms import (
    CHOICE,
    CONSTANT,
    LIFT,
    NAME,
    NUMERIC_CALL,
    Term,
    Untranslatable,
    in_order,
)
from opgrad_runtime.base.scalar_functions import MASK, NUMBER

# The tests of the choices that lead to a term, each with the way that it went.
_Path: TypeAlias = tuple[tuple[Term, bool], ...]
_MOST_NESTED = 2  # calls, beyond which a term gets a name


class Printer:
    """A term used twice gets an assignment, which repeats the tests of the choices around it."""

    def __init__(
        self, roots: Iterable[Term], taken: Collection[str], names: Mapping[Term, str] | None = None
    ) -> None:
        roots = list(roots)
        self.statements, self._prefix = list[ast.stmt](), "v"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "v"
        self._uses = collections.Counter([*roots, *(a for t in in_order(roots) for a in t.args)])
        self._names: dict[tuple[Term, _Path], str] = {(t, ()): n for t, n in (names or {}).items()}

    def tree(self, term: Term, path: _Path = ()) -> ast.expr:
        for depth in range(len(path) + 1):
            if name := self._names.get((term, path[:depth])):
                return ast.Name(name, ast.Load())
        tree = self.build(term, path)
        if term.kind == NUMBER or term.head in (NAME, LIFT) or not self.needs_name(term, tree):
            return tree
        if path:
            tests = [self._test(*each) for each in path]
            test = ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0]
            tree = ast.IfExp(test, tree, ast.Constant(None))
        name = self._names[term, path] = f"{self._prefix}{len(self.statements) + 1}"
        self.statements.append(ast.Assign([ast.Name(name, ast.Store())], tree, lineno=1))
        return ast.Name(name, ast.Load())

    def needs_name(self, term: Term, tree: ast.expr) -> bool:
        return self._uses[term] > 1

    def _test(self, test: Term, holds: bool) -> ast.expr:
        return self.tree(test) if holds else ast.UnaryOp(ast.Not(), self.tree(test))

    def build(self, term: Term, path: _Path) -> ast.expr:
        if term.head == CONSTANT:
            return _literal(term.value)
        if term.head == NAME:
            return ast.Name(term.value[0], ast.Load())
        if term.head == CHOICE:
            test, chosen, other = term.args
            sides = (
                self.tree(chosen, (*path, (test, True))),
                self.tree(other, (*path, (test, False))),
            )
            if test is chosen:
                return ast.BoolOp(ast.Or(), [*sides])
            return ast.IfExp(self.tree(test), *sides)
        args = [self.tree(arg, path) for arg in term.args]
        if term.head == LIFT:
            return args[0]
        if term.head == NUMERIC_CALL:
            return ast.Call(parsed(term.value), args, [])
        return self.call(term, args)

    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        """One of Python's operators on numbers. Subclasses print what is called on elements."""
        return operation(term.head, args)


class BuilderPrinter(Printer):
    """Writes terms as calls of `apply`, the loop compiler's way to add a step to a program.

    A number that is not a literal goes through "to_float", so `apply` can make it an input.
    """

    def __init__(self, roots: list[Term], apply: str, taken: Collection[str]) -> None:
        super().__init__(roots, taken)
        self._roots, self._apply = roots, apply

    @classmethod
    def lines(cls, returned: Term | list[Term], apply: str, taken: Collection[str]) -> list[str]:
        """The body of a function that returns a term, or a list of them."""

        def body(roots: list[Term]) -> list[ast.stmt]:
            printer = cls(roots, apply, taken)
            if len(roots) == 1 and roots[0].head == CHOICE:
                test, chosen, other = roots[0].args
                return [ast.If(printer.tree(test), body([chosen]), []), *body([other])]
            trees = [*map(printer.tree, roots)]
            value = ast.List(trees, ast.Load()) if isinstance(returned, list) else trees[0]
            return [*printer.statements, ast.Return(value)]

        return lines_of(body(returned if isinstance(returned, list) else [returned]))

    def needs_name(self, term: Term, tree: ast.expr) -> bool:
        is_deep = term not in self._roots and _nesting(tree) >= _MOST_NESTED
        return is_deep or super().needs_name(term, tree)

    def build(self, term: Term, path: _Path) -> ast.expr:
        if term.head != LIFT:
            return super().build(term, path)
        [number] = term.args
        if number.head == CONSTANT and isinstance(number.value, int | float):
            return _literal((bool if term.kind == MASK else float)(number.value))
        tree = self.tree(number, path)
        if number.head == CONSTANT:
            return tree  # None, for an absent operand
        tree = self.applied(ast.Constant("to_float"), tree)
        if term.kind == MASK:
            return self.applied(ast.Constant("not_equal"), tree, ast.Constant(0.0))
        return tree

    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if term.kind == NUMBER:
            return super().call(term, args)
        return self.applied(ast.Constant(term.head), *args)

    def applied(self, function: ast.expr, *args: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(self._apply, ast.Load()), [function, *args], [])


def operation(op: Any, args: list[ast.expr]) -> ast.expr:
    if issubclass(op, ast.cmpop):
        return ast.Compare(args[0], [op()], [args[1]])
    return ast.BinOp(args[0], op(), args[1]) if len(args) == 2 else ast.UnaryOp(op(), args[0])


def _nesting(tree: ast.AST) -> int:
    inner = max(map(_nesting, ast.iter_child_nodes(tree)), default=0)
    return inner + isinstance(tree, ast.Call)


def _literal(value: Any) -> ast.expr:
    if not isinstance(value, int | float | str | None):
        raise Untranslatable
    if isinstance(value, int | float) and repr(value)[0] == "-":
        return ast.UnaryOp(ast.USub(), _literal(-value))  # which keeps its parentheses before `**`
    if isinstance(value, float) and not math.isfinite(value):
        return parsed(f"math.{value}")
    return ast.Constant(value)
