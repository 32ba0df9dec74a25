"""NumPy's functions that make, reshape and reduce arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
    BOOL,
    FLOAT,
    INT,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Constant,
    Scalar,
    constant,
)
from opgrad_loops.parse import arrays, indexing
from opgrad_loops.parse.arithmetic import converted, integer, number, operate
from opgrad_loops.parse.arrays import Indices, lazy
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.registry import FUNCTIONS, METHODS, stands_for
from opgrad_loops.parse.values import ATOMS, NONE, Array, Lazy, Static, describe

# Making


def _shape(c: Context, given: Any) -> tuple[Atom, ...]:
    lengths = [integer(c, n, "a length") for n in (given if isinstance(given, tuple) else [given])]
    for length in lengths:
        if length not in c.lengths:
            c.require(c.apply("greater_equal", length, 0), ValueError, "a length is {}", length)
    c.bounded.update(lengths)
    return tuple(lengths)


def _element(c: Context, dtype: Any, default: Scalar = FLOAT) -> Scalar:
    if not isinstance(dtype, Static):
        c.mistyped(f"{describe(dtype)} is not a dtype")
    return default if dtype is NONE else c.element_type(dtype.object)


@stands_for(np.full)
def _full(c: Context, shape: Any, fill_value: Any, dtype: Any = NONE) -> Any:
    source = lazy(c, fill_value)
    made = arrays.unfilled(c, _shape(c, shape), _element(c, dtype, source.element))
    arrays.assign(c, made, source)
    return made if made.shape else c.refuse("for an array of no dimensions, use a number")


@stands_for(np.full_like)
def _full_like(c: Context, a: Any, fill_value: Any, dtype: Any = NONE) -> Any:
    like = lazy(c, a)
    element = _element(c, dtype, like.element)
    if not like.shape:
        return converted(c, number(c, fill_value), element)
    return _full(c, like.shape, fill_value, Static(element.value))


# `empty` gives zeros too, so that a result never depends on what memory held.
for _name, _fill in (("zeros", 0.0), ("empty", 0.0), ("ones", 1.0)):
    FUNCTIONS[getattr(np, _name)] = functools.partial(
        lambda fill, c, shape, dtype=NONE: _full(c, shape, fill, dtype), constant(_fill)
    )
    FUNCTIONS[getattr(np, f"{_name}_like")] = functools.partial(
        lambda fill, c, a, dtype=NONE: _full_like(c, a, fill, dtype), constant(_fill)
    )


@stands_for(np.eye)
def _eye(c: Context, N: Any, M: Any = NONE, k: Any = ZERO, dtype: Any = NONE) -> Lazy:
    element, offset = _element(c, dtype), integer(c, k, "`k`")

    def at(i: Indices) -> Atom:
        return c.cast(c.apply("equal", c.apply("add", i[0], offset), i[1]), element)

    return Lazy(_shape(c, (N, N if M is NONE else M)), element, at, ())


FUNCTIONS[np.identity] = lambda c, n, dtype=NONE: _eye(c, n, dtype=dtype)


@stands_for(np.arange)
def _arange(c: Context, *bounds: Any, dtype: Any = NONE) -> Any:
    if not 1 <= len(bounds) <= 3:
        c.refuse("arange takes one to three numbers")
    items = FUNCTIONS[range](c, *bounds)
    return _astype(c, Lazy((items.count,), INT, lambda at: items.item(at[0]), ()), dtype)


@stands_for(np.linspace)
def _linspace(c: Context, start: Any, stop: Any, num: Any = constant(50)) -> Lazy:  # noqa: B008
    [count], (first, last) = _shape(c, (num,)), (c.cast(number(c, x), FLOAT) for x in (start, stop))
    gaps = c.apply("maximum", c.apply("subtract", count, 1), 1)
    step = operate(c, "divide", c.apply("subtract", last, first), gaps)

    def at(i: Indices) -> Atom:
        inside = c.apply("add", operate(c, "multiply", i[0], step), first)
        return c.apply("where", c.apply("equal", i[0], gaps), last, inside)

    return Lazy((count,), FLOAT, at, ())


@stands_for(np.array, method="astype")
def _astype(c: Context, a: Any, dtype: Any = NONE) -> Any:
    element = _element(c, dtype, lazy(c, a := arrays.stored(c, a)).element)
    return arrays.elementwise(c, lambda x: converted(c, x, element), a)


@stands_for(np.copy, method="copy")
def _copy(c: Context, a: Any) -> Any:
    return arrays.copy_of(c, a)


@stands_for(np.asarray)
def _asarray(c: Context, a: Any, dtype: Any = NONE) -> Any:
    is_kept = isinstance(a, Array) and _element(c, dtype, a.element) is a.element
    return a if is_kept else _astype(c, a, dtype)


@stands_for(method="fill")
def _fill_in(c: Context, a: Any, value: Any) -> Any:
    arrays.assign(c, arrays.in_memory(c, a), number(c, value))
    return NONE


METHODS["item"] = lambda c, a: number(c, a)

# Reshaping


def _axis(c: Context, axis: Any, rank: int) -> int:
    if not (isinstance(axis, Constant) and axis.type is INT):
        c.refuse("an axis must be a constant integer")
    if not -rank <= axis.value < rank:
        c.mistyped(f"there is no axis {axis.value} in {rank} dimensions")
    return int(axis.value % rank)


@stands_for(np.transpose, method="transpose")
def transpose(c: Context, a: Any) -> Any:
    if isinstance(a, ATOMS):
        return a
    a = arrays.in_memory(c, a)
    return Array(a.buffer, a.offset, a.shape[::-1], a.strides[::-1])


@stands_for(np.reshape, method="reshape")
def _reshape(c: Context, a: Any, *shape: Any) -> Array:
    """A view, so the array must be dense. NumPy would copy it, and lose later writes."""
    a = arrays.in_memory(c, a)
    given = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    size, unknown = c.total("multiply", ONE, a.shape), constant(-1)
    if not given or [*given].count(unknown) > 1:
        c.refuse("a new shape needs a length, and at most one of -1")
    known = _shape(c, tuple(each for each in given if each != unknown))
    product: Atom = ONE
    for length in known:
        product = operate(c, "multiply", product, length)
    rest = (
        c.apply("floor_divide", size, c.apply("maximum", product, 1)) if unknown in given else ONE
    )
    fits = c.apply("equal", c.apply("multiply", product, rest), size)
    c.require(fits, ValueError, "{} elements do not fit the new shape", size)
    steps = zip(a.shape, a.strides, c.dense(a.buffer, a.shape).strides, strict=True)
    is_dense = [
        c.apply("logical_or", c.apply("less", n, 2), c.apply("equal", *x)) for n, *x in steps
    ]
    text = "only a contiguous array can be reshaped; use copy() first"
    c.require(c.total("logical_and", TRUE, is_dense), ValueError, text)
    view = c.dense(a.buffer, [rest if each == unknown else c.cast(each, INT) for each in given])
    return Array(a.buffer, a.offset, view.shape, view.strides)


stands_for(np.ravel, method="ravel")(lambda c, a: _reshape(c, a, constant(-1)))
stands_for(method="flatten")(lambda c, a: _reshape(c, _copy(c, a), constant(-1)))


@stands_for(np.roll)
def _roll(c: Context, a: Any, shift: Any, axis: Any = NONE) -> Lazy:
    source, amount = lazy(c, a), integer(c, shift, "the shift")
    if axis is NONE and len(source.shape) != 1:
        c.mistyped("roll needs an axis, unless the array has only one")
    along = _axis(c, ZERO if axis is NONE else axis, len(source.shape))

    def at(i: Indices) -> Atom:
        moved = c.apply("remainder", c.apply("subtract", i[along], amount), source.shape[along])
        return source.at([*i[:along], moved, *i[along + 1 :]])

    return Lazy(source.shape, source.element, at, (), source.reads + source.strays)


# Reducing


def _reduced(c: Context, a: Any, axis: Any, name: str, start: float, kind: Any = None) -> Any:
    source = lazy(c, a)
    first = constant(start, kind or c.common(source.element, INT))

    def step(element: Atom, total: Atom) -> list[Atom]:
        return [c.cast(operate(c, name, total, c.cast(element, first.type)), first.type)]

    if axis is NONE:
        return arrays.folded(c, source.shape, [first], lambda at, t: step(source.at(at), t))[0]
    along, shape = _axis(c, axis, len(source.shape)), source.shape

    def at(i: Indices) -> Atom:
        return c.loop(
            shape[along], [first], lambda k, t: step(source.at([*i[:along], k, *i[along:]]), t)
        )[0]

    assert isinstance(first.type, Scalar)
    return arrays.copy_of(c, Lazy((*shape[:along], *shape[along + 1 :]), first.type, at, ()))


def _count(c: Context, source: Lazy, axis: Any) -> Atom:
    shape = source.shape if axis is NONE else [source.shape[_axis(c, axis, len(source.shape))]]
    return c.total("multiply", ONE, shape)


def _reduction(name: str, start: float, kind: Any = None) -> Callable[..., Any]:
    return lambda c, a, axis=NONE: _reduced(c, a, axis, name, start, kind)


_sum = stands_for(np.sum, method="sum")(_reduction("add", 0))
stands_for(np.prod, method="prod")(_reduction("multiply", 1))
stands_for(np.any, method="any")(_reduction("bitwise_or", 0, BOOL))
stands_for(np.all, method="all")(_reduction("bitwise_and", 1, BOOL))
FUNCTIONS[sum] = lambda c, items, /: _sum(c, items, ZERO)


@stands_for(np.mean, method="mean")
def _mean(c: Context, a: Any, axis: Any = NONE) -> Any:
    source = lazy(c, a)
    total, count = _reduced(c, source, axis, "add", 0, FLOAT), _count(c, source, axis)
    return arrays.elementwise(c, functools.partial(operate, c, "divide"), total, count)


def _extreme(name: str, sign: int, c: Context, a: Any, axis: Any = NONE) -> Any:
    source = lazy(c, a)
    has_any = c.apply("greater", _count(c, source, axis), 0)
    c.require(has_any, ValueError, f"an empty array has no {name}")
    return _reduced(
        c, source, axis, name, sign * (math.inf if source.element is FLOAT else 2**63 - 1)
    )


stands_for(np.min, np.amin, method="min")(functools.partial(_extreme, "minimum", 1))
stands_for(np.max, np.amax, method="max")(functools.partial(_extreme, "maximum", -1))


@stands_for(np.linalg.norm)
def _norm(c: Context, x: Any, *, axis: Any = NONE) -> Any:
    squares = arrays.elementwise(c, lambda e: c.apply("multiply", *[c.cast(e, FLOAT)] * 2), x)
    return FUNCTIONS[np.sqrt](c, _sum(c, squares, axis))


@stands_for(np.cumsum, method="cumsum")
def _cumsum(c: Context, a: Any) -> Array:
    source = lazy(c, a)
    if len(source.shape) != 1:
        c.mistyped(f"cumsum takes a 1-d array, and got {describe(source)}")
    made = arrays.unfilled(c, source.shape, FLOAT if source.element is FLOAT else INT)

    def step(index: Atom, total: Atom) -> list[Atom]:
        c.store(made.buffer, index, total := operate(c, "add", total, source.at([index])))
        return [total]

    c.loop(source.shape[0], [constant(0, made.element)], step)
    return made


@stands_for(np.trace, method="trace")
def _trace(c: Context, a: Any) -> Any:
    source = lazy(c, a)
    if len(source.shape) != 2:
        c.mistyped(f"trace takes a 2-d array, and got {describe(source)}")
    length = c.apply("minimum", *source.shape)
    return _sum(c, Lazy((length,), source.element, lambda at: source.at([at[0], at[0]]), ()))


# Products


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
    made = _full(c, (*left.shape[:-1], right.shape[1]), constant(0, element))

    def add(i: Indices) -> None:
        place = arrays.position(c, made, [*i[:rows], i[-1]])
        c.store(made.buffer, place, operate(c, "add", c.load(made.buffer, place), term(i)))

    arrays.for_each(c, terms.shape, add)
    return made


@stands_for(np.outer)
def _outer(c: Context, a: Any, b: Any) -> Any:
    column, row = (arrays.in_memory(c, each) for each in (a, b))
    if len(column.shape) != 1 or len(row.shape) != 1:
        c.mistyped("outer takes 1-d arrays")
    return FUNCTIONS[np.multiply](c, indexing.subscript(c, column, (indexing.Slice(), NONE)), row)


@stands_for(np.cross)
def _cross(c: Context, a: Any, b: Any) -> Array:
    u, v = ([number(c, x, "an item") for x in indexing.unpacked(c, each, 3)] for each in (a, b))
    products = [[operate(c, "multiply", x, y) for y in v] for x in u]
    pairs = ((1, 2), (2, 0), (0, 1))
    return arrays.stacked(
        c, [operate(c, "subtract", products[i][j], products[j][i]) for i, j in pairs]
    )
