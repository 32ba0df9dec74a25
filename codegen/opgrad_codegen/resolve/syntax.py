"""Formulas as syntax trees."""

from __future__ import annotations

import ast
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.nodes import Text

Tree = TypeVar("Tree", bound=ast.AST)
_UNUSUAL = re.compile(r"[^\n -~]|\\")  # a backslash, or anything but printable ASCII


@dataclass(frozen=True)
class Function:
    """A generated function whose whole body comes from a declaration."""

    name: str
    parameters: Sequence[str]
    lines: Sequence[str]


class Guarded(NamedTuple):
    """A generated statement that runs only if all of `tests` hold."""

    tests: Sequence[str]
    statement: str


@functools.lru_cache(maxsize=4096)
def _module(source: str) -> ast.Module:
    """Every analysis of a formula shares one tree, which none of them may change."""
    return ast.parse(source)


class _Written(Text):
    trees: Sequence[ast.stmt]


def written(origin: Origin, trees: Sequence[ast.stmt]) -> Text:
    """Code that the generator made. It keeps its trees, and its text is only for comments."""
    trees = [*map(ast.fix_missing_locations, trees)]
    code = _Written("\n".join(map(ast.unparse, trees)))
    code.origin, code.trees = origin, trees
    return code


def statements(code: Text) -> list[ast.stmt]:
    if isinstance(code, _Written):
        return list(code.trees)
    try:
        return list(_module(code.strip()).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = min(getattr(error, "lineno", None) or 1, code.strip().count("\n") + 1)
        cause = getattr(error, "msg", None) or "it is malformed or nested too deeply"
        if code.is_folded:
            cause += "; YAML joins these lines unless the value starts with `|`"
        raise Mistake(code.origin.below(line - 1), f"not valid Python: {cause}") from None


def expression(code: Text) -> ast.expr:
    body = statements(code)
    if len(body) != 1 or not isinstance(body[0], ast.Expr):
        raise Mistake(code.origin, "expected one expression; statements go in `let` or a helper")
    return body[0].value


def function_body(code: Text) -> list[ast.stmt]:
    """An expression, or a block with `return`."""
    body = statements(code)
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        return [ast.copy_location(ast.Return(body[0].value), body[0])]
    if not any(isinstance(node, ast.Return | ast.Raise) for node in walk(reversed(body))):
        raise Mistake(code.origin, "expected an expression, or a block with `return`")
    return body


def sole_expression(code: Text) -> ast.expr | None:
    body = statements(code)
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


@functools.lru_cache(maxsize=4096)
def parsed(source: str) -> ast.expr:
    """The tree of an expression that the generator itself spells out."""
    return ast.parse(source, mode="eval").body


def walk(trees: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return itertools.chain.from_iterable(map(ast.walk, trees))


def names_read(trees: Iterable[ast.AST]) -> set[str]:
    return {name for tree in trees for name in _names_in(tree)[0]}


def names_bound(trees: Iterable[ast.AST]) -> set[str]:
    return {name for tree in trees for name in _names_in(tree)[1]}


@functools.lru_cache(maxsize=4096)
def _names_in(tree: ast.AST) -> tuple[frozenset[str], frozenset[str]]:
    """The names that appear, and those that are bound. Cached, as several analyses ask."""
    read, bound = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                read.add(name)
                bound.add(name)
            case ast.Name(name):
                read.add(name)
            case ast.arg(name) | ast.FunctionDef(name):
                bound.add(name)
    return frozenset(read), frozenset(bound)


def identity_tested(node: ast.AST) -> str | None:
    """The `x` of `x is None` or `x is not None`."""
    match node:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot(), *_]):
            return name
    return None


def tested_for_none(trees: Iterable[ast.AST]) -> set[str]:
    """The names for which a formula itself handles an absent gradient or tangent."""
    return {name for name in map(identity_tested, walk(trees)) if name}


def dotted(node: ast.expr) -> list[str] | None:
    """The parts of `a.b.c`, if that is all that `node` is."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else None


class Rewriter:
    """Like `ast.NodeTransformer`, but it builds a new tree, so that trees can be shared."""

    def visit(self, node: Any) -> Any:
        return getattr(self, f"on_{type(node).__name__}", self.descend)(node)

    def on_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def descend(self, node: Tree) -> Tree:
        if not node._fields:
            return node
        made = type(node).__new__(type(node))
        made.__dict__ = fields = vars(node).copy()
        for name in node._fields:
            value = fields.get(name)
            if isinstance(value, ast.AST):
                fields[name] = self.visit(value)
            elif isinstance(value, list):
                fields[name] = [self.visit(e) if isinstance(e, ast.AST) else e for e in value]
        return made


class Rebinding(Rewriter):
    """Turns `a += b` into `a = a + b`, as other nodes may share a gradient or a saved value."""

    def on_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(node.target, ast.Name):
            return node
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)


class _Substitution(Rewriter):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self.values = values

    def on_Name(self, node: ast.Name) -> ast.expr:
        return self.values.get(node.id, node)


def substitute(tree: Tree, values: Mapping[str, ast.expr]) -> Tree:
    made: Tree = _Substitution(values).visit(tree)
    return made


def lines_of(trees: Iterable[ast.AST]) -> list[str]:
    return [line for tree in trees for line in ast.unparse(tree).split("\n") if line]


def origin_comment(origin: Origin, label: str) -> str:
    """A comment that cites a YAML line. The runtime reads it to locate an exception."""
    printable = f"{origin}: {label}"
    if not printable.isprintable():
        printable = "".join(char if char.isprintable() else " " for char in printable)
    return f"# {' '.join(printable.split())}"


def literal(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    if isinstance(value, str) and value.isprintable() and not set(value) & {'"', "\\"}:
        return f'"{value}"'
    if isinstance(value, tuple):
        return tuple_of([literal(item) for item in value])
    if isinstance(value, dict):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    return repr(str(value) if isinstance(value, str) else value)


def tuple_of(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def targets(names: Sequence[str]) -> str:
    """The left side of an assignment that unpacks a tuple."""
    return f"{names[0]}," if len(names) == 1 else ", ".join(names)


def _escaped(match: re.Match[str]) -> str:
    char = match[0]
    return char if char.isprintable() and char != "\\" else ascii(char)[1:-1]


def docstring(text: str) -> list[str]:
    """Lines of a string literal that reads as `text`, whatever characters that holds."""
    escaped = _UNUSUAL.sub(_escaped, text).replace('"', '\\"')
    closing = '\n"""' if "\n" in text else '"""'
    return f'"""{escaped}{closing}'.split("\n")
