"""Gathers and scatters. An index out of range leaves the call to the kernel, which names it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgrad_loops.form.program import BOOL, Atom, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.indexing import checked
from opgrad_loops.parse.values import Lazy
from opgrad_runtime.arrays.policy import LOWERED_SIZE
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import Context, atoms, shape_of

_Place = Callable[[Indices], Indices]  # from indices of the values to those of the indexed array


def _inside(c: Context, index: Atom, length: int) -> Atom:
    c.require(c.apply("greater_equal", index, 0), IndexError, "an index is negative")
    return checked(c, index, constant(length), "an axis")


def _by_arrays(
    c: Context, indices: Sequence[Lazy], shape: Sequence[int]
) -> tuple[list[int], _Place]:
    """For one index array on each of the leading axes: the values' shape, and their places."""
    common = [n.value for n in arrays.broadcast(c, [each.shape for each in indices])]  # type: ignore[union-attr]
    spread = [views.broadcast(c, c.reusable(each), common) for each in indices]

    def place(at: Indices) -> Indices:
        pairs = zip(spread, atoms(shape), strict=False)
        return [
            *(checked(c, x.at(at[: len(common)]), n, "an axis") for x, n in pairs),
            *at[len(common) :],
        ]

    return [*common, *shape[len(indices) :]], place


def _along(c: Context, index: Lazy, dim: int, shape: Sequence[int]) -> _Place:
    return lambda at: [*at[:dim], _inside(c, index.at(at), shape[dim]), *at[dim + 1 :]]


def _by_slices(c: Context, index: Lazy, dim: int, shape: Sequence[int]) -> _Place:
    rows = c.reusable(index)
    return lambda at: [*at[:dim], _inside(c, rows.at([at[dim]]), shape[dim]), *at[dim + 1 :]]


def _gathered(c: Context, source: Lazy, place: _Place) -> Lazy | None:
    [shape] = c.result_shapes
    is_small = math.prod(shape) <= LOWERED_SIZE
    return views.mapped(c, c.reusable(source), shape, place) if is_small else None


def _scattered(c: Context, start: Lazy | None, values: Lazy, place: _Place, adds: bool) -> Any:
    """The result begins as `start`, or as zeros."""
    [shape], element = c.result_shapes, values.element
    if max(math.prod(shape), math.prod(shape_of(values))) > LOWERED_SIZE or (
        adds and element is BOOL
    ):
        return None
    made = c.copied(start or Lazy(atoms(shape), element, lambda _: constant(0, element), ()))

    def store(at: Indices) -> None:
        c.store(made.buffer, arrays.position(c, made, place(at)), values.at(at), adds=adds)

    with c.unrolling_for(values):
        arrays.for_each(c, values.shape, store)
    return made


def picked(c: Context, input: Lazy, indices: list[Lazy], *_: Any) -> Any:
    return _gathered(c, input, _by_arrays(c, indices, shape_of(input))[1])


def put(c: Context, input: Lazy, indices: list[Lazy], values: Lazy, adds: bool, *_: Any) -> Any:
    shape, place = _by_arrays(c, indices, shape_of(input))
    if len(values.shape) > len(shape):
        return None
    return _scattered(c, input, views.broadcast(c, values, shape), place, adds)


def summed(c: Context, input: Lazy, indices: list[Lazy], size: Sequence[int]) -> Any:
    shape, place = _by_arrays(c, indices, size)
    return _scattered(c, None, views.broadcast(c, input, shape), place, True)


def unput(c: Context, input: Lazy, indices: list[Lazy]) -> Any:
    """The transpose of assigning: of several writes to one element, the last takes its value."""
    shape, place = _by_arrays(c, indices, shape_of(input))
    if max(math.prod(shape), math.prod(shape_of(input))) > LOWERED_SIZE:
        return None
    rest, taken = c.copied(input), arrays.unfilled(c, atoms(shape), input.element)

    def take(counts: Indices) -> None:
        at = [c.apply("subtract", n - 1, i) for n, i in zip(shape, counts, strict=True)]
        position = arrays.position(c, rest, place(at))
        c.store(taken.buffer, arrays.position(c, taken, at), c.load(rest.buffer, position))
        c.store(rest.buffer, position, constant(0, input.element))

    arrays.for_each(c, taken.shape, take)
    return rest, taken


def gather(c: Context, input: Lazy, dim: int, index: Lazy) -> Any:
    return (
        _gathered(c, input, _along(c, index, dim, shape_of(input)))
        if _fits(input, dim, index)
        else None
    )


def _fits(input: Lazy | Any, dim: int, index: Lazy) -> bool:
    pairs = enumerate(zip(shape_of(index), shape_of(input), strict=True))
    return all(axis == dim or n <= most for axis, (n, most) in pairs)


def scatter(c: Context, input: Lazy, dim: int, index: Lazy, src: Lazy, adds: bool) -> Any:
    if src.shape != index.shape or not _fits(input, dim, index):
        return None
    return _scattered(c, input, src, _along(c, index, dim, shape_of(input)), adds)


def scatter_sum(c: Context, input: Lazy, dim: int, index: Lazy, size: Sequence[int]) -> Any:
    zeros = Lazy(atoms(size), input.element, lambda _: constant(0, input.element), ())
    return scatter(c, zeros, dim, index, input, True)


def select_slices(c: Context, input: Lazy, dim: int, index: Lazy, *_: Any) -> Any:
    if len(index.shape) != 1:
        return None
    return _gathered(c, input, _by_slices(c, index, dim, shape_of(input)))


def add_slices(c: Context, input: Lazy | None, dim: int, index: Lazy, source: Lazy) -> Any:
    [shape] = c.result_shapes
    if (
        shape_of(source) != (*shape[:dim], *shape_of(index), *shape[dim + 1 :])
        or len(index.shape) != 1
    ):
        return None
    return _scattered(c, input, source, _by_slices(c, index, dim, shape), True)


def total_of_slices(c: Context, input: Lazy, dim: int, index: Lazy, size: Sequence[int]) -> Any:
    return add_slices(c, None, dim, index, input)


def in_range(c: Context, index: Lazy, length: int, name: str, wraps: bool) -> Lazy:
    def at(indices: Indices) -> Atom:
        found = index.at(indices)
        return (
            checked(c, found, constant(length), "an axis") if wraps else _inside(c, found, length)
        )

    return Lazy(index.shape, index.element, at, ())
