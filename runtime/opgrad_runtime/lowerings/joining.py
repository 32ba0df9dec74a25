"""Operators that join arrays, or set one among constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgrad_loops.form.program import TRUE, ZERO, Atom, Constant, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.arrays.policy import LOWERED_SIZE
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import Context, atoms, is_tiny, shape_of

_MOST_PIECES = 64


def _window(c: Context, array: Array, axes: Sequence[range]) -> Array:
    offset = arrays.position(c, array, atoms([each.start for each in axes]))
    strides = [
        c.apply("multiply", x, each.step) for x, each in zip(array.strides, axes, strict=True)
    ]
    return Array(array.buffer, offset, atoms([*map(len, axes)]), tuple(strides))


def _assembled(c: Context, parts: Sequence[tuple[Sequence[range], Lazy]]) -> Any:
    """The result, from parts that each fill a window. A later one covers an earlier one."""
    [shape], element = c.result_shapes, c.result_element
    if math.prod(shape) > LOWERED_SIZE or len(parts) > _MOST_PIECES:
        return None
    if is_tiny(shape):  # then every index is a constant

        def at(indices: Indices) -> Atom:
            numbers = [each.value for each in indices if isinstance(each, Constant)]
            axes, part = next(
                (axes, part)
                for axes, part in parts[::-1]
                if all(map(range.__contains__, axes, numbers))
            )
            return part.at(atoms([*map(range.index, axes, numbers)]))

        return Lazy(atoms(shape), element, at, ())
    made = arrays.unfilled(c, atoms(shape), element)
    for axes, part in parts:
        if all(axes):
            c.fill(_window(c, made, axes), part)
    return made


def _constant(c: Context, axes: Sequence[range], value: Any) -> tuple[Sequence[range], Lazy]:
    number = constant(value, c.result_element)
    return axes, Lazy(atoms([*map(len, axes)]), c.result_element, lambda _: number, ())


def _among(c: Context, axes: Sequence[range], part: Lazy, value: Any) -> Any:
    """`part` in a window, and `value` everywhere else."""
    whole = [*map(range, c.result_shapes[0])]
    if any(each.step != 1 for each in axes) or not all(axes):
        return _assembled(c, [_constant(c, whole, value), (axes, part)])
    element = c.result_element
    outside = constant(value, element)

    def at(indices: Indices) -> Atom:
        tests = []
        for index, window, axis in zip(indices, axes, whole, strict=True):
            tests += [c.apply("greater_equal", index, window.start)] if window.start else []
            tests += [c.apply("less", index, window.stop)] if window.stop < axis.stop else []

        def inside() -> Atom:
            own = [c.apply("add", i, -x.start) for i, x in zip(indices, axes, strict=True)]
            return c.cast(part.at(own), element)

        if isinstance(is_inside := c.total("logical_and", TRUE, tests), Constant):
            return inside() if is_inside.value else outside
        return c.branch(is_inside, lambda: [inside()], lambda: [outside])[0]

    return Lazy(atoms(c.result_shapes[0]), element, at, ())


def cat(c: Context, tensors: list[Lazy], dim: int) -> Any:
    whole, parts, start = [*map(range, c.result_shapes[0])], [], 0
    for each in tensors:
        span = range(start, start := start + shape_of(each)[dim])
        parts.append(([*whole[:dim], span, *whole[dim + 1 :]], each))
    return _assembled(c, parts)


def stack(c: Context, tensors: list[Lazy], dim: int) -> Any:
    key = (*[slice(None)] * dim, None)
    return cat(c, [views.sliced(c, each, key) for each in tensors], dim)


def padded(c: Context, input: Lazy, pad: Sequence[int], value: Any) -> Any:
    ends = [0] * (2 * len(input.shape) - len(pad)) + [*pad][::-1]
    sides = list(zip(ends[1::2], ends[::2], shape_of(input), strict=True))
    kept = [slice(max(-before, 0), n + min(after, 0)) for before, after, n in sides]
    if any(each.start >= each.stop for each in kept):
        return None
    axes = [range(max(before, 0), before + n + min(after, 0)) for before, after, n in sides]
    return _among(c, axes, views.sliced(c, input, tuple(kept)), value)


def _placed(c: Context, part: Lazy, key: tuple[Any, ...]) -> tuple[list[range], Lazy]:
    """The window that a basic index selects in the result, and `part` with that window's axes."""
    chosen, shape = views.basic_index(c.result_shapes[0], key)
    if shape_of(part) != shape:
        part = views.broadcast(c, part, shape)

    def at(indices: Indices) -> Atom:
        own = {axis: i for (_, axis), i in zip(chosen, indices, strict=True)}
        return part.at([own.get(axis, ZERO) for axis in range(len(shape))])

    axes = [each for each, _ in chosen]
    return axes, Lazy(atoms([*map(len, axes)]), part.element, at, ())


def unsliced(c: Context, input: Lazy, size: Sequence[int], key: tuple[Any, ...]) -> Any:
    axes, part = _placed(c, input, key)
    return _among(c, axes, part, 0)


def with_slice(c: Context, input: Lazy, src: Lazy, key: tuple[Any, ...]) -> Any:
    if len(src.shape) > len(views.basic_index(shape_of(input), key)[1]):
        return None
    return _assembled(c, [([*map(range, shape_of(input))], input), _placed(c, src, key)])


def rolled(c: Context, input: Lazy, shift: int, dim: int) -> Any:
    cut = -shift % shape_of(input)[dim]
    keys = [(*[slice(None)] * dim, each) for each in (slice(cut, None), slice(cut))]
    return cat(c, [views.sliced(c, input, key) for key in keys], dim)


def _where_indices(c: Context, source: Lazy, test: str, axes: Sequence[int], offset: int) -> Lazy:
    """Zero unless `test(column - row, offset)`."""

    def at(indices: Indices) -> Atom:
        holds = c.apply(test, c.apply("subtract", indices[axes[1]], indices[axes[0]]), offset)
        return c.apply("where", holds, source.at(indices), 0)

    return Lazy(source.shape, source.element, at, ())


def lower_triangle(c: Context, input: Lazy, diagonal: int) -> Lazy:
    return _where_indices(c, input, "less_equal", (-2, -1), diagonal)


def upper_triangle(c: Context, input: Lazy, diagonal: int) -> Lazy:
    return _where_indices(c, input, "greater_equal", (-2, -1), diagonal)


def on_diagonal(c: Context, input: Lazy, size: Any, offset: int, dim1: int, dim2: int) -> Lazy:
    source, last = c.reusable(input), shape_of(input)[-1] - 1
    dims = dim1 % len(size), dim2 % len(size)

    def to(at: Indices) -> list[Atom]:
        along = c.apply("minimum", at[dims[offset < 0]], last)
        return [*(i for axis, i in enumerate(at) if axis not in dims), along]

    return _where_indices(c, views.mapped(c, source, size, to), "equal", dims, offset)
