"""Which variables a loop must carry: those that it assigns, and that may be read afterwards."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp)


def own_nodes(nodes: Iterable[ast.AST], stop: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """In any order, without what is inside nested functions or nodes of the kinds in `stop`."""
    waiting, closed = [*nodes], (ast.Name, ast.Constant, *_SCOPES, *stop)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, closed):
            waiting += ast.iter_child_nodes(node)


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    return {
        node.name if isinstance(node, ast.FunctionDef) else node.id
        for node in own_nodes(nodes)
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }


@functools.lru_cache(maxsize=1024)
def _written(node: ast.AST) -> set[str]:
    return assigned([node])


@functools.lru_cache(maxsize=1024)
def _read(node: ast.AST) -> set[str]:
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    updates = isinstance(node, ast.AugAssign)
    return {each.id for each in names if updates or isinstance(each.ctx, ast.Load)}


@functools.lru_cache(maxsize=256)
def of_function(
    tree: ast.FunctionDef | ast.Lambda,
) -> tuple[list[ast.stmt], list[str], dict[ast.stmt, list[str]]]:
    """Its body, its variables and what each loop carries. It is asked at each inlined call."""
    body = tree.body
    if isinstance(body, ast.expr):
        body = [ast.copy_location(ast.Return(body), tree)]
    return body, sorted(assigned(body)), _carried(body)


def _carried(body: Sequence[ast.stmt]) -> dict[ast.stmt, list[str]]:
    """For each loop in a function's body."""
    if not any(isinstance(each, ast.For | ast.While) for each in own_nodes(body, (ast.expr,))):
        return {}
    closures = [n for n in own_nodes(body) if isinstance(n, ast.FunctionDef | ast.Lambda)]
    captured = {name for each in closures for name in _read(each)}
    found: dict[ast.stmt, list[str]] = {}

    def live(block: Sequence[ast.stmt], after: set[str], jumps: dict[type, set[str]]) -> set[str]:
        for node in reversed(block):
            match node:
                case ast.If(test, chosen, other):
                    after = _read(test) | live(chosen, after, jumps) | live(other, after, jumps)
                case ast.For() | ast.While():
                    is_for = isinstance(node, ast.For)
                    head = node.target if isinstance(node, ast.For) else node.test
                    start = live(node.orelse, after, jumps) | _read(head)
                    for _ in range(2):  # the second round knows what the next iteration reads
                        inside = live(node.body, start, {ast.Break: after, ast.Continue: start})
                        start = start | (inside - _written(head) if is_for else inside)
                    changed = _written(head).union(*map(_written, node.body))
                    found[node] = sorted(changed & (start | after | captured))
                    after = start | _read(node.iter) if isinstance(node, ast.For) else start
                case ast.Break() | ast.Continue():
                    after = jumps[type(node)]
                case ast.Return() | ast.Raise():
                    after = _read(node)
                case ast.AnnAssign(value=None):
                    pass
                case _:
                    after = (after - _written(node)) | _read(node)
        return after

    live(body, set(), {ast.Break: set(), ast.Continue: set()})
    return found
