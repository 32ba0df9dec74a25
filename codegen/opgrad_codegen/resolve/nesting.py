"""Finding the formula to blame when analysis reaches Python's recursion limit."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator

from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.nodes import Text, text_at
from opgrad_codegen.resolve import syntax

_AROUND_EXPRESSIONS = re.compile(r"->|[{}]")  # in a shape pattern, or the message of a check


@contextlib.contextmanager
def blaming_the_deepest(codes: Iterable[Text]) -> Iterator[None]:
    """Turn a `RecursionError` into a mistake at the most deeply nested statement of `codes`."""
    try:
        yield
    except RecursionError:
        depths = [each for code in codes for each in _depths(code)]
        if not depths:
            raise
        cause = "this is too long or nested too deeply; split it into several statements"
        raise Mistake(max(depths)[1], f"{cause}, or with `let` or a helper") from None


def _depths(code: Text) -> Iterator[tuple[int, Origin]]:
    """The depth and the line of each statement."""
    try:
        statements = syntax.statements(code)
    except Mistake:
        if len(parts := _AROUND_EXPRESSIONS.split(code)) > 1:
            for part in parts:
                yield from _depths(text_at(code.origin, part))
        return
    for statement in statements:
        depth, level = 0, list[ast.AST]([statement])
        while level := [child for node in level for child in ast.iter_child_nodes(node)]:
            depth += 1
        yield depth, code.origin.below(statement.lineno - 1)
