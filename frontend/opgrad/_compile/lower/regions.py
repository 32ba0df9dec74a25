"""Regions as loops and branches of machine code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.lower.fusion import Fusion, Held
from opgrad._compile.lower.operators import SCALARS
from opgrad._compile.regions.calls import Function
from opgrad._compile.regions.cond import Cond
from opgrad._compile.regions.region import pieces
from opgrad._compile.regions.scan import Scan
from opgrad._compile.regions.while_loop import While, WhileGradient
from opgrad_loops.form import program
from opgrad_loops.form.program import FALSE, ONE, TAPE, ZERO, Allocate, Atom, Region, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.lowerings.context import atoms, is_tiny, shape_of


def lower_region(f: Fusion, call: Call, operands: list[Held]) -> Sequence[Held]:
    region = call.op
    if isinstance(region, Function):
        return f.body(region.body, operands)
    is_repeated = not isinstance(region, Cond)
    for each in operands:  # what a loop reads in each step is not computed in each step
        f.in_memory(each) if is_repeated and each.cost > 2 else f.settle([each])
    with f.unit():
        # The results get memory of their own, which no loop has handed around.
        results = [_unfilled(f, each) for each in call.results]
        with f.nested():
            _RULES[type(region)](f, region, operands, results)
    return [*map(f.of_array, results)]


def _unfilled(f: Fusion, like: Any) -> Array:
    return arrays.unfilled(f.c, atoms(like.shape), SCALARS[like.dtype])


def _row(f: Fusion, array: Array, index: Atom) -> Array:
    offset = f.c.apply("add", array.offset, f.c.apply("multiply", index, array.strides[0]))
    return Array(array.buffer, offset, array.shape[1:], array.strides[1:])


def _store_all(f: Fusion, values: Sequence[Held], targets: Sequence[Array]) -> None:
    for held, target in zip(values, targets, strict=True):
        f.store(held, target)
    f.settle()


class _Carries:
    """As a loop hands them on: the numbers of a tiny one, and else two buffers that take turns."""

    def __init__(self, f: Fusion, likes: Sequence[Value], starts: Sequence[Held]) -> None:
        self._f, self._likes, self.starts = f, likes, list[Atom]()
        for like, start in zip(likes, starts, strict=True):
            if is_tiny(like.shape):
                self.starts += f.numbers(start.lazy)
                continue
            region = Region(SCALARS[like.dtype])
            pair = [f.c.allocate(region, atoms(like.shape)) for _ in range(2)]
            f.store(start, f.c.dense(pair[0], atoms(like.shape)))
            self.starts += pair
        f.settle()

    def _parts(self, carried: Sequence[Atom]) -> Any:
        counts = [like.size if is_tiny(like.shape) else 2 for like in self._likes]
        return zip(self._likes, pieces(carried, *counts), strict=False)

    def values(self, carried: Sequence[Atom]) -> list[Held]:
        f = self._f
        return [
            f.of_numbers(x.shape, part)
            if is_tiny(x.shape)
            else f.of_array(f.c.dense(part[0], atoms(x.shape)))
            for x, part in self._parts(carried)
        ]

    def following(self, carried: Sequence[Atom], values: Sequence[Held]) -> list[Atom]:
        f, found = self._f, []
        for (like, part), held in zip(self._parts(carried), values, strict=True):
            if is_tiny(like.shape):
                found += f.numbers(held.lazy)
            else:
                f.store(held, f.c.dense(part[1], atoms(like.shape)))
                found += part[::-1]
        f.settle()
        return found


def _scan(f: Fusion, scan: Scan, operands: list[Held], results: list[Array]) -> None:
    starts, xs, constants = pieces(operands, scan.carries, scan.rows)
    ends, ys = pieces(results, scan.carries)
    carries = _Carries(f, scan.body.inputs[: scan.carries], starts)

    def step(count: Atom, *carried: Atom) -> list[Atom]:
        index = f.c.apply("subtract", scan.length - 1, count) if scan.reverse else count
        rows = [_row_of(f, each, index) for each in xs]
        found = f.body(scan.body, carries.values(carried) + rows + constants)
        for held, stacked in zip(found[scan.carries :], ys, strict=True):
            f.store(held, _row(f, stacked, index))
        return carries.following(carried, found[: scan.carries])

    last = f.c.loop(constant(scan.length), carries.starts, step, frees_tape=True)
    _store_all(f, carries.values(last), ends)


def _row_of(f: Fusion, whole: Held, index: Atom) -> Held:
    source = whole.lazy
    lazy = Lazy(source.shape[1:], source.element, lambda at: source.at([index, *at]), ())
    if is_tiny(shape_of(lazy)):
        return f.of_numbers(shape_of(lazy), f.numbers(lazy))
    if whole.array is not None:
        return f.of_array(_row(f, whole.array, index))
    f.c.cheap.add(lazy)
    return Held(lazy, whole.cost)


def _cond(f: Fusion, cond: Cond, operands: list[Held], results: list[Array]) -> None:
    def side(body: Body) -> None:
        _store_all(f, f.body(body, operands[1:]), results)

    f.c.branch(operands[0].lazy.at([]), *(functools.partial(side, each) for each in cond.bodies))


def _repeat(
    f: Fusion, loop: While, operands: list[Held], extra: Sequence[Atom], note: Callable[..., Any]
) -> tuple[list[Held], list[Atom]]:
    """Run the loop. Before each step, `note(carries, *extra)` gives the next `extra` values."""
    starts, constants = pieces(operands, loop.carries)
    carries = _Carries(f, loop.step.inputs[: loop.carries], starts)

    def holds(carried: Sequence[Atom]) -> Atom:
        [test] = f.body(loop.test, carries.values(carried) + constants)
        f.settle()
        return test.lazy.at([])

    def step(_: Atom, *given: Atom) -> list[Atom]:
        carried, others = pieces(given, len(carries.starts))
        values = carries.values(carried)
        noted = note(values, *others)
        following = carries.following(carried, f.body(loop.step, values + constants))
        if all(is_tiny(each.shape) for each in loop.step.outputs):  # Ctrl-C could not end it
            changes = map(functools.partial(f.c.apply, "not_equal"), carried, following)
            f.c.require(f.c.total("logical_or", FALSE, [*changes]), RuntimeError, "it never ends")
        return [*following, *noted, holds(following)]

    found = f.c.loop(holds(carries.starts), [*carries.starts, *extra], step, frees_tape=not extra)
    last, others = pieces(found, len(carries.starts))
    return carries.values(last), others


def _while(f: Fusion, loop: While, operands: list[Held], results: list[Array]) -> None:
    _store_all(f, _repeat(f, loop, operands, [], lambda _: [])[0], results)


def _while_gradient(
    f: Fusion, gradient: WhileGradient, operands: list[Held], results: list[Array]
) -> None:
    """Each step leaves a frame on the tape, which points to its carries and to the frame before."""
    c, loop = f.c, gradient.loop
    likes, link = loop.step.inputs[: loop.carries], constant(loop.carries)
    regions = [Region(SCALARS[each.dtype]) for each in likes]

    def on_tape(region: Region, lengths: Sequence[Atom]) -> Atom:
        return c.emit(Allocate([*lengths], [program.Value(region)], on_tape=True))[0]

    def note(values: Sequence[Held], count: Atom, previous: Atom) -> list[Atom]:
        frame = on_tape(TAPE, [constant(loop.carries + 1)])
        for number, (held, region) in enumerate(zip(values, regions, strict=True)):
            f.store(held, c.dense(copy := on_tape(region, held.lazy.shape), held.lazy.shape))
            c.store(frame, constant(number), copy)
        c.store(frame, link, previous)
        return [c.apply("add", count, ONE), frame]

    args, ends = pieces(operands, len(loop.args))
    _, (count, top) = _repeat(f, loop, args, [ZERO, constant(0, TAPE)], note)
    states = gradient.undo.inputs[len(args) :]
    zeros = [f.of_constant(np.zeros(each.shape, each.dtype)) for each in states[len(ends) :]]
    carries = _Carries(f, states, ends + zeros)

    def undo(_: Atom, frame: Atom, *carried: Atom) -> list[Atom]:
        copies = [c.load(frame, constant(n), region) for n, region in enumerate(regions)]
        values = [
            f.of_array(c.dense(x, atoms(like.shape))) for x, like in zip(copies, likes, strict=True)
        ]
        found = f.body(gradient.undo, values + args[loop.carries :] + carries.values(carried))
        return [c.load(frame, link, TAPE), *carries.following(carried, found)]

    last = carries.values(c.loop(count, [top, *carries.starts], undo, frees_tape=True)[1:])
    order = gradient.carried + gradient.summed
    _store_all(f, [last[order.index(n)] for n in gradient.wanted], results)


_RULES: dict[type, Callable[..., None]] = {
    Scan: _scan,
    Cond: _cond,
    While: _while,
    WhileGradient: _while_gradient,
}
