"""Matching the arguments of a call in a formula with an operator or a helper."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration, Helper
from opgrad_codegen.resolve.symbols import Symbol
from opgrad_runtime.base.schema import REQUIRED


class Fit(NamedTuple):
    declaration: Declaration
    given: dict[str, ast.expr] | None  # the arguments by name, unless `*` or `**` hides them


def fitting_overloads(
    symbol: Symbol, args: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> list[Fit]:
    """The overloads that may take these arguments, going by their number and names."""
    if _unpacks(args, keywords):
        return [Fit(each, None) for each in symbol.declarations]
    fits = [Fit(each, _by_name(each, args, keywords)) for each in symbol.declarations]
    return [fit for fit in fits if fit.given is not None]


def fits_helper(helper: Helper, args: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> bool:
    if _unpacks(args, keywords):
        return True
    signature = helper_signature(helper)
    most = len(signature.args)
    least = most - len(signature.defaults)
    return bool(signature.vararg) or (len(args) <= most and least <= len(args) + len(keywords))


def helper_signature(helper: Helper) -> ast.arguments:
    with contextlib.suppress(SyntaxError, ValueError):
        match ast.parse(f"lambda {helper.parameters}: 0").body:
            case [ast.Expr(ast.Lambda(parameters))]:
                return parameters
    raise Mistake(helper.parameters.origin, "these are not a function's parameters")


def _unpacks(args: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> bool:
    return any(isinstance(a, ast.Starred) for a in args) or any(k.arg is None for k in keywords)


def _by_name(
    declaration: Declaration, args: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> dict[str, ast.expr] | None:
    schema = declaration.schema
    positional = [each.name for each in schema.arguments if not each.keyword_only]
    given = dict(zip(positional, args, strict=False))
    named = {str(keyword.arg): keyword.value for keyword in keywords}
    if any(name in given or name not in schema.by_name for name in named):
        return None
    given |= named
    if any(each.default is REQUIRED and each.name not in given for each in schema.arguments):
        return None
    if len(args) <= len(positional):
        return given
    if not declaration.variadic:
        return None
    return given | {positional[-1]: ast.Tuple(list(args[len(positional) - 1 :]), ast.Load())}
