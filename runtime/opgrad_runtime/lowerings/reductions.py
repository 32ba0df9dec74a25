"""Reductions, scans, and what is normalised along a dimension."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgrad_loops.form.program import BOOL, FLOAT, INT, ZERO, Atom, Scalar, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Lazy
from opgrad_runtime.arrays.policy import LOWERED_SIZE, SERIAL_SIZE
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import TINY, Context, atoms, shape_of

Dims = Sequence[int]


def _lane(source: Lazy, dims: Dims, kept: Indices) -> tuple[Indices, Callable[[Indices], Atom]]:
    """The shape of the reduced axes, and the element at indices into them.

    `kept` has an index for every axis, of which those on the reduced ones are not read.
    """
    order = sorted(dims)

    def at(inner: Indices) -> Atom:
        given = dict(zip(order, inner, strict=True))
        return source.at([given.get(axis, index) for axis, index in enumerate(kept)])

    return [source.shape[axis] for axis in order], at


def _kept_shape(source: Lazy, dims: Dims) -> list[int]:
    return [1 if axis in dims else n for axis, n in enumerate(shape_of(source))]


def _folded(c: Context, source: Lazy, dims: Dims, function: str, start: Any) -> Lazy:
    """With the reduced axes kept, at length one."""
    first, shape = constant(start, source.element), _kept_shape(source, dims)
    lengths = shape_of(source)
    moving = [axis for axis, n in enumerate(lengths) if n > 1]
    is_short = math.prod(lengths) <= TINY * math.prod(shape)
    if is_short or not moving or moving[-1] in dims:

        def at(kept: Indices) -> Atom:
            lane, element = _lane(source, dims, kept)
            return arrays.folded(c, lane, [first], lambda i, t: [c.apply(function, t, element(i))])[
                0
            ]

        return Lazy(atoms(shape), source.element, at, ())
    # The last axis stays, so the source is read in its own order, into totals in memory.
    totals = c.copied(Lazy(atoms(shape), source.element, lambda _: first, ()))

    def add(at: Indices) -> None:
        place = arrays.position(c, totals, [ZERO if n in dims else i for n, i in enumerate(at)])
        c.store(
            totals.buffer, place, c.apply(function, c.load(totals.buffer, place), source.at(at))
        )

    with c.unrolling(1):
        arrays.for_each(c, source.shape, add)
    return c.loaded(totals)


def _changed(source: Lazy, change: Callable[[Atom], Atom], element: Scalar | None = None) -> Lazy:
    return Lazy(source.shape, element or source.element, lambda at: change(source.at(at)), ())


def _beside(c: Context, source: Lazy, kept: Lazy, function: Callable[[Atom, Atom], Atom]) -> Lazy:
    """`function` of each element and its lane's own, which is computed once."""
    other = views.broadcast(c, kept, shape_of(source))
    return Lazy(source.shape, FLOAT, lambda at: function(source.at(at), other.at(at)), ())


def _size(source: Lazy) -> int:
    return math.prod(shape_of(source))


def _reduction(most: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a function of a source and its `dims` that keeps those. The kernel takes larger input."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def lowering(c: Context, input: Lazy, dim: Any, keepdim: bool, *options: Any) -> Any:
            if _size(input) > most:
                return None
            dims = (
                [dim] if isinstance(dim, int) else range(len(input.shape)) if dim is None else dim
            )
            found = function(c, input, dims, *options)
            return found and views.reshaped(c, found)

        return lowering

    return decorate


@_reduction(4 * LOWERED_SIZE)
def total(c: Context, input: Lazy, dims: Dims, *_: Any) -> Lazy:
    return _folded(c, input, dims, "add", 0)


@_reduction(4 * LOWERED_SIZE)
def mean(c: Context, input: Lazy, dims: Dims, *_: Any) -> Lazy:
    return _mean(c, input, dims)


def _mean(c: Context, input: Lazy, dims: Dims) -> Lazy:
    count = math.prod(shape_of(input)[axis] for axis in dims)
    return _changed(_folded(c, input, dims, "add", 0), lambda x: c.apply("divide", x, count))


@_reduction(SERIAL_SIZE)
def product(c: Context, input: Lazy, dims: Dims, *_: Any) -> Lazy:
    return _folded(c, input, dims, "multiply", 1)


def _extreme(c: Context, input: Lazy, dims: Dims, largest: bool) -> Lazy:
    if input.element is BOOL:
        return _folded(c, input, dims, "logical_or" if largest else "logical_and", not largest)
    limit = math.inf if input.element is FLOAT else 2**63 - 1
    start = limit if not largest else -limit - (input.element is INT)
    return _folded(c, input, dims, "maximum" if largest else "minimum", start)


largest = _reduction(SERIAL_SIZE)(lambda c, input, dims: _extreme(c, input, dims, True))
smallest = _reduction(SERIAL_SIZE)(lambda c, input, dims: _extreme(c, input, dims, False))


@_reduction(SERIAL_SIZE)
def truth(c: Context, input: Lazy, dims: Dims, every: bool) -> Lazy:
    return _extreme(c, _changed(input, lambda x: c.cast(x, BOOL), BOOL), dims, not every)


@_reduction(LOWERED_SIZE)
def count(c: Context, mask: Lazy, dims: Dims) -> Lazy:
    return _folded(c, _changed(mask, lambda x: c.cast(c.cast(x, BOOL), INT), INT), dims, "add", 0)


@_reduction(SERIAL_SIZE)
def extreme_at(c: Context, input: Lazy, dims: Dims, is_largest: bool) -> Lazy:
    """The first of equals wins, and NaN before all."""
    source = _changed(input, lambda x: c.cast(x, INT), INT) if input.element is BOOL else input

    def at(kept: Indices) -> Atom:
        [length], element = _lane(source, dims, kept)

        def step(index: Atom, best: Atom, place: Atom) -> list[Atom]:
            value = element([index])
            is_worse = c.apply("less_equal" if is_largest else "greater_equal", value, best)
            stays = c.apply("logical_or", is_worse, c.apply("not_equal", best, best))
            return [c.apply("where", stays, best, value), c.apply("where", stays, place, index)]

        return c.loop(length, [element([ZERO]), ZERO], step)[1]

    return Lazy(atoms(_kept_shape(input, dims)), INT, at, ())


def _with_place(is_largest: bool) -> Callable[..., Any]:
    def lowering(c: Context, input: Lazy, dim: int, keepdim: bool) -> Any:
        if _size(input) > SERIAL_SIZE:
            return None
        source = c.reusable(input)
        values = (largest if is_largest else smallest)(c, source, dim, keepdim)
        return values, extreme_at(c, source, dim, keepdim, is_largest)

    return lowering


largest_with_place, smallest_with_place = _with_place(True), _with_place(False)


def _squares(c: Context, source: Lazy, dims: Dims) -> Lazy:
    """Their sum. Where they leave the range of floats, the kernels rescale them."""

    def square(x: Atom) -> Atom:
        return c.apply("multiply", x, x)

    def in_range(total: Atom, size: Atom) -> Atom:
        is_safe = c.apply(
            "logical_and", c.apply("greater", total, 1e-280), c.apply("less", total, 1e300)
        )
        c.require(c.apply("logical_or", is_safe, c.apply("equal", size, 0)), ArithmeticError, "")
        return total

    totals = _folded(c, _changed(source, square), dims, "add", 0)
    sizes = _folded(c, _changed(source, lambda x: c.apply("absolute", x)), dims, "add", 0)
    return Lazy(totals.shape, FLOAT, lambda at: in_range(totals.at(at), sizes.at(at)), ())


@_reduction(LOWERED_SIZE // 8)
def norm(c: Context, input: Lazy, dims: Dims, order: float) -> Lazy | None:
    if order == 2:
        return _changed(_squares(c, c.reusable(input), dims), lambda x: c.apply("sqrt", x))
    if order == 1:
        return _folded(c, _changed(input, lambda x: c.apply("absolute", x)), dims, "add", 0)
    return None


def _variance(c: Context, input: Lazy, dims: Dims, correction: float) -> Lazy | None:
    freedom = math.prod(shape_of(input)[axis] for axis in dims) - correction
    if freedom <= 0:
        return None
    source = c.reusable(input)
    centred = _beside(c, source, _mean(c, source, dims), lambda x, m: c.apply("subtract", x, m))
    return _changed(_squares(c, centred, dims), lambda x: c.apply("divide", x, freedom))


variance = _reduction(LOWERED_SIZE // 8)(_variance)


@_reduction(LOWERED_SIZE // 8)
def deviation(c: Context, input: Lazy, dims: Dims, correction: float) -> Lazy | None:
    found = _variance(c, input, dims, correction)
    return found and _changed(found, lambda x: c.apply("sqrt", x))


# Exponentials


def _below_peak(c: Context, input: Lazy, dims: Dims) -> tuple[Lazy, Lazy]:
    """Each element less the largest of its lane, and that largest."""
    source = c.reusable(input)
    peak = c.reusable(_extreme(c, source, dims, True))
    return _beside(c, source, peak, lambda x, top: c.apply("subtract", x, top)), peak


def _log_of_total(c: Context, shifted: Lazy, dims: Dims) -> Lazy:
    totals = _folded(c, _changed(shifted, lambda x: c.apply("exp", x)), dims, "add", 0)
    return _changed(totals, lambda x: c.apply("log", x))


@_reduction(SERIAL_SIZE)
def logsumexp(c: Context, input: Lazy, dims: Dims) -> Lazy:
    shifted, peak = _below_peak(c, input, dims)
    # An infinite peak gives NaN here, and is itself the result.
    logs = _log_of_total(c, shifted, dims)
    return _beside(c, logs, peak, lambda x, top: c.apply("fmax", c.apply("add", x, top), top))


def logsumexp_backward(c: Context, change: Lazy, input: Lazy, output: Lazy, dims: Dims) -> Any:
    if _size(input) > SERIAL_SIZE:
        return None
    level, grad = (
        c.reusable(views.with_shape(c, x, _kept_shape(input, dims))) for x in (output, change)
    )

    def weight(x: Atom, top: Atom) -> Atom:
        is_empty = c.apply("equal", top, -math.inf)
        return c.apply("exp", c.apply("subtract", x, c.apply("where", is_empty, 0, top)))

    def share(at: Indices) -> Atom:
        is_empty = c.cast(c.apply("equal", level.at(at), -math.inf), FLOAT)
        return c.apply("divide", grad.at(at), c.apply("add", totals.at(at), is_empty))

    weights = c.reusable(_beside(c, input, level, weight))
    totals = _folded(c, weights, dims, "add", 0)
    return _beside(
        c, weights, Lazy(level.shape, FLOAT, share, ()), lambda w, s: c.apply("multiply", w, s)
    )


def softmax(c: Context, input: Lazy, dim: int, *_: Any) -> Any:
    if _size(input) > SERIAL_SIZE:
        return None
    weights = c.reusable(_changed(_below_peak(c, input, [dim])[0], lambda x: c.apply("exp", x)))
    totals = _folded(c, weights, [dim], "add", 0)
    return _beside(c, weights, totals, lambda x, total: c.apply("divide", x, total))


def log_softmax(c: Context, input: Lazy, dim: int, *_: Any) -> Any:
    if _size(input) > SERIAL_SIZE:
        return None
    shifted = _below_peak(c, input, [dim])[0]
    return _beside(
        c, shifted, _log_of_total(c, shifted, [dim]), lambda x, y: c.apply("subtract", x, y)
    )


def softmax_backward(c: Context, change: Lazy, output: Lazy, dim: int, scale: float) -> Any:
    if _size(output) > SERIAL_SIZE or change.shape != output.shape:
        return None
    grad, shares = c.reusable(change), c.reusable(output)
    terms = Lazy(grad.shape, FLOAT, lambda at: c.apply("multiply", grad.at(at), shares.at(at)), ())
    excess = _beside(
        c, grad, _folded(c, terms, [dim], "add", 0), lambda x, y: c.apply("subtract", x, y)
    )

    def at(indices: Indices) -> Atom:
        return c.apply(
            "multiply", c.apply("multiply", shares.at(indices), excess.at(indices)), scale
        )

    return Lazy(grad.shape, FLOAT, at, ())


def log_softmax_backward(c: Context, change: Lazy, output: Lazy, dim: int) -> Any:
    if _size(output) > SERIAL_SIZE or change.shape != output.shape:
        return None
    grad = c.reusable(change)
    totals = _folded(c, grad, [dim], "add", 0)
    taken = _beside(c, output, totals, lambda x, y: c.apply("multiply", c.apply("exp", x), y))
    return Lazy(grad.shape, FLOAT, lambda at: c.apply("subtract", grad.at(at), taken.at(at)), ())


# Scans


def _running_sum(c: Context, input: Lazy, dim: int, from_end: bool) -> Any:
    if _size(input) > LOWERED_SIZE // 8:
        return None
    made, last = arrays.unfilled(c, input.shape, input.element), shape_of(input)[dim] - 1

    def lane(kept: Indices) -> None:
        def step(count: Atom, total: Atom) -> list[Atom]:
            at = [
                *kept[:dim],
                c.apply("subtract", last, count) if from_end else count,
                *kept[dim + 1 :],
            ]
            c.store(
                made.buffer,
                arrays.position(c, made, at),
                total := c.apply("add", total, input.at(at)),
            )
            return [total]

        c.loop(input.shape[dim], [constant(0, input.element)], step)

    arrays.for_each(c, atoms(_kept_shape(input, [dim])), lane)
    return made


def running_sum(c: Context, input: Lazy, dim: int, *_: Any) -> Any:
    return _running_sum(c, input, dim, False)


def running_sum_from_end(c: Context, input: Lazy, dim: int) -> Any:
    return _running_sum(c, input, dim, True)
