"""Products that are too small to repay a call of BLAS."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from opgrad_loops.form.program import BOOL, Atom, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.arrays.policy import LOWERED_PRODUCT
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import TINY, Context, atoms, is_tiny, shape_of

_MOST_SUMS = 32  # in a tile, which stay in registers
_WIDEST_TILE = 16


def _product(c: Context, left: Lazy, right: Lazy) -> Lazy | None:
    """Of matrices, whose leading dimensions broadcast."""
    (*first, rows, inner), (*second, _, columns) = shape_of(left), shape_of(right)
    leading = [max(pair) for pair in itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)][
        ::-1
    ]
    shape = (*leading, rows, columns)
    if math.prod(shape) * inner > LOWERED_PRODUCT or left.element is BOOL:
        return None
    is_tiled = columns > 1 and inner > 1 and (not is_tiny(shape) or inner > TINY)
    left = c.reusable(left) if columns > 1 else left
    right = c.loaded(c.dense_array(right)) if is_tiled else c.reusable(right) if rows > 1 else right
    left = views.broadcast(c, left, (*leading, rows, inner))
    right = views.broadcast(c, right, (*leading, inner, columns))
    zero = constant(0, left.element)

    def tile(batch: Indices, cells: Sequence[tuple[Atom, Atom]], **options: Any) -> list[Atom]:
        def step(k: Atom, *sums: Atom) -> list[Atom]:
            terms = [(left.at([*batch, i, k]), right.at([*batch, k, j])) for i, j in cells]
            pairs = zip(sums, terms, strict=True)
            return [c.apply("add", total, c.apply("multiply", *term)) for total, term in pairs]

        return c.loop(constant(inner), [zero] * len(cells), step, **options)

    if not is_tiled:
        return Lazy(atoms(shape), left.element, lambda at: tile(at[:-2], [(at[-2], at[-1])])[0], ())
    made = arrays.unfilled(c, atoms(shape), left.element)
    for across in _tiles(columns, _WIDEST_TILE):
        for down in _tiles(rows, _MOST_SUMS // across[2]):
            with c.unrolling(1):
                _write_tiles(c, made, down, across, tile)
    return c.loaded(made)


def _tiles(length: int, most: int) -> list[tuple[int, int, int]]:
    """The whole tiles and then the rest, each as a start, a count and a size."""
    size = min(length, most)
    groups = (0, length // size, size), (length - length % size, 1, length % size)
    return [each for each in groups if each[2]]


def _write_tiles(c: Context, made: Array, down: Any, across: Any, tile: Any) -> None:
    def write(at: Indices) -> None:
        rows, columns = (
            [c.apply("add", c.apply("multiply", index, size), start + n) for n in range(size)]
            for index, (start, _, size) in zip(at[-2:], (down, across), strict=True)
        )
        cells = list(itertools.product(rows, columns))
        # The vectors run along a tile's rows, and not along its sums.
        for cell, total in zip(cells, tile(at[:-2], cells, is_rare=True), strict=True):
            c.store(made.buffer, arrays.position(c, made, [*at[:-2], *cell]), total)

    arrays.for_each(c, (*made.shape[:-2], *atoms([down[1], across[1]])), write)


def _as_result(c: Context, found: Lazy | None) -> Any:
    return found and views.reshaped(c, found)


def matmul(c: Context, input: Lazy, other: Lazy) -> Any:
    return _product(c, input, other)


def _as_row(c: Context, vector: Lazy) -> Lazy:
    return views.sliced(c, vector, (..., None, slice(None)))


def matvec(c: Context, input: Lazy, other: Lazy) -> Any:
    return _as_result(c, _product(c, input, views.sliced(c, other, (..., None))))


def vecmat(c: Context, input: Lazy, other: Lazy) -> Any:
    return _as_result(c, _product(c, _as_row(c, input), other))


def dot(c: Context, input: Lazy, tensor: Lazy) -> Any:
    return matvec(c, _as_row(c, input), tensor)


def outer(c: Context, input: Lazy, other: Lazy) -> Any:
    if len(input.shape) != 1 or len(other.shape) != 1 or input.element is BOOL:
        return None
    column, row = c.reusable(input), c.reusable(other)

    def at(indices: Indices) -> Atom:
        return c.apply("multiply", column.at(indices[:1]), row.at(indices[1:]))

    return Lazy((*input.shape, *other.shape), input.element, at, ())


def linear(c: Context, input: Lazy, weight: Lazy, bias: Lazy | None) -> Any:
    if len(weight.shape) != 2:
        return None
    transposed = views.transposed(c, weight, 0, 1)
    found = (vecmat if len(input.shape) == 1 else matmul)(c, input, transposed)
    if found is None or bias is None:
        return found
    products, shift = arrays.lazy(c, found), views.broadcast(c, bias, c.result_shapes[0])
    return Lazy(
        shift.shape, shift.element, lambda at: c.apply("add", products.at(at), shift.at(at)), ()
    )


def cross(c: Context, input: Lazy, other: Lazy, dim: int) -> Lazy:
    [shape] = c.result_shapes
    a, b = (views.broadcast(c, c.reusable(each), shape) for each in (input, other))

    def at(i: Indices) -> Atom:
        steps = [c.apply("remainder", c.apply("add", i[dim], n), 3) for n in (1, 2)]
        second, third = ([*i[:dim], each, *i[dim + 1 :]] for each in steps)
        terms = [
            c.apply("multiply", a.at(x), b.at(y)) for x, y in ((second, third), (third, second))
        ]
        return c.apply("subtract", *terms)

    return Lazy(atoms(shape), input.element, at, ())
