"""Comprehensions and generators as functions with loops, which are then inlined like any other."""

from __future__ import annotations

import ast
import math
from typing import Any, TypeAlias

import numpy as np

Comprehension: TypeAlias = ast.ListComp | ast.GeneratorExp

# A variable cannot turn from a number into an array, so arrays are combined under another name.
_COMBINED = """
if _item.ndim: _array = _total {0} _item if _array is None else _array {0} _item
else: _total = _total {0} _item
"""
_COMBINATION = "return _array if _isinstance(_array, _ndarray) else _total"
_BEST = "_best = _item if _best is None or _item {} _best else _best"
_CHOSEN = "if _best is None: raise ValueError('there is nothing to choose from')\nreturn _best"
# What a function does before its first item, with each, and after the last.
_FOLDS: dict[Any, tuple[str, str, str]] = {
    sum: ("_total, _array = 0, None", _COMBINED.format("+"), _COMBINATION),
    math.prod: ("_total, _array = 1, None", _COMBINED.format("*"), _COMBINATION),
    any: ("", "if _item: return True", "return False"),
    all: ("", "if not _item: return False", "return True"),
    min: ("_best = None", _BEST.format("<"), _CHOSEN),
    max: ("_best = None", _BEST.format(">"), _CHOSEN),
}
# The names that those use, whatever the user's module has under them.
SCOPE = {"_isinstance": isinstance, "_ndarray": np.ndarray}
# These give for a list what they give for an array.
_ON_ARRAYS = (np.array, np.asarray, np.stack, np.sum, np.prod, np.mean, np.min, np.max)


def is_fold(function: object) -> bool:
    return any(function is each for each in _FOLDS)


def takes_array(function: object) -> bool:
    return any(function is each for each in _ON_ARRAYS)


def folded(function: object, node: Comprehension) -> ast.FunctionDef:
    """`function(node)`, as a function of the first iterable."""
    first, step, last = (_statements(text, node) for text in _FOLDS[function])
    body: list[ast.stmt] = [_assignment(ast.Name("_item", ast.Store()), node.elt), *step]
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        items = ast.Name("_given", ast.Load()) if clause is node.generators[0] else clause.iter
        body = [ast.For(clause.target, items, body, [])]
    return _function([*first, *body, *last], node)


def element(node: Comprehension) -> ast.FunctionDef:
    """The element as a function of one item, where there is one `for` and no `if`."""
    given = _assignment(node.generators[0].target, ast.Name("_given", ast.Load()))
    value = node.elt
    if isinstance(value, ast.ListComp):
        value = ast.Call(ast.Constant(np.array), [value], [])  # type: ignore[arg-type]
    return _function([given, ast.Return(value)], node)


def _assignment(target: ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([target], value)


def _statements(text: str, node: ast.expr) -> list[ast.stmt]:
    tree = ast.parse(text)
    for each in ast.walk(tree):
        ast.copy_location(each, node)
    return tree.body


def _function(body: list[ast.stmt], node: ast.expr) -> ast.FunctionDef:
    [tree] = _statements("def comprehension(_given): pass", node)
    assert isinstance(tree, ast.FunctionDef)
    tree.body = body
    return ast.fix_missing_locations(tree)
