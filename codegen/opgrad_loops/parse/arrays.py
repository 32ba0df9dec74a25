"""Whole arrays as loops over their elements: broadcasting, storing and reducing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from opgrad_loops.form.program import ONE, TRUE, ZERO, Atom, Block, Region, Scalar, Value, constant
from opgrad_loops.parse.arithmetic import converted
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.values import ATOMS, Array, Lazy, describe

Indices: TypeAlias = Sequence[Atom]
ARRAYS = (Array, Lazy)


def spelt(shape: Indices) -> str:
    """A shape in the text of a check."""
    return f"({', '.join('{}' for _ in shape)}{',' * (len(shape) == 1)})"


def position(c: Context, array: Array, indices: Indices) -> Atom:
    pairs = zip(indices, array.strides, strict=True)
    return c.total("add", array.offset, [c.apply("multiply", *pair) for pair in pairs])


def lazy(c: Context, value: Any) -> Lazy:
    """An array, a number, or nested tuples of those, as one kind of thing."""
    value = c.present(value)
    if isinstance(value, tuple):
        value = stacked(c, value)
    if isinstance(value, Array):
        array = value
        return Lazy(
            array.shape,
            array.element,
            lambda at: c.load(array.buffer, position(c, array, at)),
            (array,),
        )
    if isinstance(value, ATOMS) and isinstance(value.type, Scalar):
        return Lazy((), value.type, lambda _: value, ())
    if not isinstance(value, Lazy):
        c.mistyped(f"expected an array or a number, and got {describe(value)}")
    return value


def stored(c: Context, value: Any) -> Any:
    """The value, with its elements computed now if it is lazy."""
    if isinstance(value, tuple):
        return type(value)(stored(c, each) for each in value)
    return copy_of(c, value) if isinstance(value, Lazy) else value


def in_memory(c: Context, value: Any) -> Array:
    return value if isinstance(value, Array) else _filled(c, lazy(c, value))


def copy_of(c: Context, value: Any) -> Any:
    source = lazy(c, value)
    return _filled(c, source) if source.shape else source.at([])


def _filled(c: Context, source: Lazy) -> Array:
    made = unfilled(c, source.shape, source.element)
    for_each(c, source.shape, lambda at: c.store(made.buffer, position(c, made, at), source.at(at)))
    return made


def unfilled(c: Context, shape: Indices, element: Scalar) -> Array:
    """The caller must store to every element."""
    return c.dense(c.allocate(Region(element), shape), shape)


def stacked(c: Context, items: Sequence[Any]) -> Array:
    rows = [lazy(c, each) for each in items]
    if len({len(row.shape) for row in rows}) > 1:
        c.mistyped("the items of an array must all have the same number of dimensions")
    shape = rows[0].shape if rows else ()
    element = c.common(*(row.element for row in rows)) if rows else Scalar.FLOAT
    assert isinstance(element, Scalar)
    made = unfilled(c, (constant(len(rows)), *shape), element)
    for number, row in enumerate(rows):
        require_equal(c, shape, row.shape, "the items of an array have the shapes")
        offset = c.apply("multiply", made.strides[0], number)
        assign(c, Array(made.buffer, offset, shape, made.strides[1:]), row)
    return made


def require_equal(c: Context, first: Indices, second: Indices, text: str) -> None:
    equal = [c.apply("equal", *pair) for pair in zip(first, second, strict=True)]
    text = f"{text} {spelt(first)} and {spelt(second)}"
    c.require(c.total("logical_and", TRUE, equal), ValueError, text, *first, *second)


def for_each(c: Context, shape: Indices, action: Callable[[Indices], None]) -> None:
    def step(at: Indices) -> Indices:
        action(at)
        return []

    folded(c, shape, [], step)


def folded(
    c: Context, shape: Indices, starts: Indices, step: Callable[..., Indices], outer: Indices = ()
) -> Indices:
    """`step(indices, *carried)` for each element, in order."""
    if not shape:
        return step(outer, *starts)
    return c.loop(shape[0], starts, lambda i, *held: folded(c, shape[1:], held, step, (*outer, i)))


def broadcast(c: Context, shapes: Sequence[Indices]) -> tuple[Atom, ...]:
    result: list[Atom] = [ONE] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            if length != ONE:
                result[axis] = c.apply(
                    "where", c.apply("equal", result[axis], 1), length, result[axis]
                )
    text = f"the shapes {' and '.join(map(spelt, shapes))} do not broadcast"
    for shape in shapes:
        c.require(_spreads(c, shape, result), ValueError, text, *(n for s in shapes for n in s))
    return tuple(result)


def _spreads(c: Context, shape: Indices, target: Indices) -> Atom:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    fits = [c.apply("logical_or", c.apply("equal", n, m), c.apply("equal", n, 1)) for n, m in pairs]
    return c.total("logical_and", TRUE, fits)


def spread(c: Context, source: Lazy, shape: Indices) -> Lazy:
    """`source` with a shape that it broadcasts to."""
    if source.shape == tuple(shape):
        return source
    if not source.shape:
        value = source.at([])
        return Lazy(tuple(shape), source.element, lambda _: value, ())
    skipped = len(shape) - len(source.shape)

    def at(indices: Indices) -> Atom:
        steps = zip(source.shape, shape[skipped:], indices[skipped:], strict=True)
        return source.at(
            [
                ZERO if n == ONE else c.apply("spread", c.apply("equal", n, m), i)
                for n, m, i in steps
            ]
        )

    return Lazy(tuple(shape), source.element, at, (), source.reads + source.strays)


def elementwise(c: Context, function: Callable[..., Atom], *values: Any) -> Any:
    """`function` of numbers, applied to arrays as NumPy would."""
    if all(isinstance(each, ATOMS) for each in values):
        return function(*values)
    sources = [lazy(c, each) for each in values]
    shape = broadcast(c, [each.shape for each in sources])
    if not shape:
        return function(*(each.at([]) for each in sources))
    for number, value in enumerate(values):  # what is spread over more axes is computed once
        if isinstance(value, Lazy) and len(value.shape) < len(shape):
            sources[number] = lazy(c, copy_of(c, value))
    samples = [Value(each.element) if each.shape else each.at([]) for each in sources]
    with c.inside(Block()):
        element = function(*samples).type
    assert isinstance(element, Scalar)
    sources = [spread(c, each, shape) for each in sources]
    reads, strays = (sum((getattr(x, kind) for x in sources), ()) for kind in ("reads", "strays"))
    return Lazy(shape, element, lambda at: function(*(x.at(at) for x in sources)), reads, strays)


def assign(
    c: Context,
    target: Array,
    value: Any,
    shape: Indices | None = None,
    place: Callable[[Indices], Atom] | None = None,
) -> None:
    """`target[...] = value`, or with a `shape`, to the positions that `place` gives."""
    if target.buffer in c.constants:
        c.refuse("a kernel cannot write to an array of its module; write to a copy")
    source, shape = lazy(c, value), target.shape if shape is None else shape
    if len(source.shape) > len(shape):
        what = (
            describe(Lazy(tuple(shape), target.element, source.at, ())) if shape else "one element"
        )
        c.mistyped(f"{describe(source)} cannot be stored in {what}")
    text = f"values of shape {spelt(source.shape)} cannot be stored in {spelt(shape)}"
    c.require(_spreads(c, source.shape, shape), ValueError, text, *source.shape, *shape)
    in_step = [each for each in source.reads if place is None and _is_same(each, target)]
    others = [each for each in source.reads + source.strays if each not in in_step]
    if any(c.may_overlap(each.buffer, target.buffer) for each in others) or (
        in_step and source.shape != target.shape
    ):
        source = lazy(c, copy_of(c, source))
    source = spread(c, source, shape)

    def store(at: Indices) -> None:
        element = converted(c, source.at(at), target.element)
        c.store(target.buffer, place(at) if place else position(c, target, at), element)

    for_each(c, shape, store)


def _is_same(a: Array, b: Array) -> bool:
    return (a.buffer, a.offset, a.shape, a.strides) == (b.buffer, b.offset, b.shape, b.strides)
