"""An operator's `check` entries, as code that raises."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.model import Check
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import literal, origin_comment
from opgrad_codegen.resolve.translate import Context

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class CheckPlan:
    comment: str
    failed: str  # the negated condition
    message: str  # an expression
    error: str | None  # the exception's class, unless that is `RuntimeError`


def plan_check(context: Context, check: Check) -> CheckPlan:
    tree = ast.UnaryOp(ast.Not(), syntax.expression(check.condition))
    [failed] = context.on_tensors([tree], check.condition.origin)
    return CheckPlan(
        origin_comment(check.condition.origin, check.condition),
        ast.unparse(failed),
        _message(context, check.message),
        None if check.error == "RuntimeError" else check.error,
    )


def _message(context: Context, message: Text) -> str:
    """Braces around an expression over the arguments show its value. Others stay text."""
    template, values = "", []
    for position, piece in enumerate(_PLACEHOLDER.split(message)):
        in_braces = position % 2 == 1
        if in_braces and (value := _shown(context, text_at(message.origin, piece))):
            template += "{}"
            values.append(value)
        else:
            text = f"{{{piece}}}" if in_braces else piece
            template += text.replace("{", "{{").replace("}", "}}")
    return f"{literal(template)}.format({', '.join(values)})" if values else literal(message)


def _shown(context: Context, code: Text) -> str | None:
    """None unless `code` is a valid expression that reads an argument."""
    trial = Report()
    with trial.catching():
        tree = syntax.expression(code)
        inside = Context(context.table, context.topic, trial, context.names)
        [resolved] = inside.on_tensors([tree], code.origin)
        if not trial.mistakes and syntax.names_read([tree]) & context.names:
            source = ast.unparse(resolved)
            return f"tuple({source})" if _is_size(resolved) else source
    return None


def _is_size(tree: ast.expr) -> bool:
    """Whether the value is a tensor's `Size`, which a message shows as a plain tuple."""
    match tree:
        case ast.Attribute(_, "shape"):
            return True
        case ast.BinOp(_, ast.Add(), right):
            return _is_size(right)
        case ast.IfExp(_, body, orelse):
            return _is_size(body) and _is_size(orelse)
    return False
