"""NumPy's functions that make, reshape and join arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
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
from opgrad_loops.parse.values import ATOMS, NONE, Array, Lazy, Series, Static, describe

_FIFTY = constant(50)

# Arguments


def flag(c: Context, given: Any, name: str) -> bool:
    if not isinstance(given, Constant):
        c.refuse(f"`{name}` must be True or False")
    return bool(given.value)


def _axis(c: Context, axis: Any, rank: int) -> int:
    if not (isinstance(axis, Constant) and axis.type is INT):
        c.refuse("an axis must be a constant integer")
    if not -rank <= axis.value < rank:
        c.mistyped(f"there is no axis {axis.value} in {rank} dimensions")
    return int(axis.value % rank)


def axes_of(c: Context, given: Any, rank: int) -> list[int]:
    """One axis, a tuple of them, or all for None."""
    if given is NONE:
        return list(range(rank))
    found = [_axis(c, each, rank) for each in _spread([given])]
    return found if len(set(found)) == len(found) else c.refuse("an axis is given twice")


def _spread(given: Sequence[Any]) -> tuple[Any, ...]:
    """Arguments that may also come as one tuple."""
    return tuple(given[0] if len(given) == 1 and isinstance(given[0], tuple) else given)


def _product(c: Context, lengths: Indices) -> Atom:
    """With a check for overflow."""
    return operate(c, "multiply", _product(c, lengths[:-1]), lengths[-1]) if lengths else ONE


def _shape(c: Context, given: Any) -> tuple[Atom, ...]:
    lengths = [integer(c, n, "a length") for n in _spread([given])]
    for length in lengths:
        if length not in c.lengths:
            c.require(c.apply("greater_equal", length, 0), ValueError, "a length is {}", length)
    c.bounded.update(lengths)
    return tuple(lengths)


def _element(c: Context, dtype: Any, default: Scalar = FLOAT) -> Scalar:
    if not isinstance(dtype, Static):
        c.mistyped(f"{describe(dtype)} is not a dtype")
    return default if dtype is NONE else c.element_type(dtype.object)


# Making


@stands_for(np.full)
def full(c: Context, shape: Any, fill_value: Any, dtype: Any = NONE) -> Any:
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
    return full(c, like.shape, fill_value, Static(element.value))


def _new(fill: Atom, c: Context, shape: Any, dtype: Any = NONE, order: Any = NONE) -> Any:
    if getattr(order, "object", "") not in (None, "C"):
        c.refuse("the arrays of a derived kernel have the order 'C'")
    return full(c, shape, fill, dtype)


def _new_like(fill: Atom, c: Context, a: Any, dtype: Any = NONE) -> Any:
    return _full_like(c, a, fill, dtype)


@stands_for(np.empty)
def _empty(c: Context, shape: Any, dtype: Any = NONE, order: Any = NONE) -> Any:
    if c.clears_empty:
        return _new(constant(0.0), c, shape, dtype, order)
    return arrays.unfilled(c, _shape(c, shape), _element(c, dtype))


FUNCTIONS[np.empty_like] = functools.partial(_new_like, constant(0.0))
for _name, _fill in (("zeros", 0.0), ("ones", 1.0)):
    FUNCTIONS[getattr(np, _name)] = functools.partial(_new, constant(_fill))
    FUNCTIONS[getattr(np, f"{_name}_like")] = functools.partial(_new_like, constant(_fill))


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
    if all(number(c, each, "an argument of arange").type is not FLOAT for each in bounds):
        items = FUNCTIONS[range](c, *bounds)
        return _astype(c, Lazy((items.count,), INT, lambda at: items.item(at[0]), ()), dtype)
    given = (*bounds, ONE)[:3] if bounds[1:] else (ZERO, *bounds, ONE)
    start, stop, step = (c.cast(each, FLOAT) for each in given)
    steps = c.apply("ceil", c.apply("divide", c.apply("subtract", stop, start), step))
    count = c.apply("maximum", converted(c, steps, INT), 0)
    if _element(c, dtype) is not FLOAT:
        c.mistyped("arange of floats gives floats")
    return Lazy((count,), FLOAT, lambda at: _stepped(c, start, step, at[0]), ())


def _stepped(c: Context, start: Atom, step: Atom, index: Atom) -> Atom:
    return c.apply("add", operate(c, "multiply", index, step), start)


@stands_for(np.linspace)
def _linspace(c: Context, start: Any, stop: Any, num: Any = _FIFTY, endpoint: Any = TRUE) -> Lazy:
    [count], (first, last) = _shape(c, (num,)), (c.cast(number(c, x), FLOAT) for x in (start, stop))
    gaps = c.apply("maximum", c.apply("subtract", count, int(flag(c, endpoint, "endpoint"))), 1)
    step = operate(c, "divide", c.apply("subtract", last, first), gaps)

    def at(i: Indices) -> Atom:
        return c.apply("where", c.apply("equal", i[0], gaps), last, _stepped(c, first, step, i[0]))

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


@stands_for(np.ascontiguousarray)
def _contiguous(c: Context, a: Any, dtype: Any = NONE) -> Any:
    kept = arrays.in_memory(c, _asarray(c, a, dtype))
    if not kept.shape:
        return _flatten(c, kept)
    return c.either(_is_dense(c, kept), lambda: kept, lambda: arrays.copy_of(c, kept))


@stands_for(method="fill")
def _fill_in(c: Context, a: Any, value: Any) -> Any:
    arrays.assign(c, arrays.in_memory(c, a), number(c, value))
    return NONE


METHODS["item"] = lambda c, a: number(c, a)

# Reshaping


def _permuted(a: Array, order: Sequence[int]) -> Array:
    return Array(a.buffer, a.offset, *(tuple(x[n] for n in order) for x in (a.shape, a.strides)))


@stands_for(np.transpose, method="transpose")
def transpose(c: Context, a: Any, *axes: Any) -> Any:
    if isinstance(a, ATOMS):
        return a
    a = arrays.in_memory(c, a)
    order = axes_of(c, _spread(axes), len(a.shape)) if axes else range(len(a.shape))[::-1]
    if len(order) != len(a.shape):
        c.mistyped(f"{len(order)} axes are given to transpose {describe(a)}")
    return _permuted(a, order)


@stands_for(np.swapaxes, method="swapaxes")
def _swapaxes(c: Context, a: Any, axis1: Any, axis2: Any) -> Array:
    a = arrays.in_memory(c, a)
    i, j = (_axis(c, each, len(a.shape)) for each in (axis1, axis2))
    return _permuted(a, [{i: j, j: i}.get(n, n) for n in range(len(a.shape))])


@stands_for(np.expand_dims)
def _expand_dims(c: Context, a: Any, axis: Any) -> Array:
    a = arrays.in_memory(c, a)
    return indexing.place(c, a, (*[indexing.Slice()] * _axis(c, axis, len(a.shape) + 1), NONE)).view


@stands_for(np.diagonal, method="diagonal")
def _diagonal(c: Context, a: Any, offset: Any = ZERO) -> Array:
    a, shift = arrays.in_memory(c, a), integer(c, offset, "the offset")
    if len(a.shape) != 2:
        c.mistyped(f"diagonal takes a 2-d array, and got {describe(a)}")
    starts = [c.apply("maximum", each, 0) for each in (operate(c, "negative", shift), shift)]
    corner = indexing.place(c, a, tuple(map(indexing.Slice, starts))).view
    length, stride = c.apply("minimum", *corner.shape), c.apply("add", *corner.strides)
    return Array(a.buffer, corner.offset, (length,), (stride,))


@stands_for(np.flip)
def _flip(c: Context, m: Any, axis: Any = NONE) -> Any:
    m = arrays.in_memory(c, m)
    flipped = axes_of(c, axis, len(m.shape))
    steps = [constant(-1 if n in flipped else 1) for n in range(len(m.shape))]
    return indexing.place(c, m, tuple(indexing.Slice(step=each) for each in steps)).read(c)


def _is_dense(c: Context, a: Array) -> Atom:
    steps = zip(a.shape, a.strides, c.dense(a.buffer, a.shape).strides, strict=True)
    fits = [c.apply("logical_or", c.apply("less", n, 2), c.apply("equal", *x)) for n, *x in steps]
    return c.total("logical_and", TRUE, fits)


@stands_for(np.reshape, method="reshape")
def _reshape(c: Context, a: Any, *shape: Any) -> Array:
    """A view, so the array must be dense. NumPy would copy it, and lose later writes."""
    a = arrays.in_memory(c, a)
    given = _spread(shape)
    size, unknown = c.total("multiply", ONE, a.shape), constant(-1)
    if not given or [*given].count(unknown) > 1:
        c.refuse("a new shape needs a length, and at most one of -1")
    product = _product(c, _shape(c, tuple(each for each in given if each != unknown)))
    rest = (
        c.apply("floor_divide", size, c.apply("maximum", product, 1)) if unknown in given else ONE
    )
    fits = c.apply("equal", c.apply("multiply", product, rest), size)
    c.require(fits, ValueError, "{} elements do not fit the new shape", size)
    c.require(
        _is_dense(c, a), ValueError, "only a contiguous array can be reshaped; use copy() first"
    )
    view = c.dense(a.buffer, [rest if each == unknown else c.cast(each, INT) for each in given])
    return Array(a.buffer, a.offset, view.shape, view.strides)


@stands_for(np.ravel, method="ravel")
def _ravel(c: Context, a: Any) -> Array:
    return _reshape(c, _contiguous(c, a), constant(-1))


@stands_for(method="flatten")
def _flatten(c: Context, a: Any) -> Array:
    return _reshape(c, lazy(c, a), constant(-1))


def flat(c: Context, a: Any) -> Array:
    """`a.flat`"""
    return _reshape(c, a, constant(-1))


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


# Joining


def _pieces(c: Context, given: Any, rank: int = 0) -> list[Array]:
    """Each with leading axes of length 1, up to `rank`."""
    if not (isinstance(given, tuple) and given):
        c.mistyped(f"expected a tuple of arrays to join, and got {describe(given)}")
    pieces = [arrays.in_memory(c, each) for each in given]
    return [indexing.place(c, x, (NONE,) * (rank - len(x.shape))).view for x in pieces]


@stands_for(np.concatenate)
def _concatenate(c: Context, given: Any, /, axis: Any = ZERO) -> Array:
    first, *others = pieces = _pieces(c, given)
    if any(len(each.shape) != len(first.shape) for each in others):
        c.mistyped("arrays that are joined must have the same number of dimensions")
    along, shape = _axis(c, axis, len(first.shape)), list(first.shape)
    shape[along] = c.total("add", ZERO, [each.shape[along] for each in pieces])
    element = c.common(*(each.element for each in pieces))
    assert isinstance(element, Scalar)
    made = arrays.unfilled(c, shape, element)
    start: Atom = ZERO
    for piece in pieces:
        shape[along] = piece.shape[along]
        arrays.require_equal(c, shape, piece.shape, "arrays cannot be joined with the shapes")
        offset = c.apply("multiply", start, made.strides[along])
        arrays.assign(c, Array(made.buffer, offset, piece.shape, made.strides), piece)
        start = c.apply("add", start, piece.shape[along])
    return made


@stands_for(np.stack)
def _stack(c: Context, given: Any, /, axis: Any = ZERO) -> Array:
    rows = lazy(c, given)
    along, order = _axis(c, axis, len(rows.shape)), list(range(1, len(rows.shape)))
    order.insert(along, 0)
    return arrays.in_memory(c, lazy(c, _permuted(arrays.in_memory(c, given), order)))


@stands_for(np.hstack)
def _hstack(c: Context, given: Any, /) -> Array:
    pieces = _pieces(c, given, 1)
    return _concatenate(c, tuple(pieces), ONE if pieces[0].shape[1:] else ZERO)


@stands_for(np.vstack)
def _vstack(c: Context, given: Any, /) -> Array:
    return _concatenate(c, tuple(_pieces(c, given, 2)))


@stands_for(np.column_stack)
def _column_stack(c: Context, given: Any, /) -> Array:
    columns = [x if x.shape[1:] else _expand_dims(c, x, ONE) for x in _pieces(c, given, 1)]
    return _concatenate(c, tuple(columns), ONE)


# Positions


stands_for(np.nonzero, method="nonzero")(indexing.nonzero)
stands_for(np.flatnonzero)(lambda c, a: indexing.nonzero(c, _flatten(c, a))[0])
stands_for(np.shape)(lambda c, a: lazy(c, a).shape)
stands_for(np.ndim)(lambda c, a: constant(len(lazy(c, a).shape)))
stands_for(np.size)(lambda c, a: c.total("multiply", ONE, lazy(c, a).shape))


@stands_for(np.ndindex)
def _ndindex(c: Context, *given: Any) -> Series:
    shape = _shape(c, _spread(given))
    return Series(_product(c, shape), lambda index: indexing.unravelled(c, index, shape))


@stands_for(np.ndenumerate)
def _ndenumerate(c: Context, arr: Any) -> Series:
    source = lazy(c, arrays.stored(c, arr))
    indices = _ndindex(c, source.shape)
    return Series(indices.count, lambda n: (at := indices.item(n), source.at(at)))
