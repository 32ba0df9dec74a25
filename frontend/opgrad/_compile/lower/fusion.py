"""From a graph's values to loop nests.

A value is one of three things. A tiny one is a number for each element. One that is cheap, or read
once, is computed where it is read. Any other is stored, but not at once: the stores of one shape
wait until something reads across them, and then share one loop.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.lower.operators import SCALARS, by_lowering, element_functions, on_elements
from opgrad_loops.form import program
from opgrad_loops.form.functions import is_cheap
from opgrad_loops.form.program import ZERO, Apply, Atom, Block, Constant, Loop, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Array, Lazy
from opgrad_ops import _formulas
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.lowerings.context import TINY, VECTOR, Context, atoms, is_tiny, shape_of

# Costs are roughly in additions for each element.
_COSTLY_STEP, _MOST_REPEATED, _MOST_INLINED = 8, 6, 200
_MOST_WAITING = 24  # stores in one loop, beyond which it runs out of registers


@dataclass(eq=False)
class Held:
    """A value as it is known so far."""

    lazy: Lazy
    cost: float = 1
    waits: frozenset[Held] = frozenset()  # the waiting values that it computes, in step with itself
    array: Array | None = None  # dense memory that holds it
    is_waiting: bool = False


class Fusion:
    """`unit` wraps each group of statements, and is told their work if threads may share it."""

    def __init__(self, region_rule: Callable[[Fusion, Call, list[Held]], Sequence[Held]]) -> None:
        self.c, self._region_rule = Context(_formulas), region_rule
        self.unit: Callable[..., contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
        self._waiting: dict[Shape, list[tuple[Held, Array | None]]] = {}

    # Values

    def of_array(self, array: Array) -> Held:
        return Held(self.c.loaded(array), array=array)

    def of_constant(self, array: Any) -> Held:
        element, shape = SCALARS[array.dtype], atoms(array.shape)
        if array.tobytes() == array.flat[0].tobytes() * array.size:
            number = constant(array.flat[0], element)
            held = Held(Lazy(shape, element, lambda _: number, ()), 0)
            self.c.cheap.add(held.lazy)
            return held
        table = self.c.dense(self.c.table(array), shape)
        if not is_tiny(array.shape):
            return self.of_array(table)
        return self._of_numbers(table, [constant(each, element) for each in array.flat])

    def of_numbers(self, shape: Shape, numbers: Sequence[Atom]) -> Held:
        """A tiny value. It is stored too, for a variable index, or a reader in another piece."""
        c = self.c
        array = arrays.unfilled(c, atoms(shape), program.Scalar(numbers[0].type))
        for position, number in enumerate(numbers):
            c.store(array.buffer, constant(position), number)
        return self._of_numbers(array, numbers)

    def _of_numbers(self, array: Array, numbers: Sequence[Atom]) -> Held:
        c, loads, strides = self.c, self.c.loaded(array), [x.value for x in array.strides]  # type: ignore[union-attr]

        def at(indices: Indices) -> Atom:
            if all(type(each) is Constant for each in indices):
                number = numbers[sum(i.value * n for i, n in zip(indices, strides, strict=True))]  # type: ignore[union-attr]
                if c.blank(number) is number:
                    return number
            return loads.at(indices)

        held = Held(replace(loads, at=at), array=array)
        c.cheap.add(held.lazy)
        c.in_memory[held.lazy] = array
        return held

    def numbers(self, lazy: Lazy) -> list[Atom]:
        with self.c.unrolling():
            return [lazy.at(atoms(at)) for at in itertools.product(*map(range, shape_of(lazy)))]

    def keep(self, held: Held) -> None:
        """Have it stored, by the next `settle`."""
        if held.array is None and not held.is_waiting:
            self._wait(held)

    def in_memory(self, held: Held) -> Array:
        self.keep(held)
        self.settle([held])
        assert held.array is not None
        return held.array

    def whole(self, held: Held) -> Array:
        """In a buffer that holds nothing else."""
        array = self.in_memory(held)
        size = self.c.sizes.get(array.buffer, constant(math.prod(shape_of(array))))
        if array.offset == ZERO and size == constant(math.prod(shape_of(array))):
            return array
        return self.in_memory(Held(held.lazy))

    # Waiting stores

    def _wait(self, held: Held, target: Array | None = None) -> Held:
        held.is_waiting |= target is None
        self._waiting.setdefault(shape_of(held.lazy), []).append((held, target))
        return held

    def store(self, held: Held, target: Array) -> None:
        """It happens by the next `settle`."""
        if not is_tiny(shape_of(target)):
            self._wait(held, target)
            return
        with self.c.unrolling():
            arrays.for_each(self.c, target.shape, lambda at: self._store(held, target, at))

    def _store(self, held: Held, target: Array, at: Indices) -> None:
        self.c.store(target.buffer, arrays.position(self.c, target, at), held.lazy.at(at))

    def settle(self, needed: Sequence[Held] | None = None) -> None:
        """Write the loops that these values wait for, or all."""
        waited = [x for each in needed or () for x in (each, *each.waits) if x.is_waiting]
        shapes = self._waiting if needed is None else [shape_of(each.lazy) for each in waited]
        for shape in list(dict.fromkeys(shapes)):
            self._write_loop(shape, self._waiting.pop(shape))

    def _write_loop(self, shape: Shape, group: list[tuple[Held, Array | None]]) -> None:
        c = self.c
        with self.unit(math.prod(shape) * min(sum(held.cost for held, _ in group), 16) / 2):
            targets = [
                x or arrays.unfilled(c, atoms(shape), held.lazy.element) for held, x in group
            ]

            def element(*at: Atom) -> None:
                for (held, _), target in zip(group, targets, strict=True):
                    self._store(held, target, at)

            def row(outer: Indices) -> None:
                step = functools.partial(element, *outer)
                c.loop(constant(shape[-1]), [], step, is_kept=shape[-1] >= VECTOR)

            arrays.for_each(c, atoms(shape[:-1]), row) if shape else element()
        for (held, given), target in zip(group, targets, strict=True):
            if given is None:
                stored = self.of_array(target)
                held.array, held.is_waiting, held.cost, held.waits = target, False, 1, frozenset()
                held.lazy = stored.lazy

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        """For the inside of a loop or a branch. All that it reads must be settled."""
        outer = self._waiting, self.unit
        self._waiting, self.unit = {}, contextlib.nullcontext
        yield
        self.settle()
        self._waiting, self.unit = outer

    # Calls

    def body(self, body: Body, inputs: Sequence[Held]) -> list[Held]:
        # Whatever this stores of its inputs, it stores for itself: a branch may not be taken.
        given = [x if x.array or x.is_waiting else Held(x.lazy, x.cost, x.waits) for x in inputs]
        found, uses = dict(zip(body.inputs, given, strict=True)), count_uses(body)

        def held(value: Value) -> Held:
            return found.get(value) or found.setdefault(value, self.of_constant(value.constant))

        for call in body.calls:
            results = self.call(call, [*map(held, call.operands)], uses)
            for value, result in zip(call.results, results, strict=True):
                found.setdefault(value, result)
        return [*map(held, body.outputs)]

    def call(self, call: Call, operands: list[Held], uses: Any) -> Sequence[Held]:
        if hasattr(call.op, "bodies"):
            return self._region_rule(self, call, operands)
        if (functions := element_functions(call)) is not None:
            cost = sum(1 if is_cheap(each) else _COSTLY_STEP for each in functions)
            return [self._pointwise(call, operands, cost, uses[call.results[0]])]
        self.settle(operands)
        c, are_tiny = self.c, all(is_tiny(each.shape) for each in call.results)
        with self.unit(), c.unrolling(TINY if are_tiny else 1):
            found = by_lowering(c, call, [each.lazy for each in operands])
            assert found is not None
            pairs = zip(found, call.results, strict=True)
            results = [self._result(each, value) for each, value in pairs]
        pairs = zip(results, call.results, strict=True)
        return [x if x.array else self._placed(x, uses[value]) for x, value in pairs]

    def _result(self, found: Any, value: Value) -> Held:
        c, element = self.c, SCALARS[value.dtype]
        is_kept = isinstance(found, Array) and found.element is element and not is_tiny(value.shape)
        if is_kept and found.strides == c.dense(found.buffer, found.shape).strides:
            return self.of_array(found)
        source = arrays.lazy(c, found)
        assert shape_of(source) == value.shape
        if source in c.in_memory and source.element is element and not is_tiny(value.shape):
            return self.of_array(c.in_memory[source])
        lazy = Lazy(source.shape, element, lambda at: c.cast(source.at(at), element), ())
        if is_tiny(value.shape):
            return self.of_numbers(value.shape, self.numbers(lazy))
        with c.inside(Block()) as sample:
            lazy.at([ZERO if n == 1 else program.Value(program.INT) for n in value.shape])
        return Held(lazy, _cost(sample))

    def _pointwise(self, call: Call, operands: list[Held], cost: float, uses: int) -> Held:
        c, [result] = self.c, call.results
        for each, value in zip(operands, call.operands, strict=True):
            if value.shape != result.shape and not is_tiny(value.shape):
                is_repeated = value.size < result.size and each.cost > _MOST_REPEATED
                self.in_memory(each) if is_repeated else self.settle([each])

        def at(indices: Indices) -> Atom:
            elements = [x.lazy.at(_spread(indices, value.shape)) for x, value in pairs]
            return on_elements(c, call, elements)

        pairs = list(zip(operands, call.operands, strict=True))
        lazy = Lazy(atoms(result.shape), SCALARS[result.dtype], at, ())
        if is_tiny(result.shape):
            with self.unit():
                return self.of_numbers(result.shape, self.numbers(lazy))
        waits = [x for each in operands for x in (each, *each.waits) if x.is_waiting]
        cost += sum(0 if each.is_waiting else each.cost for each in dict.fromkeys(operands))
        return self._placed(Held(lazy, cost, frozenset(waits)), uses)

    def _placed(self, held: Held, uses: int) -> Held:
        c, computes = self.c, held.lazy

        def at(indices: Indices) -> Atom:
            if held.array is not None:  # for those who took this function before it was stored
                return held.lazy.at(indices)
            return c.remembered((held, *indices), lambda: computes.at(indices))

        held.lazy = replace(computes, at=at)
        if held.cost <= 1 and not held.waits:
            c.cheap.add(held.lazy)
        if held.cost > (_MOST_REPEATED if uses > 1 else _MOST_INLINED):
            self._wait(held)
            if len(self._waiting[shape_of(held.lazy)]) >= _MOST_WAITING:
                self.settle([held])
        return held


def count_uses(body: Body) -> collections.Counter[Value]:
    """How often each value is read. A view is read as often as its base is through it."""
    uses = collections.Counter(body.outputs)
    for call in reversed(body.calls):
        for value in dict.fromkeys(call.operands):
            uses[value] += uses[call.results[0]] if call.op.is_view else 1
    return uses


def _spread(indices: Indices, shape: Shape) -> list[Atom]:
    own = indices[len(indices) - len(shape) :]
    return [ZERO if length == 1 else index for length, index in zip(shape, own, strict=True)]


def _cost(block: Block) -> float:
    """Arithmetic on indices is left out, as most of it leaves the loops."""
    total = 0.0
    for each in block.statements:
        inside = sum(map(_cost, each.blocks))
        if isinstance(each, Loop):
            total += inside * getattr(each.args[0], "value", _MOST_INLINED)
        elif not isinstance(each, Apply):
            total += inside + 1
        elif each.args[-1].type is not program.INT:
            total += 1 if is_cheap(each.function) else _COSTLY_STEP
    return total
