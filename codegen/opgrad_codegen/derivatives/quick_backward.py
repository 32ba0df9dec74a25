"""The backward step of a pointwise operator on small real arrays, which needs no checks.

The step exists only where NumPy is sure to give each gradient the shape and dtype of the result.
"""

from __future__ import annotations

import ast
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opgrad_codegen.derivatives.formulas import Assignment, Formula
from opgrad_codegen.derivatives.let import LetBlock
from opgrad_codegen.derivatives.partials import Conjugations
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.access import edge_of
from opgrad_runtime.base.schema import Argument


@dataclass(frozen=True)
class QuickBackward:
    saved_arrays: Sequence[str]
    let: LetBlock | None
    gradients: Sequence[Assignment]  # each named by the edge that it goes to
    may_broadcast: bool


class _Kind(enum.Enum):
    ARRAY = "has the result's dtype, and broadcasts to its shape"
    MASK = "is bool, and broadcasts to the result's shape"
    NUMBER = "is a Python number, and takes the dtype of an array beside it"


_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_NUMBER_TYPES = ("int", "float", "bool", "Scalar")


class _Kinds:
    """Infers the kind of an expression from those of the names that it reads."""

    def __init__(self, declaration: Declaration) -> None:
        schema = declaration.schema
        self.known: dict[str, _Kind | None] = {
            **{each.name: _Kind.NUMBER for each in schema.arguments if _is_number(each)},
            **{each.name: _Kind.ARRAY for each in (*declaration.promoted, *schema.results)},
            "grad": _Kind.ARRAY,
        }

    def of(self, node: ast.expr) -> _Kind | None:
        """None if it is not certain."""
        match node:
            case ast.Name(name):
                return self.known.get(name)
            case ast.Constant(int() | float()) | ast.Attribute(ast.Name("math")):
                return _Kind.NUMBER
            case ast.Subscript(ast.Name("LITERALS")):
                return _Kind.ARRAY
            case ast.UnaryOp(ast.USub(), operand):
                return self.of(operand)
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
                return _Kind.MASK if self.of(left) == self.of(right) == _Kind.MASK else None
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
                kinds = {self.of(left), self.of(right)}
                if kinds == {_Kind.NUMBER} and not isinstance(
                    operator, ast.Pow
                ):  # a power may be complex
                    return _Kind.NUMBER
                return _promoted(kinds)
            case ast.Compare(
                left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq()], [right]
            ):
                return self._common([left, right]) and _Kind.MASK
            case ast.IfExp(_, body, orelse):
                kind = self.of(body)
                return kind if kind == self.of(orelse) else None
            case ast.Call(ast.Attribute(ast.Name("np"), "where"), [test, *branches], []):
                return self.of(test) and self._common(branches)
            case ast.Call(
                ast.Attribute(ast.Name("np"), "zeros_like"), [ast.Name("grad"), ast.Constant(None)]
            ):
                return _Kind.ARRAY
            case ast.Call(ast.Attribute(ast.Name("np"), name), args, []) if _keeps_floats(name):
                return self._common(args)
        return None

    def _common(self, operands: Sequence[ast.expr]) -> _Kind | None:
        return _promoted({self.of(each) for each in operands})

    def bind(self, statement: ast.stmt) -> None:
        self.known.update(dict.fromkeys(syntax.names_bound([statement])))
        match statement:
            case ast.Assign([ast.Name(name)], value):
                self.known[name] = self.of(value)


def _promoted(kinds: set[_Kind | None]) -> _Kind | None:
    return _Kind.ARRAY if _Kind.ARRAY in kinds and None not in kinds else None


def _is_number(argument: Argument) -> bool:
    return argument.kind in _NUMBER_TYPES and not argument.is_list


def _keeps_floats(name: str) -> bool:
    function = getattr(np, name, None)
    if not isinstance(function, np.ufunc) or function.signature is not None:
        return name == "zeros_like"
    return all(f"{code * function.nin}->{code}" in function.types for code in "fd")


def quick_backward(
    declaration: Declaration,
    saved: Sequence[str],
    let: LetBlock | None,
    formulas: Mapping[Argument, Formula],
) -> QuickBackward | None:
    """Each of `formulas` is `grad` times a partial derivative, and has an array form."""
    rule, kinds = declaration.dtype, _Kinds(declaration)
    if rule.results or rule.inputs == "keep" or declaration.shape is not None:
        return None
    if any(each not in declaration.promoted for each in formulas):
        return None  # its gradient may need a cast
    for _, statement in let.statements if let else ():
        kinds.bind(statement)
    gradients = []
    for each, formula in formulas.items():
        tree = formula.on_arrays
        if declaration.complex:
            tree = Conjugations("reals").visit(tree)
        if kinds.of(tree) is not _Kind.ARRAY:
            return None
        gradients.append(Assignment(edge_of(each), ast.unparse(tree), formula.comment))
    arrays = [name for name in saved if kinds.known.get(name) is _Kind.ARRAY]
    return QuickBackward(arrays, let, gradients, len(declaration.schema.tensors) > 1)
