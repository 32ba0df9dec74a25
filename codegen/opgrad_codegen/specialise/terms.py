"""Pointwise formulas as graphs in which equal subexpressions are one object."""

from __future__ import annotations

import ast
import collections
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opgrad_codegen.resolve.syntax import parsed
from opgrad_runtime.base.programs import FUNCTIONS, MASK, NUMBER, OPERATORS, REAL

# What a term can be, besides a Python operator on numbers, a scalar function or an operator's call.
CONSTANT, NAME, CHOICE, LIFT, NUMERIC_CALL = "constant", "name", "choice", "lift", "numeric call"
_SYMBOLS = {function: op for op, (_, function) in OPERATORS.items() if function}
_ZERO = ast.Constant(0.0)


class Untranslatable(Exception):
    """The code does something that a program over one real element cannot."""


@dataclass(frozen=True, eq=False)
class Term:
    head: Any
    args: tuple[Term, ...]
    kind: str
    value: Any = None


@dataclass(frozen=True)
class ElementType:
    """The dtype of a term, which for a real one is float32 or float64."""

    kind: str
    is_complex = False

    @property
    def is_floating_point(self) -> bool:
        return self.kind == "f"

    @property
    def dtype(self) -> ElementType:
        return self


class Terms:
    """Makes terms, folding what is known at generation."""

    def __init__(self) -> None:
        self._made: dict[Any, Term] = {}

    def make(self, head: Any, args: Iterable[Term], kind: str, value: Any = None) -> Term:
        term = Term(head, tuple(args), kind, value)
        return self._made.setdefault((head, term.args, kind, repr(value)), term)

    def constant(self, value: Any) -> Term:
        if isinstance(value, complex):
            raise Untranslatable
        return self.make(CONSTANT, (), NUMBER, value)

    def name(self, name: str, kind: str, absent_if: str | None = None) -> Term:
        """`absent_if` names what is None when this is, if it is optional."""
        return self.make(NAME, (), kind, (name, absent_if))

    def on_numbers(self, op: type[ast.AST], *args: Term) -> Term:
        if op not in OPERATORS or any(arg.kind != NUMBER for arg in args):
            raise Untranslatable
        return self.folded(OPERATORS[op][0], args) or self.make(op, args, NUMBER)

    def folded(self, function: Callable[..., Any], args: Iterable[Term]) -> Term | None:
        if any(arg.head != CONSTANT for arg in args):
            return None
        try:
            return self.constant(function(*[arg.value for arg in args]))
        except (ArithmeticError, TypeError, ValueError):
            raise Untranslatable from None

    def choice(self, test: Term, chosen: Callable[[], Term], other: Callable[[], Term]) -> Term:
        """`chosen() if test else other()`, for a test on numbers."""
        if test.kind != NUMBER:
            raise Untranslatable
        if test.head == CONSTANT:
            return chosen() if test.value else other()
        first, second = chosen(), other()
        if first.kind != second.kind:
            kind = MASK if MASK in (first.kind, second.kind) else REAL
            if kind == MASK and self.constant(None) not in (first, second):
                raise Untranslatable
            first, second = self.cast(first, kind), self.cast(second, kind)
        return first if first is second else self.make(CHOICE, (test, first, second), first.kind)

    def cast(self, term: Term, kind: str) -> Term:
        if term.kind == kind:
            return term
        if term.kind == NUMBER:
            return self.make(LIFT, (term,), kind)
        if kind == MASK:
            return self.apply("not_equal", term, self.constant(0))
        return self.apply("where", term, self.constant(1), self.constant(0))

    def apply(self, function: str, *args: Term) -> Term:
        """One of the functions of scalar programs."""
        takes, gives = FUNCTIONS[function]
        if len(args) != len(takes):
            raise Untranslatable
        reals = [arg for arg, kind in zip(args, takes, strict=True) if kind == REAL]
        made = self.make(function, map(self.cast, args, takes), gives)
        # NumPy's arithmetic on masks alone gives a mask.
        on_masks = gives == REAL and all(arg.kind == MASK for arg in reals)
        return self.cast(made, MASK) if on_masks else made


def in_order(roots: Iterable[Term]) -> list[Term]:
    """Every term that the roots need, each after its arguments."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for arg in term.args:
                visit(arg)
            found[term] = None

    for root in roots:
        visit(root)
    return list(found)


class Printer:
    """Writes terms as Python, with an assignment for each one that is used twice.

    Unless the code is `lazy`, an assignment made for one side of a choice repeats its test.
    """

    def __init__(
        self,
        roots: Iterable[Term],
        taken: Collection[str],
        *,
        lazy: bool,
        names: Mapping[Term, str] | None = None,
    ) -> None:
        roots = list(roots)
        self.lazy, self.lines, self.prefix = lazy, list[str](), "v"
        while any(name.startswith(self.prefix) for name in taken):
            self.prefix += "v"
        self.uses = collections.Counter([*roots, *(a for t in in_order(roots) for a in t.args)])
        self.names = {(term, ()): name for term, name in (names or {}).items()}

    def source(self, term: Term) -> str:
        return ast.unparse(self.tree(term, ()))

    def tree(self, term: Term, tests: Any) -> ast.expr:
        for depth in range(len(tests) + 1):
            if name := self.names.get((term, tests[:depth])):
                return ast.Name(name)
        tree = self._build(term, tests)
        if self.uses[term] < 2 or term.kind == NUMBER or term.head in (NAME, LIFT):
            return tree
        if tests:
            tree = ast.IfExp(parsed(" and ".join(tests)), tree, ast.Constant(None))
        name = self.names[term, tests] = f"{self.prefix}{len(self.lines) + 1}"
        self.lines.append(f"{name} = {ast.unparse(tree)}")
        return ast.Name(name)

    def _build(self, term: Term, tests: Any) -> ast.expr:
        if term.head == CONSTANT:
            return _literal(term.value)
        if term.head == NAME:
            return ast.Name(term.value[0])
        if term.head == CHOICE:
            test = self.tree(term.args[0], tests)
            sides = [(*tests, f"{word}({ast.unparse(test)})") for word in ("", "not ")]
            chosen, other = map(self.tree, term.args[1:], [tests] * 2 if self.lazy else sides)
            return ast.IfExp(test, chosen, other)
        args = [self.tree(arg, tests) for arg in term.args]
        if term.head == LIFT:
            return args[0]
        if term.head == NUMERIC_CALL:
            return ast.Call(parsed(term.value), args, [])
        return self.call(term, args)

    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if term.head in OPERATORS:
            return operation(term.head, args)
        # Between two numbers, an operator would be Python's, which raises where NumPy's does not.
        if term.head in _SYMBOLS and any(arg.head != LIFT for arg in term.args):
            return operation(_SYMBOLS[term.head], args)
        return ast.Call(ast.Name(term.head), args, [])


class BuilderPrinter(Printer):
    """Writes terms as calls of `apply`, the loop compiler's way to add a step to a program.

    A number that is not a literal goes through "to_float", so `apply` can make it an input.
    """

    def __init__(self, roots: Iterable[Term], parameters: Collection[str]) -> None:
        super().__init__(roots, parameters, lazy=False)
        self.apply = "apply"
        while self.apply in parameters:
            self.apply += "_"

    def _build(self, term: Term, tests: Any) -> ast.expr:
        if term.head != LIFT:
            return super()._build(term, tests)
        [number] = term.args
        if number.head == CONSTANT and isinstance(number.value, int | float):
            return _literal((bool if term.kind == MASK else float)(number.value))
        tree = self.tree(number, tests)
        if number.head == CONSTANT:
            return tree  # None, for an absent operand
        tree = self.applied(ast.Constant("to_float"), tree)
        return tree if term.kind == REAL else self.applied(ast.Constant("not_equal"), tree, _ZERO)

    def call(self, term: Term, args: list[ast.expr]) -> ast.expr:
        if term.head in OPERATORS:
            return operation(term.head, args)
        return self.applied(ast.Constant(term.head), *args)

    def applied(self, function: ast.expr, *args: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(self.apply), [function, *args], [])


def operation(op: Any, args: list[ast.expr]) -> ast.expr:
    if issubclass(op, ast.cmpop):
        return ast.Compare(args[0], [op()], [args[1]])
    return ast.BinOp(args[0], op(), args[1]) if len(args) == 2 else ast.UnaryOp(op(), args[0])


def _literal(value: Any) -> ast.expr:
    if not isinstance(value, int | float | str | None):
        raise Untranslatable
    if isinstance(value, float) and not math.isfinite(value):
        return parsed(f"{'-' * (value < 0)}math.{abs(value)}")
    return parsed(repr(value))  # a negative constant would lose its parentheses before `**`
