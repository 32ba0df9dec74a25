"""Scalar programs: what a pointwise formula does to one element, free of any backend.

docs/compiled-kernels.md describes the language.
"""

from __future__ import annotations

import ast
import builtins
import math
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

REAL, MASK, NUMBER = "real", "mask", "number"

_UNARY = """
    absolute negative sign sqrt cbrt floor ceil trunc rint exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh erf erfc sigmoid
"""
_BINARY = """
    add subtract multiply divide power maximum minimum fmax fmin copysign arctan2 hypot fmod
    nextafter
"""
_COMPARISONS = "less less_equal greater greater_equal equal not_equal"

# Each function, named as in NumPy, with the kinds of its arguments and of its result.
FUNCTIONS: dict[str, tuple[tuple[str, ...], str]] = {
    **dict.fromkeys(_UNARY.split(), ((REAL,), REAL)),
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
# The functions that Python and C spell alike.
OPERATOR_FORMS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "isnan": "{0} != {0}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
}
MODULES = {"math": math, "builtins": builtins}
_MOST_REMEMBERED = 64


class Straight(NamedTuple):
    """A program without conditions. Its values are `x0...` from the inputs, `c0...` from the
    constants, which are real, and `v0...` from the steps.
    """

    inputs: tuple[str, ...]  # the kind of each
    constants: int
    steps: tuple[tuple[str, ...], ...]  # a function, then its arguments
    outputs: tuple[str, ...]

    def kind(self, value: str) -> str:
        if value[0] == "v":
            return FUNCTIONS[self.steps[int(value[1:])][0]][1]
        return self.inputs[int(value[1:])] if value[0] == "x" else REAL


class Specialised(NamedTuple):
    code: Straight
    inputs: tuple[str, ...]  # the argument behind each
    constants: tuple[float, ...]


class Program:
    """`arguments` gives each name's kind, and `lines` assign to the `results` among others."""

    def __init__(self, arguments: dict[str, str], results: tuple[str, ...], *lines: str) -> None:
        self.arguments, self.results, self.lines = arguments, results, lines
        self._remembered: dict[str, Specialised] = {}

    def __str__(self) -> str:
        return "\n".join(self.lines)

    @cached_property
    def definitions(self) -> dict[str, ast.expr]:
        assignments: list[Any] = ast.parse(str(self)).body
        return {each.targets[0].id: each.value for each in assignments}

    def specialise(self, values: Mapping[str, Any], results: Sequence[str]) -> Specialised:
        """The steps to these results, given the numbers and which operands are None.

        Raises what Python's arithmetic raises, and TypeError for a number that is not real.
        """
        known = {
            name: values[name]
            for name, kind in self.arguments.items()
            if kind == NUMBER or values[name] is None
        }
        key = repr((known, results))  # which tells 0.0 from -0.0
        found = self._remembered.get(key)
        if found is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            found = self._remembered[key] = _Specialiser(self, known).run(results)
        return found


class _Element(str):
    """The name of a value that differs from element to element."""


class _Specialiser:
    def __init__(self, program: Program, known: dict[str, Any]) -> None:
        self.program, self.values = program, dict(known)
        self.inputs: dict[str, str] = {}
        self.constants: list[float] = []
        self.steps: list[tuple[str, ...]] = []

    def run(self, results: Sequence[str]) -> Specialised:
        outputs = tuple(self.operand(self.lookup(name), REAL) for name in results)
        kinds = tuple(self.program.arguments[name] for name in self.inputs)
        code = Straight(kinds, len(self.constants), tuple(self.steps), outputs)
        return Specialised(code, tuple(self.inputs), tuple(self.constants))

    def lookup(self, name: str) -> Any:
        if name not in self.values:
            tree = self.program.definitions.get(name)
            self.values[name] = _Element(f"${name}") if tree is None else self.evaluate(tree)
        return self.values[name]

    def evaluate(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.lookup(name)
            case ast.Attribute(ast.Name(module), name):
                return getattr(MODULES[module], name)
            case ast.IfExp(test, body, orelse):
                return self.evaluate(body if self.evaluate(test) else orelse)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.operate(op, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(op, operand):
                return self.operate(op, self.evaluate(operand))
            case ast.Call(ast.Name(function), args):
                return self.step(function, *map(self.evaluate, args))
            case ast.Call(function, args):
                return self.evaluate(function)(*map(self.evaluate, args))
        raise SyntaxError(f"`{ast.unparse(tree)}` has no place in a scalar program")

    def operate(self, op: ast.AST, *args: Any) -> Any:
        on_numbers, function = OPERATORS[type(op)]
        if function is None or not any(type(arg) is _Element for arg in args):
            return on_numbers(*args)
        return self.step(function, *args)

    def step(self, function: str, *args: Any) -> Any:
        if function == "power" and type(args[1]) is not _Element:
            cheaper = self.simple_power(*args)
            if cheaper is not None:
                return cheaper
        operands = map(self.operand, args, FUNCTIONS[function][0])
        self.steps.append((function, *operands))
        return _Element(f"v{len(self.steps) - 1}")

    def simple_power(self, base: Any, exponent: Any) -> Any:
        if exponent == -0.5:  # unlike a root, it drops the signs of -0.0 and -inf
            base = self.step("where", self.step("equal", base, -math.inf), math.inf, base)
            return self.step("divide", 1, self.step("absolute", self.step("sqrt", base)))
        if exponent in (-1, -2):
            return self.step("divide", 1, self.simple_power(base, -exponent))
        if exponent in (2, 3, 4):
            return self.step("multiply", self.simple_power(base, exponent - 1), base)
        return self.step("sqrt", base) if exponent == 0.5 else {0: 1, 1: base}.get(exponent)

    def operand(self, value: Any, kind: str) -> str:
        if type(value) is _Element:
            if value[0] != "$":
                return str(value)
            return self.inputs.setdefault(value[1:], f"x{len(self.inputs)}")
        if kind == MASK:
            return str(self.step("not_equal", value, 0))
        self.constants.append(float(value))
        return f"c{len(self.constants) - 1}"
