"""Views, as maps of indices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgrad_loops.form.program import ZERO, Atom
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.lowerings.context import Context, atoms, shape_of


def mapped(
    c: Context, source: Lazy, shape: Sequence[int], to: Callable[[Indices], Indices]
) -> Lazy:
    """The array whose element at some indices is the source's at `to(indices)`."""
    return Lazy(atoms(shape), source.element, lambda at: source.at(to(at)), ())


def same(c: Context, input: Lazy) -> Lazy:
    return input


def sliced(c: Context, input: Lazy, key: tuple[Any, ...]) -> Lazy:
    shape, taken = shape_of(input), sum(each is not None and each is not ... for each in key)
    at = key.index(...) if ... in key else len(key)
    full = (*key[:at], *[slice(None)] * (len(shape) - taken), *key[at + 1 :])
    lengths, result = iter(shape), list[int]()
    axes: list[tuple[int, int, int | None]] = []  # a start, a step and an axis of the result
    for each in full:
        if each is None:
            result.append(1)
        elif isinstance(each, slice):
            chosen = range(next(lengths))[each]
            axes.append((chosen.start, chosen.step, len(result)))
            result.append(len(chosen))
        else:
            axes.append((range(next(lengths))[each], 0, None))

    def to(at: Indices) -> list[Atom]:
        return [
            c.apply("add", ZERO if axis is None else c.apply("multiply", at[axis], step), start)
            for start, step, axis in axes
        ]

    return mapped(c, input, result, to)


def permuted(c: Context, input: Lazy, dims: Sequence[int]) -> Lazy:
    shape, order = shape_of(input), [each % len(dims) for each in dims]
    places = [order.index(axis) for axis in range(len(order))]
    return mapped(c, input, [shape[axis] for axis in order], lambda at: [at[n] for n in places])


def transposed(c: Context, input: Lazy, dim0: int, dim1: int) -> Lazy:
    order = list(range(len(input.shape)))
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return permuted(c, input, order)


def expanded(c: Context, input: Lazy, *_: Any) -> Lazy:
    shape, [target] = shape_of(input), c.result_shapes
    source = c.reusable(input) if math.prod(target) > math.prod(shape) else input
    skipped = len(target) - len(shape)

    def to(at: Indices) -> list[Atom]:
        return [ZERO if n == 1 else i for n, i in zip(shape, at[skipped:], strict=True)]

    return mapped(c, source, target, to)


def reshaped(c: Context, input: Lazy, *_: Any) -> Lazy | Array:
    shape, [target] = shape_of(input), c.result_shapes
    if [n for n in shape if n != 1] != [n for n in target if n != 1]:
        array = c.dense_array(input)
        return Array(
            array.buffer, array.offset, atoms(target), c.dense(array.buffer, atoms(target)).strides
        )

    def to(at: Indices) -> list[Atom]:
        moving = iter(i for n, i in zip(target, at, strict=True) if n != 1)
        return [ZERO if n == 1 else next(moving) for n in shape]

    return mapped(c, input, target, to)
