"""The program that runs an element over arrays, in rows that vectorise.

It takes the range of steps to compute, the length of a row, the outer axes from the innermost
(each a length, then each operand's stride in elements), the numbers, the operands and the results.
Results are dense. Along a row an operand is dense if it is `moving`, and else stays the same. A
step along a row may cover several elements, across which an operand varies if it is `wide`.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from opgrad_loops.backends.llvm import elementary
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.elements import Element
from opgrad_loops.form.program import (
    FALSE,
    INT,
    TRUE,
    ZERO,
    Apply,
    Atom,
    Failure,
    Program,
    Region,
    Renaming,
    Scalar,
    Value,
    renamed,
)

_SLOW = frozenset((*elementary.__all__, "where", "sign", "maximum", "minimum", "fmax", "fmin"))
_SLOW_STEP = 8  # additions
_NOT_VECTORISED = ("cbrt",)
_MOST_STEPS_BY_FOUR = 16  # more would run out of registers
_OUT_OF_RANGE = Failure(OverflowError, ("an angle or a quotient is too large",))


class Layout(NamedTuple):
    moving: tuple[bool, ...]
    wide: tuple[bool, ...]
    width: int  # elements in a step
    rank: int  # outer axes


@functools.cache
def cost(element: Element) -> int | None:
    """Roughly in additions, or None if it would not vectorise, so that NumPy's loops are faster."""
    functions = [step.function for step in element.steps]
    if any(each in _NOT_VECTORISED for each in functions):
        return None
    return sum(_SLOW_STEP if each in _SLOW else 1 for each in functions) or 1


def may_fail(element: Element) -> bool:
    """Whether some input makes it run again, for `any_angle`."""
    return any(step.function in elementary.LIMITED for step in element.steps)


def in_rows(element: Element, layout: Layout, *, any_angle: bool) -> Program:
    """Unless for `any_angle`, which is slower, a check fails beyond the ranges of `elementary`."""
    rows, moving = _Rows(element, layout, any_angle), layout.moving
    start, stop, length = bounds = [Value(INT, name) for name in ("start", "stop", "length")]
    axes = [[Value(INT) for _ in range(1 + len(moving))] for _ in range(layout.rank)]
    b = rows.builder
    if axes:
        run = functools.partial(rows.run, stop, length, axes)
        b.loop(b.apply("less", start, stop), [start], lambda _, at: run(at))
    else:
        rows.row(start, start, b.apply("subtract", stop, start), [ZERO] * len(moving))
    inputs = [*bounds, *(each for axis in axes for each in axis), *element.numbers, *rows.operands]
    return Program(inputs, rows.results, b.block)


class _Rows:
    def __init__(self, element: Element, layout: Layout, any_angle: bool) -> None:
        self.builder, self.element = Builder(), element
        self._layout, self._any_angle = layout, any_angle
        self.operands, self.results = _buffers(element.operands), _buffers(element.results)

    def run(self, stop: Atom, length: Atom, axes: list[list[Value]], start: Atom) -> list[Atom]:
        """Rows up to the end of the first outer axis. Dividing costs as much as a short row."""
        apply = self.builder.apply
        rest, first = apply("floor_divide", start, length), apply("remainder", start, length)
        left = apply("subtract", axes[0][0], apply("remainder", rest, axes[0][0]))
        end = apply("add", apply("subtract", start, first), apply("multiply", left, length))
        end = apply("minimum", stop, end)
        origins: list[Atom] = [ZERO] * len(self.operands)
        for size, *strides in axes:
            rest, index = apply("floor_divide", rest, size), apply("remainder", rest, size)
            origins = self._moved(origins, [apply("multiply", index, each) for each in strides])

        def next_row(_: Atom, at: Atom, first: Atom, *origins: Atom) -> list[Atom]:
            count = apply("minimum", apply("subtract", length, first), apply("subtract", end, at))
            self.row(at, first, count, origins)
            at = apply("add", at, count)
            return [at, ZERO, *self._moved(origins, axes[0][1:]), apply("less", at, end)]

        self.builder.loop(TRUE, [start, first, *origins], next_row)
        return [end, apply("less", end, stop)]

    def _moved(self, origins: Sequence[Atom], steps: Sequence[Atom]) -> list[Atom]:
        return [self.builder.apply("add", *pair) for pair in zip(origins, steps, strict=True)]

    def row(self, at: Atom, first: Atom, count: Atom, origins: Sequence[Atom]) -> None:
        """`count` steps from `at` on, which are a row's from `first` on."""
        b, element, (moving, wide, width, _) = self.builder, self.element, self._layout
        places = list(zip(element.operands, self.operands, origins, moving, wide, strict=True))

        def within(step: Atom, lane: int, is_wide: bool) -> Atom:
            return b.apply("add", b.apply("multiply", step, width), lane) if is_wide else step

        def operands(step: Atom, lane: int, that_move: bool) -> Renaming:
            return {
                x: b.load(buffer, b.apply("add", origin, within(step, lane, is_wide)))
                for x, buffer, origin, moves, is_wide in places
                if moves == that_move
            }

        fixed = [operands(ZERO, lane, False) for lane in range(width)]

        def step(index: Atom, is_beyond: Atom) -> list[Atom]:
            own = [operands(b.apply("add", first, index), lane, True) for lane in range(width)]
            for lane, names in enumerate(own):
                names.update(fixed[lane])
                for each in element.steps:
                    function, args = self._call(each)
                    args = renamed(args, names)
                    names[each.results[0]] = b.apply(function, *args)
                    is_beyond = b.apply("logical_or", is_beyond, self._is_beyond(function, *args))
            for buffer, result in zip(self.results, element.results, strict=True):
                for lane, names in enumerate(own):
                    place = within(b.apply("add", at, index), lane, width > 1)
                    b.store(buffer, place, *renamed([result], names))
            return [is_beyond]

        options = {"interleave": self._interleave(), "checks_range": not self._any_angle}
        [is_beyond] = b.loop(count, [FALSE], step, is_parallel=True, **options)
        if not self._any_angle and may_fail(element):
            b.check(b.apply("logical_not", is_beyond), _OUT_OF_RANGE)

    def _call(self, step: Apply) -> tuple[str, list[Atom]]:
        """exp(-(x * x)) beside erfc(x) shares its work."""
        made: dict[Any, Any] = {s.results[0]: (s.function, *s.args) for s in self.element.steps}
        match step.function, made.get(step.args[0]):
            case "exp", ("negative", square):
                match made.get(square):
                    case ("multiply", x, y) if x is y and ("erfc", x) in made.values():
                        return "gaussian", [x]
        return str(step.function), step.args

    def _is_beyond(self, function: str, *args: Atom) -> Atom:
        if function not in elementary.LIMITED:
            return FALSE
        apply = self.builder.apply
        size, divisor = apply("absolute", args[0]), apply("absolute", args[-1])
        if function != "fmod":
            return apply("greater", size, elementary.LARGEST_ANGLE)
        is_huge = apply("greater", size, apply("multiply", divisor, elementary.LARGEST_QUOTIENT))
        return apply("logical_and", is_huge, apply("not_equal", divisor, 0))

    def _interleave(self) -> int:
        """An elementary function is a chain of dependent steps, and leaves the processor idle."""
        if self._layout.width > 1:
            return 1
        steps = self.element.steps
        chains = sum(
            step.function in elementary.__all__ and self._call(step)[0] != "gaussian"
            for step in steps
        )
        return 4 if chains == 1 or (not chains and len(steps) <= _MOST_STEPS_BY_FOUR) else 2


def _buffers(atoms: Sequence[Atom]) -> list[Value]:
    return [Value(Region(Scalar(each.type))) for each in atoms]
