"""Subscripts, with NumPy's meaning. Every index is checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad_loops.form.program import BOOL, INT, ONE, ZERO, Atom, Constant, Failure, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arithmetic import integer, number
from opgrad_loops.parse.arrays import ARRAYS, Indices
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.values import ATOMS, NONE, Array, Lazy, List, Series, Static, describe

_LONG_TUPLE = 16


@dataclass(frozen=True)
class Slice:
    start: Any = NONE
    stop: Any = NONE
    step: Any = NONE


@dataclass(frozen=True)
class Place:
    """What a subscript selects: a view, or with index arrays, positions in the view's buffer."""

    view: Array
    shape: tuple[Atom, ...]
    position: Callable[[Indices], Atom] | None = None
    index_arrays: tuple[Array, ...] = ()

    def read(self, c: Context) -> Any:
        view, place = self.view, self.position
        if place is None:
            return view if view.shape else c.load(view.buffer, view.offset)
        strays = view, *self.index_arrays
        return Lazy(self.shape, view.element, lambda at: c.load(view.buffer, place(at)), (), strays)

    def write(self, c: Context, value: Any) -> None:
        arrays.assign(c, self.view, value, self.shape, self.position)


def checked(c: Context, index: Atom, length: Atom, what: str) -> Atom:
    text = f"index {{}} is out of range for {what} of length {{}}"
    c.require(c.apply("in_range", index, length), IndexError, text, index, length)
    return c.apply("wrap", index, length)


def steps_between(c: Context, start: Atom, stop: Atom, step: Atom) -> Atom:
    """The length of a `range`."""
    c.require(c.apply("not_equal", step, 0), ValueError, "a step is zero")
    rises, size = c.apply("greater", step, 0), c.apply("absolute", step)
    gap = c.apply(
        "where", rises, c.apply("subtract", stop, start), c.apply("subtract", start, stop)
    )
    count = c.apply("floor_divide", c.apply("add", gap, c.apply("subtract", size, 1)), size)
    return count if count in c.lengths else c.apply("maximum", count, 0)


def _sliced(c: Context, key: Slice, length: Atom) -> tuple[Atom, Atom, Atom]:
    """The start, the length and the step."""
    step = ONE if key.step is NONE else integer(c, key.step, "a slice's step")
    if key.start is NONE and key.stop is NONE and step == ONE:
        return ZERO, length, step
    rises = c.apply("greater", step, 0)
    low = c.apply("where", rises, ZERO, -1)
    high = c.apply("add", length, low)

    def bound(given: Any, rising: Atom, falling: Atom) -> Atom:
        if given is NONE:
            return c.apply("where", rises, rising, falling)
        wrapped = c.apply("wrap", integer(c, given, "a slice's bound"), length)
        return c.apply("minimum", c.apply("maximum", wrapped, low), high)

    start, stop = bound(key.start, low, high), bound(key.stop, high, low)
    return start, steps_between(c, start, stop, step), step


@dataclass(frozen=True)
class _Masked:
    """One axis of a mask: its length, and the indices along it of the true elements."""

    length: Atom
    indices: Array


def nonzero(c: Context, mask: Any) -> tuple[Array, ...]:
    source = arrays.lazy(c, arrays.in_memory(c, mask))

    def counted(at: Indices, count: Atom) -> list[Atom]:
        return [c.apply("add", count, c.cast(c.cast(source.at(at), BOOL), INT))]

    total = arrays.folded(c, source.shape, [ZERO], counted)
    found = tuple(arrays.unfilled(c, total, INT) for _ in source.shape)

    def listed(at: Indices, count: Atom) -> list[Atom]:
        def append() -> None:
            for indices, index in zip(found, at, strict=True):
                c.store(indices.buffer, count, index)

        c.branch(c.cast(source.at(at), BOOL), append, lambda: None)
        return counted(at, count)

    arrays.folded(c, source.shape, [ZERO], listed)
    return found


def _unmasked(c: Context, key: Any) -> list[Any]:
    key = arrays.in_memory(c, key) if isinstance(key, tuple) else key
    if isinstance(key, ARRAYS) and key.element is BOOL:
        return [*map(_Masked, key.shape, nonzero(c, key))]
    return [key]


def _expanded(c: Context, array: Array, key: Any) -> list[Any]:
    """One entry for each axis, and NONE for each new one."""
    given = key if isinstance(key, tuple) and not isinstance(key, List) else [key]
    keys = [each for part in given for each in _unmasked(c, c.present(part))]
    dots = [n for n, each in enumerate(keys) if isinstance(each, Static) and each.object is ...]
    spare = len(array.shape) - sum(each is not NONE for each in keys) + bool(dots)
    if spare < 0 or len(dots) > 1:
        c.mistyped(f"too many indices for {describe(array)}")
    at = dots[0] if dots else len(keys)
    return [*keys[:at], *[Slice()] * spare, *keys[at + 1 :]]


def place(c: Context, array: Array, key: Any, *, to_write: bool = False) -> Place:
    offset, shape, strides, gathers = array.offset, list[Atom](), list[Atom](), []
    axes, picked = iter(enumerate(zip(array.shape, array.strides, strict=True))), []
    for each in _expanded(c, array, key):
        if each is NONE:
            shape.append(ONE)
            strides.append(ZERO)
            continue
        axis, (length, stride) = next(axes)
        if isinstance(each, Slice):
            start, count, step = _sliced(c, each, length)
            shape.append(count)
            strides.append(c.apply("multiply", stride, step))
        else:
            picked.append(len(shape))
            if isinstance(each, _Masked):
                text = f"a mask of length {{}} does not fit axis {axis} of length {{}}"
                c.require(
                    c.apply("equal", each.length, length), IndexError, text, each.length, length
                )
                each = each.indices
            if isinstance(each, ARRAYS):
                gathers.append((_index_array(c, each, array, to_write), axis, length, stride))
                continue
            if number(c, each, "an index").type is BOOL:
                c.mistyped("an index must be an integer, and is a bool; use int()")
            start = checked(c, integer(c, each, "an index"), length, f"axis {axis}")
        offset = c.apply("add", offset, c.apply("multiply", start, stride))
    view = Array(array.buffer, offset, tuple(shape), tuple(strides))
    if not gathers:
        return Place(view, view.shape)
    # The index arrays' axes stay where they are if they are side by side, and else come first.
    return _gathered(c, view, gathers, picked[0] if len(set(picked)) == 1 else 0)


def _index_array(c: Context, key: Any, array: Array, to_write: bool) -> Array:
    found = arrays.in_memory(c, key)
    if found.element is not INT:
        c.mistyped(f"an index array must hold integers, and this is {describe(found)}")
    changes = to_write and c.may_overlap(found.buffer, array.buffer)
    return arrays.copy_of(c, found) if changes else found


def _gathered(c: Context, view: Array, gathers: Sequence[Any], first: int) -> Place:
    index_arrays = tuple(each[0] for each in gathers)
    common = arrays.broadcast(c, [each.shape for each in index_arrays])
    last = first + len(common)

    def position(at: Indices) -> Atom:
        found = arrays.position(c, view, [*at[:first], *at[last:]])
        for indices, axis, length, stride in gathers:
            index = arrays.spread(c, arrays.lazy(c, indices), common).at(at[first:last])
            index = checked(c, index, length, f"axis {axis}")
            found = c.apply("add", found, c.apply("multiply", index, stride))
        return found

    return Place(view, (*view.shape[:first], *common, *view.shape[first:]), position, index_arrays)


def subscript(c: Context, value: Any, key: Any) -> Any:
    if isinstance(value, Static) and isinstance(value.object, tuple):  # a named one
        value = c.lifted(tuple(value.object))
    if isinstance(value, tuple):
        return _of_tuple(c, value, key)
    if isinstance(value, ARRAYS) or (isinstance(value, ATOMS) and key == ()):
        return place(c, arrays.in_memory(c, value), key).read(c)
    if not (isinstance(value, Static) and isinstance(value.object, dict)):
        c.mistyped(f"{describe(value)} cannot be indexed")
    if not isinstance(key, Static | Constant):
        c.refuse("a dictionary of the module can only be given a constant key")
    known = key.object if isinstance(key, Static) else key.value
    if known not in value.object:
        c.fail(Failure(KeyError, (f"the dictionary has no key {known!r}",), c.line))
    return c.lifted(value.object[known])


def unravelled(c: Context, index: Atom, shape: Indices) -> tuple[Atom, ...]:
    """For a flat index that is in range, so that no length is zero."""
    found = list[Atom]()
    for length in reversed(shape[1:]):
        found.insert(0, c.apply("remainder", index, length))
        index = c.apply("floor_divide", index, length)
    return (index, *found)[: len(shape)]


def _of_tuple(c: Context, items: tuple[Any, ...], key: Any) -> Any:
    if isinstance(key, Slice):
        parts = [
            x if x is NONE else integer(c, x, "a bound") for x in (key.start, key.stop, key.step)
        ]
        known: list[Any] = [None if each is NONE else getattr(each, "value", ...) for each in parts]
        if ... in known or known[2] == 0:
            c.refuse("a slice of a tuple must have constant bounds, and a step that is not zero")
        return type(items)(items[slice(*known)])
    index = integer(c, key, "an index")
    if not items or (isinstance(index, Constant) and not -len(items) <= index.value < len(items)):
        c.mistyped(f"this index is out of range for {describe(items)}")
    return item_of(c, items, checked(c, index, constant(len(items)), "a tuple"))


def item_of(c: Context, items: Sequence[Any], index: Atom) -> Any:
    """For an index that is in range."""
    if isinstance(index, Constant) or len(items) == 1:
        return items[getattr(index, "value", 0)]
    if len(items) > _LONG_TUPLE and all(isinstance(each, Constant) for each in items):
        return c.load(c.lifted(np.array([each.value for each in items])).buffer, index)
    half = len(items) // 2
    return c.either(
        c.apply("less", index, half),
        lambda: item_of(c, items[:half], index),
        lambda: item_of(c, items[half:], c.apply("subtract", index, half)),
    )


def series(c: Context, value: Any) -> Series:
    """What iterating over the value gives."""
    value = arrays.stored(c, c.present(value))
    if isinstance(value, Static) and isinstance(value.object, tuple | range):
        value = c.lifted(tuple(value.object))
    if isinstance(value, tuple):
        is_mixed = len(value) <= _LONG_TUPLE and not all(isinstance(x, ATOMS) for x in value)
        return Series(
            constant(len(value)), lambda index: item_of(c, value or (ZERO,), index), is_mixed
        )
    if isinstance(value, Array):
        return Series(value.shape[0], lambda index: row(c, value, index))
    if not isinstance(value, Series):
        c.mistyped(f"{describe(value)} cannot be iterated over")
    return value


def listed(c: Context, value: Any, what: str) -> list[Any]:
    items = series(c, value)
    if not isinstance(items.count, Constant):
        c.mistyped(f"{what} needs a tuple, or an array of a fixed length")
    return [items.item(constant(number)) for number in range(items.count.value)]


def row(c: Context, array: Array, index: Atom) -> Any:
    offset = c.apply("add", array.offset, c.apply("multiply", index, array.strides[0]))
    view = Array(array.buffer, offset, array.shape[1:], array.strides[1:])
    return Place(view, view.shape).read(c)


def unpacked(c: Context, value: Any, count: int) -> Sequence[Any]:
    items = series(c, value)
    if isinstance(items.count, Constant) and items.count.value != count:
        c.mistyped(f"{items.count.value} values cannot be unpacked into {count}")
    text = f"{{}} values cannot be unpacked into {count}"
    c.require(c.apply("equal", items.count, count), ValueError, text, items.count)
    return [items.item(constant(number)) for number in range(count)]
