"""The functions of `lanes` and of `elementary`, which built-in loops call."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import elementary, machine
from opgrad_loops.form.program import Atom, Constant, Prefetch, Scalar, Vector, constant, vector
from opgrad_loops.parse import arrays, indexing
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.registry import FUNCTIONS, stands_for
from opgrad_loops.parse.values import NONE, Array, Series, describe


def _full(element: Scalar) -> int:
    return machine.register_file()[0] // np.dtype(element.value).itemsize


def _known(c: Context, number: Any) -> int:
    if not isinstance(number, Constant):
        c.refuse("a lane, or a number of lanes, must be constant")
    return int(number.value)


def _vector(c: Context, value: Any) -> Vector:
    if not isinstance(kind := getattr(value, "type", None), Vector):
        c.mistyped(f"expected a vector, and got {describe(value)}")
    return kind


def _position(c: Context, row: Any, at: Atom, count: int) -> Atom:
    if not (isinstance(row, Array) and len(row.shape) == 1):
        c.mistyped(f"a vector lies in a row, and this is {describe(row)}")
    for index in (at, c.apply("add", at, count - 1)):
        inside = c.apply("in_range", index, row.shape[0])
        c.require(inside, IndexError, "a vector at {} leaves a row of {}", at, row.shape[0])
    c.require(c.apply("equal", row.strides[0], 1), ValueError, "a vector's row is not dense")
    return c.apply("add", row.offset, at)


@stands_for(lanes.count)
def _count(c: Context, array: Any) -> Atom:
    if isinstance(kind := getattr(array, "type", None), Vector):
        return constant(kind.lanes)
    return constant(_full(arrays.lazy(c, array).element))


@stands_for(lanes.load)
def _load(c: Context, row: Any, at: Atom, lanes: Any = NONE) -> Atom:
    count = _full(row.element) if lanes is NONE else _known(c, lanes)
    return c.load(row.buffer, _position(c, row, at, count), vector(row.element, count))


@stands_for(lanes.store)
def _store(c: Context, row: Any, at: Atom, value: Atom) -> Any:
    kind = _vector(c, value)
    if kind.element is not row.element:
        c.mistyped(f"a vector of {kind.element.value} cannot be stored in {describe(row)}")
    c.store(row.buffer, _position(c, row, at, kind.lanes), value)
    return NONE


@stands_for(lanes.prefetch)
def _prefetch(c: Context, row: Any, at: Atom) -> Any:
    c.emit(Prefetch([row.buffer, _position(c, row, at, 1)]))
    return NONE


@stands_for(lanes.spread)
def _spread(c: Context, number: Any) -> Atom:
    element = arrays.lazy(c, number).element
    return c.cast(number, vector(element, _full(element)))


@stands_for(lanes.shuffle)
def _shuffle(c: Context, first: Atom, second: Atom, picks: Any) -> Atom:
    kind = vector(_vector(c, first).element, len(picks))
    return c.shuffle([first, second], tuple(_known(c, each) for each in picks), kind)


@stands_for(lanes.item)
def _item(c: Context, value: Atom, lane: Any) -> Atom:
    return c.shuffle([value], (_known(c, lane),), _vector(c, value).element)


@stands_for(lanes.few)
def _few(c: Context, items: Any) -> Series:
    return replace(indexing.series(c, items), is_rare=True)


@stands_for(lanes.view)
def _view(c: Context, array: Any, offset: Atom, shape: Any, strides: Any) -> Array:
    return Array(array.buffer, c.apply("add", array.offset, offset), shape, strides)


def _elementary(name: str, c: Context, *args: Atom) -> Atom:
    return c.apply(name, *args)


for _name in elementary.__all__:
    FUNCTIONS[getattr(elementary, _name)] = functools.partial(_elementary, _name)
