"""Lints: valid Python in a declaration that cannot be what its author meant."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Collection, Iterator

from opgrad_codegen.parse.diagnostics import Mistake, Report
from opgrad_codegen.parse.model import (
    NON_DIFFERENTIABLE,
    NOT_IMPLEMENTED,
    Declaration,
    DerivativeEntry,
    Formulas,
)
from opgrad_codegen.parse.nodes import Text
from opgrad_codegen.resolve import syntax

_Findings = Iterator[tuple[Text, ast.AST, str]]


def lint(declaration: Declaration, entry: DerivativeEntry | None, report: Report) -> None:
    with contextlib.suppress(Mistake):  # code that does not parse is reported where it is used
        for code, node, cause in _findings(declaration, entry):
            report.add(code.origin.below(getattr(node, "lineno", 1) - 1), cause)


def _findings(declaration: Declaration, entry: DerivativeEntry | None) -> _Findings:
    schema = declaration.schema
    tensors = {each.name for each in schema.tensors}
    floating = tensors - set(declaration.dtype.arguments)
    is_float = declaration.dtype.inputs in ("float", "inexact")
    for code in filter(None, (*declaration.kernels.values(), declaration.composite)):
        yield from _uncalled(code, schema.by_name)
        yield from _mathematical_notation(code, tensors, floating if is_float else ())
    if declaration.family == "pointwise":
        for check in declaration.checks:
            yield from _elementwise_condition(check.condition, tensors)
    if entry is None:
        return
    results = [each.name for each in schema.results]
    grads = ["grad", *(f"grad_{name}" for name in results)]
    given = {*tensors, *results, "result", *grads, *(f"{name}_t" for name in tensors)}
    for code in entry.formulas:
        yield from _mathematical_notation(code, given, given - set(declaration.dtype.arguments))
        yield from _writes(code, given)
    if entry.backward is not None:
        yield from _without_gradient(entry.backward, grads)


def _nodes(code: Text) -> Iterator[ast.AST]:
    return syntax.walk(syntax.statements(code))


def _uncalled(code: Text, arguments: Collection[str]) -> _Findings:
    match syntax.statements(code):
        case [ast.FunctionDef() as node] | [ast.Expr(ast.Lambda() as node)]:
            yield code, node, "write only the function's body; `op` names its arguments"
        case [ast.Expr(ast.Attribute() as node)] if (parts := syntax.dotted(node)) and arguments:
            if parts[0] not in arguments:
                call = f"{'.'.join(parts)}({', '.join(arguments)})"
                yield code, node, f"this names a function; call it, as in `{call}`"


def _mathematical_notation(
    code: Text, tensors: Collection[str], floating: Collection[str]
) -> _Findings:
    rebound = syntax.names_bound(syntax.statements(code))
    for node in _nodes(code):
        match node:
            case ast.BinOp(left, ast.BitXor()) if _is_arithmetic_on(left, {*floating} - rebound):
                yield code, node, "`^` is Python's exclusive or; a power is written `**`"
            case ast.Call(ast.Constant() | ast.BinOp()):
                yield code, node, "a `*` is missing before a bracket"
            case ast.Call(ast.Name(name)) if name in tensors and name not in rebound:
                yield code, node, f"`{name}` is a tensor, so a `*` is missing before its bracket"


def _is_arithmetic_on(node: ast.expr, names: Collection[str]) -> bool:
    match node:
        case ast.BinOp(left, _, right):
            return _is_arithmetic_on(left, names) or _is_arithmetic_on(right, names)
        case ast.UnaryOp(ast.USub(), operand):
            return _is_arithmetic_on(operand, names)
    return isinstance(node, ast.Name) and node.id in names


def _elementwise_condition(code: Text, tensors: Collection[str]) -> _Findings:
    match syntax.sole_expression(code):
        case ast.Compare(left, [op, *_], others) as node if not isinstance(op, ast.Is | ast.IsNot):
            if any(_is_arithmetic_on(side, tensors) for side in (left, *others)):
                yield code, node, "this compares each element; do that in the kernel, and `raise`"


def _writes(code: Text, given: Collection[str]) -> _Findings:
    """Writes to a gradient or a saved value, which other nodes and the caller share."""
    shared = {*given} - syntax.names_bound(syntax.statements(code))
    for node in _nodes(code):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()):
                pass
            case ast.Call(ast.Attribute(ast.Name(name), method)) if _is_in_place(method):
                pass
            case _:
                continue
        if name in shared:
            yield code, node, f"a derivative must not write to `{name}`; write to `{name}.clone()`"


def _is_in_place(method: str) -> bool:
    return method.endswith("_") and not method.endswith("__")


def _without_gradient(backward: Formulas, grads: list[str]) -> _Findings:
    """Formulas that ignore `grad`. They look right under `sum().backward()`, where it is 1."""
    carriers = {*grads, *syntax.names_bound(syntax.statements(backward.let or Text()))}
    for code in backward.by_name.values():
        tree = syntax.sole_expression(code)
        if tree is None or code in (NON_DIFFERENTIABLE, NOT_IMPLEMENTED):
            continue
        if carriers.isdisjoint(syntax.names_read([tree])) and not _may_be_zero(tree):
            cause = "this leaves out the incoming gradient; a bare derivative goes under `partials`"
            yield code, tree, cause


def _may_be_zero(tree: ast.expr) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Constant(None | 0):
                return True
            case ast.Name(name) | ast.Attribute(_, name) if "zero" in name:
                return True
    return False
