"""NumPy's functions that reduce arrays, and its products of matrices."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
    BOOL,
    FALSE,
    FLOAT,
    INT,
    ONE,
    ZERO,
    Atom,
    Block,
    Constant,
    Scalar,
    Value,
    constant,
)
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arithmetic import operate
from opgrad_loops.parse.array_calls import axes_of, flag, full
from opgrad_loops.parse.arrays import Indices, lazy
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.registry import stands_for
from opgrad_loops.parse.values import NONE, Array, Lazy, Series


def _reduced(c: Context, source: Lazy, axis: Any, keepdims: Any, name: str, first: Atom) -> Any:
    shape, along = source.shape, axes_of(c, axis, len(source.shape))
    kept = [n for n in range(len(shape)) if n not in along]
    shown = range(len(shape)) if flag(c, keepdims, "keepdims") else kept

    def at(outer: Indices) -> Atom:
        def step(inner: Indices, total: Atom) -> list[Atom]:
            indices = dict(zip([*shown, *along], [*outer, *inner], strict=True))
            element = c.cast(source.at([indices[n] for n in range(len(shape))]), first.type)
            return [c.cast(operate(c, name, total, element), first.type)]

        return arrays.folded(c, [shape[n] for n in along], [first], step)[0]

    assert isinstance(first.type, Scalar)
    lengths = tuple(shape[n] if n in kept else ONE for n in shown)
    return arrays.copy_of(c, Lazy(lengths, first.type, at, ()))


def _count(c: Context, source: Lazy, axis: Any) -> Atom:
    return c.total("multiply", ONE, [source.shape[n] for n in axes_of(c, axis, len(source.shape))])


def _reduction(name: str, start: int, kind: Scalar | None = None) -> Callable[..., Any]:
    def handler(c: Context, a: Any, axis: Any = NONE, *, keepdims: Any = FALSE) -> Any:
        source = lazy(c, a)
        first = constant(start, kind or c.common(source.element, INT))
        return _reduced(c, source, axis, keepdims, name, first)

    return handler


def _builtin(reduction: Callable[..., Any], c: Context, items: Any, /) -> Any:
    """Python's own reduce along the first axis, and take any iterable."""
    if isinstance(items, Series):
        items = tabulated(c, items)
    return reduction(c, items, ZERO)


def tabulated(c: Context, items: Series) -> Any:
    """The items as the rows of an array."""
    with c.inside(Block()):
        sample = lazy(c, items.item(Value(INT)))
    # Only an item can give the shape of a row, so the first is then taken out of the loop.
    if sample.shape:
        c.require(c.apply("greater", items.count, 0), ValueError, "there are no rows to stack")
    head = [lazy(c, items.item(ZERO))] if sample.shape else []
    made = arrays.unfilled(c, (items.count, *(head[0].shape if head else ())), sample.element)

    def store(index: Atom, item: Lazy) -> None:
        arrays.require_equal(c, made.shape[1:], item.shape, "the items of an array have the shapes")
        offset = c.apply("multiply", index, made.strides[0])
        arrays.assign(c, Array(made.buffer, offset, made.shape[1:], made.strides[1:]), item)

    def step(done: Atom) -> None:
        store(index := c.apply("add", done, len(head)), lazy(c, items.item(index)))

    for first in head:
        store(ZERO, first)
    c.loop(c.apply("subtract", items.count, len(head)), [], step)
    return made


_sum = stands_for(np.sum, method="sum")(_reduction("add", 0))
_prod = stands_for(np.prod, method="prod")(_reduction("multiply", 1))
_any = stands_for(np.any, method="any")(_reduction("bitwise_or", 0, BOOL))
_all = stands_for(np.all, method="all")(_reduction("bitwise_and", 1, BOOL))
for _function, _handler in ((sum, _sum), (math.prod, _prod), (any, _any), (all, _all)):
    stands_for(_function)(functools.partial(_builtin, _handler))


@stands_for(np.mean, method="mean")
def _mean(c: Context, a: Any, axis: Any = NONE, *, keepdims: Any = FALSE) -> Any:
    source = lazy(c, a)
    total = _reduced(c, source, axis, keepdims, "add", constant(0, FLOAT))
    return arrays.elementwise(
        c, functools.partial(operate, c, "divide"), total, _count(c, source, axis)
    )


def _extreme(
    name: str, sign: int, c: Context, a: Any, axis: Any = NONE, *, keepdims: Any = FALSE
) -> Any:
    source = lazy(c, a)
    has_any = c.apply("greater", _count(c, source, axis), 0)
    c.require(has_any, ValueError, f"an empty array has no {name}")
    first = constant(sign * (math.inf if source.element is FLOAT else 2**63 - 1))
    return _reduced(c, source, axis, keepdims, name, first)


stands_for(np.min, np.amin, method="min")(functools.partial(_extreme, "minimum", 1))
stands_for(np.max, np.amax, method="max")(functools.partial(_extreme, "maximum", -1))


@stands_for(np.dot, np.matmul, method="dot")
def matmul(c: Context, a: Any, b: Any) -> Any:
    ranks = [len(lazy(c, each).shape) for each in (a, b)]
    if not set(ranks) <= {1, 2}:
        c.mistyped("a product of matrices takes arrays of one or two dimensions")
    # An operand's elements are read once for each row or column of the other.
    left, right = (
        lazy(c, x if rank == 1 else arrays.stored(c, x))
        for x, rank in zip((a, b), ranks[::-1], strict=True)
    )
    arrays.require_equal(c, left.shape[-1:], right.shape[:1], "a product has the inner lengths")
    rows, element = len(left.shape) - 1, c.common(left.element, right.element, INT)
    assert isinstance(element, Scalar)

    def term(i: Indices) -> Atom:
        return operate(c, "multiply", left.at(i[: rows + 1]), right.at(i[rows:]))

    terms = Lazy((*left.shape, *right.shape[1:]), element, term, ())
    if len(right.shape) == 1 or all(isinstance(each, Constant) for each in terms.shape):
        return _sum(c, terms, constant(rows))
    # With the sum's loop in the middle, the innermost one runs along rows, and vectorises.
    made = full(c, (*left.shape[:-1], right.shape[1]), constant(0, element))

    def add(i: Indices) -> None:
        place = arrays.position(c, made, [*i[:rows], i[-1]])
        c.store(made.buffer, place, operate(c, "add", c.load(made.buffer, place), term(i)))

    arrays.for_each(c, terms.shape, add)
    return made
