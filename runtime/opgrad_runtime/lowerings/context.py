"""What lowerings write with."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
    FLOAT,
    INT,
    ONE,
    Atom,
    Constant,
    Line,
    Region,
    Scalar,
    Value,
    constant,
)
from opgrad_loops.parse import arrays, context
from opgrad_loops.parse.values import Array, Lazy

TINY = 16  # elements, up to which an array is a number for each, and its loops are written out
VECTOR = 8  # but a row of so many is quicker as a loop, which LLVM vectorises


def is_tiny(shape: Sequence[int]) -> bool:
    return math.prod(shape) <= TINY and (not shape or shape[-1] < VECTOR)


def shape_of(value: Lazy | Array) -> tuple[int, ...]:
    return tuple(each.value for each in value.shape)  # type: ignore[union-attr]


def atoms(numbers: Sequence[int]) -> tuple[Atom, ...]:
    return tuple(constant(int(each)) for each in numbers)


class Context(context.Context):
    def __init__(self, formulas: Any) -> None:
        super().__init__(formulas, Line("compile", 0))
        self.in_memory: dict[Lazy, Array] = {}  # dense arrays that hold these as they are
        self.cheap: set[Lazy] = set()  # those that cost about a load
        # Of the call that is being lowered, and gone when an element is asked for later.
        # Its first result's elements are as lowerings have them.
        self.operator: Any = None
        self.result_shapes: Sequence[tuple[int, ...]] = ()
        self.result_element = FLOAT
        self.sizes: dict[Atom, Atom] = {}  # of the buffers that it allocates
        self._unrolled = 1

    def allocate(self, region: Region, lengths: Sequence[Atom]) -> Atom:
        buffer = super().allocate(region, lengths)
        self.sizes[buffer] = self.total("multiply", ONE, lengths)
        return buffer

    @contextlib.contextmanager
    def unrolling(self, most: int = TINY) -> Iterator[None]:
        outer, self._unrolled = self._unrolled, most
        try:
            yield
        finally:
            self._unrolled = outer

    def loop(
        self, limit: Atom, starts: Sequence[Atom], step: Callable[..., Any], **options: Any
    ) -> list[Atom]:
        if not (
            isinstance(limit, Constant) and limit.type is INT and limit.value <= self._unrolled
        ):
            with self.unrolling(1):
                return super().loop(limit, starts, step, **options)
        for index in range(limit.value)[:: -1 if options.get("descending") else 1]:
            starts = step(constant(index), *starts) or ()
        return list(starts)

    def unrolling_for(self, value: Lazy | Array) -> contextlib.AbstractContextManager[None]:
        return self.unrolling(TINY if is_tiny(shape_of(value)) else 1)

    def table(self, array: Any) -> Atom:
        buffer = Value(Region(Scalar(array.dtype.name)), "table")
        # A small one is copied, since the address of a writable array is quicker to take.
        self.constants[buffer] = np.array(array, order="C", copy=array.size <= 4096 or None)
        return buffer

    def loaded(self, array: Array) -> Lazy:
        """The elements of a dense array that is no longer written to."""
        loads = arrays.lazy(self, array)
        found = replace(loads, at=lambda at: self.remembered((array, *at), lambda: loads.at(at)))
        self.cheap.add(found)
        self.in_memory[found] = array
        return found

    def fill(self, target: Array, source: Lazy) -> None:
        def store(at: Sequence[Atom]) -> None:
            self.store(target.buffer, arrays.position(self, target, at), source.at(at))

        with self.unrolling_for(target):
            arrays.for_each(self, target.shape, store)

    def copied(self, value: Lazy) -> Array:
        made = arrays.unfilled(self, value.shape, value.element)
        self.fill(made, value)
        return made

    def dense_array(self, value: Lazy) -> Array:
        """The elements in memory, row by row. They must not be written to."""
        return self.in_memory.get(value) or self.copied(value)

    def reusable(self, value: Lazy) -> Lazy:
        """The same elements, at the cost of a load each."""
        return value if value in self.cheap else self.loaded(self.copied(value))
