"""Views, as maps of indices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from opgrad_loops.form.program import ZERO, Atom
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Lazy
from opgrad_runtime.lowerings.context import Context, atoms, shape_of


def mapped(
    c: Context, source: Lazy, shape: Sequence[int], to: Callable[[Indices], Indices]
) -> Lazy:
    """The array whose element at some indices is the source's at `to(indices)`."""
    found = Lazy(atoms(shape), source.element, lambda at: source.at(to(at)), ())
    if source in c.cheap:
        c.cheap.add(found)
    return found


def same(c: Context, input: Lazy, *_: Any) -> Lazy:
    return input


def basic_index(
    shape: Sequence[int], key: tuple[Any, ...]
) -> tuple[list[tuple[range, int | None]], tuple[int, ...]]:
    """For each axis, the indices that are taken and their axis in the result; and its shape."""
    taken = sum(each is not None and each is not ... for each in key)
    at = key.index(...) if ... in key else len(key)
    lengths, result = iter(shape), list[int]()
    axes: list[tuple[range, int | None]] = []
    for each in (*key[:at], *[slice(None)] * (len(shape) - taken), *key[at + 1 :]):
        if each is None:
            result.append(1)
        elif isinstance(each, slice):
            axes.append((range(next(lengths))[each], len(result)))
            result.append(len(axes[-1][0]))
        else:
            axes.append((range(start := range(next(lengths))[each], start + 1), None))
    return axes, tuple(result)


def sliced(c: Context, input: Lazy, key: tuple[Any, ...]) -> Lazy:
    axes, shape = basic_index(shape_of(input), key)

    def to(at: Indices) -> list[Atom]:
        steps = [ZERO if n is None else c.apply("multiply", at[n], taken.step) for taken, n in axes]
        return [c.apply("add", x, taken.start) for x, (taken, _) in zip(steps, axes, strict=True)]

    return mapped(c, input, shape, to)


def flipped(c: Context, input: Lazy, dims: Sequence[int]) -> Lazy:
    steps = [-1 if axis in dims else 1 for axis in range(len(input.shape))]
    return sliced(c, input, tuple(slice(None, None, step) for step in steps))


def diagonal(c: Context, input: Lazy, offset: int, dim1: int, dim2: int) -> Lazy:
    rank = len(input.shape)
    starts = {dim1 % rank: max(-offset, 0), dim2 % rank: max(offset, 0)}

    def to(at: Indices) -> list[Atom]:
        others = iter(at)
        return [
            c.apply("add", at[-1], starts[n]) if n in starts else next(others) for n in range(rank)
        ]

    return mapped(c, input, c.result_shapes[0], to)


def permuted(c: Context, input: Lazy, dims: Sequence[int]) -> Lazy:
    shape, order = shape_of(input), [each % len(dims) for each in dims]
    places = [order.index(axis) for axis in range(len(order))]
    return mapped(c, input, [shape[axis] for axis in order], lambda at: [at[n] for n in places])


def transposed(c: Context, input: Lazy, dim0: int, dim1: int) -> Lazy:
    order = list(range(len(input.shape)))
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return permuted(c, input, order)


def broadcast(c: Context, input: Lazy, target: Sequence[int]) -> Lazy:
    shape = shape_of(input)
    source = c.reusable(input) if math.prod(target) > math.prod(shape) else input
    skipped = len(target) - len(shape)

    def to(at: Indices) -> list[Atom]:
        return [ZERO if n == 1 else i for n, i in zip(shape, at[skipped:], strict=True)]

    return input if shape == tuple(target) else mapped(c, source, target, to)


def expanded(c: Context, input: Lazy, *_: Any) -> Lazy:
    return broadcast(c, input, c.result_shapes[0])


def with_shape(c: Context, input: Lazy, target: Sequence[int]) -> Lazy:
    shape = shape_of(input)
    if [n for n in shape if n != 1] != [n for n in target if n != 1]:
        array = c.dense_array(input)
        return c.loaded(replace(c.dense(array.buffer, atoms(target)), offset=array.offset))

    def to(at: Indices) -> list[Atom]:
        moving = iter(i for n, i in zip(target, at, strict=True) if n != 1)
        return [ZERO if n == 1 else next(moving) for n in shape]

    found = mapped(c, input, target, to)
    if held := c.in_memory.get(input):
        c.in_memory[found] = replace(c.dense(held.buffer, atoms(target)), offset=held.offset)
    return found


def reshaped(c: Context, input: Lazy, *_: Any) -> Lazy:
    return with_shape(c, input, c.result_shapes[0])
