"""The backward step of a pointwise operator on small real arrays, which needs no checks.

That holds where NumPy is sure to give each gradient the shape and dtype of the result.
"""

from __future__ import annotations

import ast
import enum
from collections.abc import Sequence

import numpy as np

from opgrad_codegen.analyse import syntax
from opgrad_codegen.analyse.access import edge_of
from opgrad_codegen.analyse.syntax import Function, indented, origin_comment, targets
from opgrad_codegen.model import Declaration
from opgrad_codegen.parse.nodes import Text
from opgrad_runtime.schema import Parameter


class _Kind(enum.Enum):
    ARRAY = "has the result's dtype, and broadcasts to its shape"
    MASK = "is bool, and broadcasts to it"
    NUMBER = "is Python's, and takes the dtype of an array beside it"


_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_NUMBER_TYPES = ("int", "float", "bool", "Scalar")


class _Kinds:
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


def _is_number(argument: Parameter) -> bool:
    return argument.kind in _NUMBER_TYPES and not argument.is_list


def _keeps_floats(name: str) -> bool:
    function = getattr(np, name, None)
    if not isinstance(function, np.ufunc) or function.signature is not None:
        return name == "zeros_like"
    return all(f"{code * function.nin}->{code}" in function.types for code in "fd")


def quick_backward(
    declaration: Declaration,
    stem: str,
    saved: Sequence[str],
    shared: list[str],
    formulas: Sequence[tuple[Parameter, Text, ast.expr]],
) -> Function | None:
    """`shared` are the lines of `let`, and each formula is `grad` times a partial derivative."""
    rule, kinds = declaration.dtype, _Kinds(declaration)
    if rule.results or rule.inputs == "keep" or declaration.shape is not None:
        return None
    if any(each not in declaration.promoted for each, _, _ in formulas):
        return None  # its gradient may need a cast
    guards = {edge_of(each) for each, _, _ in formulas}
    for statement in ast.parse("\n".join(shared)).body:
        is_guarded = isinstance(statement, ast.If) and guards & syntax.names_read([statement.test])
        for each in statement.body if is_guarded else [statement]:  # type: ignore[attr-defined]
            kinds.bind(each)
    if any(kinds.of(tree) is not _Kind.ARRAY for _, _, tree in formulas):
        return None
    edges = targets([edge_of(each) for each, _, _ in formulas])
    lines = [f"{targets(saved)} = _node.saved"] if saved else []
    lines += [f"{edges} = _node.edges"]
    if arrays := [name for name in saved if kinds.known.get(name) is _Kind.ARRAY]:
        lines += ["if not _node.shape:  # NumPy's scalars are ten times quicker than 0-d arrays"]
        lines += [f"    {name} = None if {name} is None else {name}[()]" for name in arrays]
    lines += shared
    for each, code, tree in formulas:
        step = _sending(each, code, tree, may_stretch=len(declaration.schema.tensors) > 1)
        lines += (
            [f"if {edge_of(each)} is not None:", *indented(step)] if len(formulas) > 1 else step
        )
    return Function(f"quick_backward_{stem}", ["grad", "_node", "_pending"], lines)


def _sending(value: Parameter, code: Text, tree: ast.expr, may_stretch: bool) -> list[str]:
    edge = edge_of(value)
    summing = [f"if {edge}.shape != _node.shape:", f"    _sent = _summed_to(_sent, {edge}.shape)"]
    return [
        origin_comment(code.origin, code),
        f"_sent = {ast.unparse(tree)}",
        *(summing if may_stretch else ()),
        f"_earlier = _pending[{edge}]",
        f"_pending[{edge}] = _sent if _earlier is None else _earlier + _sent",
    ]
