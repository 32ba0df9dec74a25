"""An operator's `check` entries, as code that raises."""

from __future__ import annotations

import ast
import re

from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.model import Check
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.syntax import literal, origin_comment
from opgrad_codegen.resolve.translate import Context

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def check_lines(context: Context, check: Check, operator: str) -> list[str]:
    tree = ast.UnaryOp(ast.Not(), syntax.expression(check.condition))
    [failed] = context.on_tensors([tree], check.condition.origin)
    kind = "" if check.error == "RuntimeError" else f", {check.error}"
    return [
        origin_comment(check.condition.origin, check.condition),
        f"if {ast.unparse(failed)}:",
        f"    raise {operator}.refusal({_message(context, check.message)}{kind})",
    ]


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
    """None unless `code` is a sound expression that reads an argument."""
    trial = Report()
    with trial.catching():
        source = Context(context.table, context.topic, trial, context.names).source(code)
        if not trial.mistakes and syntax.names_read([syntax.expression(code)]) & context.names:
            is_size = source.endswith(".shape") and "._data." not in source
            return f"tuple({source})" if is_size else source
    return None
