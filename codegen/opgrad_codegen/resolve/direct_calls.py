"""Kernels that are one function of their arguments, which the fast path then calls itself."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.translate import Context

_OPERATORS = {ast.MatMult: "matmul", ast.Pow: "pow"}
# The ufuncs that NumPy's scalars have as operators, with the same rounding.
_ON_SCALARS = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv"}


@dataclass(frozen=True)
class DirectCall:
    function: str
    arguments: Sequence[str]
    takes_xp: bool  # whether `xp` is passed first
    is_ufunc: bool  # whether it is a ufunc that takes all of the operator's tensors
    on_scalars: str | None  # the Python operator that does the same to NumPy's scalars
    is_product: bool  # whether it is `dot` or `@`

    def parts(self, value_of: Callable[[str], str] = str) -> list[str]:
        """The function, and then what it is given."""
        return [self.function, *["np"] * self.takes_xp, *map(value_of, self.arguments)]


def kernel_or_ufunc(context: Context, declaration: Declaration) -> str:
    """The kernel's name, or that of the built-in ufunc to which it only passes its arguments."""
    call = None if context.table.uses else direct_call(context, declaration)
    if call and call.is_ufunc and [*call.arguments] == [*declaration.schema.by_name]:
        return call.function
    return f"kernel_{context.table.stem(declaration)}"


def direct_call(context: Context, declaration: Declaration) -> DirectCall | None:
    schema, code = declaration.schema, None if declaration.prepare else declaration.cpu_kernel
    arrays = [each.name for each in schema.tensors if not (each.optional or each.is_list)]
    takes_xp = is_product = False
    match code and syntax.sole_expression(code):
        case ast.Call(ast.Attribute(ast.Name("xp"), name), operands, []) if name in vars(np):
            function, is_product = f"NUMPY.{name}", name == "dot"
        case ast.Call(ast.Attribute(ast.Name(owner) as array, name), rest, []) if owner in arrays:
            if not hasattr(np.ndarray, name):
                return None
            is_product = name == "dot"
            function, operands, name = f"_ndarray.{name}", [array, *rest], ""
        case ast.Call(ast.Attribute(ast.Name(module), name), [ast.Name("xp"), *operands], []) if (
            module not in schema.by_name
        ):
            function, name, takes_xp = f"{module}.{name}", "", True
        case ast.Subscript(array, key):
            function, operands, name = "_operator.getitem", [array, key], ""
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            is_product = isinstance(operator, ast.MatMult)
            function, operands, name = f"_operator.{_OPERATORS[type(operator)]}", [left, right], ""
        case _:
            return None
    names = [each.id for each in operands if isinstance(each, ast.Name)]
    if len(names) < len(operands) or not set(names) <= set(schema.by_name):
        return None
    ufunc = vars(np).get(name)
    is_ufunc = isinstance(ufunc, np.ufunc) and ufunc.nin == len(names)
    if context.table.uses and not is_ufunc:
        return None  # a user's error must cite the kernel's line
    covers = {each.name for each in schema.tensors} <= set(names)
    on_scalars = f"_operator.{_ON_SCALARS[name]}" if name in _ON_SCALARS else None
    return DirectCall(function, names, takes_xp, is_ufunc and covers, on_scalars, is_product)
