"""Pointwise formulas as graphs in which equal subexpressions are one object."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from opgrad_loops.form.functions import DECLARED, ROUNDINGS
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL

# What a term can be, besides a Python operator on numbers, a scalar function or an operator's call.
CONSTANT, NAME, CHOICE, LIFT, NUMERIC_CALL = "constant", "name", "choice", "lift", "numeric call"

_BINARY = """
    add subtract multiply divide power maximum minimum fmax fmin copysign arctan2 hypot fmod
    nextafter
"""
_COMPARISONS = "less less_equal greater greater_equal equal not_equal"
# The loop compiler's functions that formulas use, with the kinds of their arguments and results.
FUNCTIONS: dict[str, tuple[tuple[str, ...], str]] = {
    **dict.fromkeys((*DECLARED, *ROUNDINGS, "negative"), ((REAL,), REAL)),
    **dict.fromkeys(_BINARY.split(), ((REAL, REAL), REAL)),
    **dict.fromkeys(_COMPARISONS.split(), ((REAL, REAL), MASK)),
    **dict.fromkeys(("isnan", "isinf", "isfinite", "signbit"), ((REAL,), MASK)),
    **dict.fromkeys(("logical_and", "logical_or", "logical_xor"), ((MASK, MASK), MASK)),
    "logical_not": ((MASK,), MASK),
    "where": ((MASK, REAL, REAL), REAL),
}

# Python's operators: their meaning on numbers, and on elements if they have one.
OPERATORS: dict[type[ast.AST], tuple[Any, str | None]] = {
    ast.Add: (operator.add, "add"),
    ast.Sub: (operator.sub, "subtract"),
    ast.Mult: (operator.mul, "multiply"),
    ast.Div: (operator.truediv, "divide"),
    ast.Pow: (operator.pow, "power"),
    ast.USub: (operator.neg, "negative"),
    ast.Lt: (operator.lt, "less"),
    ast.LtE: (operator.le, "less_equal"),
    ast.Gt: (operator.gt, "greater"),
    ast.GtE: (operator.ge, "greater_equal"),
    ast.Eq: (operator.eq, "equal"),
    ast.NotEq: (operator.ne, "not_equal"),
    ast.BitAnd: (operator.and_, "logical_and"),
    ast.BitOr: (operator.or_, "logical_or"),
    ast.BitXor: (operator.xor, "logical_xor"),
    ast.FloorDiv: (operator.floordiv, None),
    ast.Mod: (operator.mod, None),
    ast.Not: (operator.not_, None),
    ast.Is: (operator.is_, None),
    ast.IsNot: (operator.is_not, None),
}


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
        """One of the loop compiler's functions."""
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
