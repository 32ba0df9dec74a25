"""What an operator's code tells of it: the words that it expects, and its solver's tolerance."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from opgrad_codegen.resolve import syntax

_TOLERANCES = ("rtol", "xtol", "ftol", "tol", "epsrel", "tolerance")


def definitions(folder: Path) -> Mapping[str, list[ast.stmt]]:
    """The functions, classes and constants of the modules in a folder, by name."""
    found = defaultdict[str, list[ast.stmt]](list)
    for path in sorted(folder.rglob("*.py")):
        for statement in ast.parse(path.read_bytes()).body:
            match statement:
                case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                    found[name].append(statement)
    return dict(found)


def mentioned(trees: Iterable[ast.AST]) -> set[str]:
    """The names and attributes that appear."""
    nodes = [node for node in syntax.walk(trees) if isinstance(node, ast.Name | ast.Attribute)]
    return {node.id if isinstance(node, ast.Name) else node.attr for node in nodes}


def reached(trees: list[ast.stmt], defined: Mapping[str, list[ast.stmt]]) -> list[ast.stmt]:
    """These trees, and the definitions that they mention, however indirectly."""
    found, seen = list(trees), set[str]()
    while names := (mentioned(found) & defined.keys()) - seen:
        seen |= names
        found += [tree for name in sorted(names) for tree in defined[name]]
    return found


def words_for(name: str, trees: Sequence[ast.stmt]) -> list[str]:
    """The strings that a variable of this name is compared with, or looks up."""
    places: list[ast.AST] = []
    for node in syntax.walk(trees):
        match node:
            case ast.Compare(ast.Name(found), _, others) if found == name:
                places += others
            case ast.Match(ast.Name(found), cases) if found == name:
                places += [each.pattern for each in cases]
            case ast.Subscript(table, ast.Name(found)) if found == name:
                places.append(table)
    constants = _constants(syntax.walk(_expanded(places, trees)))
    return list(dict.fromkeys(each for each in constants if isinstance(each, str)))


def stated_tolerance(trees: Sequence[ast.stmt], defaults: Mapping[str, object]) -> float:
    """The loosest number that the code passes as `rtol` or the like, or 0."""
    places = [value for name, value in _named_values(trees) if name in _TOLERANCES]
    numbers = _constants(_expanded(places, trees))
    passed = [defaults.get(name) for name in _TOLERANCES]
    return max(
        (n for n in (*numbers, *passed) if isinstance(n, float) and 1e-12 < n < 0.01), default=0.0
    )


def _constants(nodes: Iterable[ast.AST]) -> list[object]:
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _named_values(trees: Sequence[ast.stmt]) -> Iterator[tuple[str | None, ast.expr]]:
    """Keyword arguments, and the defaults of parameters."""
    for node in syntax.walk(trees):
        if isinstance(node, ast.keyword):
            yield node.arg, node.value
        elif isinstance(node, ast.arguments):
            for each, value in zip(node.args[::-1], node.defaults[::-1], strict=False):
                yield each.arg, value


def _expanded(places: Iterable[ast.AST], trees: Sequence[ast.stmt]) -> list[ast.AST]:
    """The expressions, with the value of each constant in place of its name."""
    values = {ast.unparse(t.targets[0]): t.value for t in trees if isinstance(t, ast.Assign)}
    return [values.get(each.id, each) if isinstance(each, ast.Name) else each for each in places]
