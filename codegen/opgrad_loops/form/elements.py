"""Programs for one element: calls of scalar functions, with no memory and no control flow.

The back ends put their own loops around one. A larger program takes a pointwise formula in through
`ElementBuilder.apply` instead.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from opgrad_loops.form.builder import Builder, Operand
from opgrad_loops.form.program import (
    SINGLE,
    Apply,
    Atom,
    Constant,
    Scalar,
    Value,
    constant,
)


@dataclass(frozen=True)
class Element:
    """Two are equal if they compute the same, so one compiled loop serves both."""

    listing: str
    real: Scalar = field(compare=False)
    operands: list[Value] = field(compare=False)  # they differ from element to element
    numbers: list[Value] = field(compare=False)  # these do not
    steps: list[Apply] = field(compare=False)
    results: list[Atom] = field(compare=False)

    def names(self) -> dict[Atom, str]:
        groups = {"x": self.operands, "c": self.numbers, "v": [s.results[0] for s in self.steps]}
        return {v: f"{k}{n}" for k, values in groups.items() for n, v in enumerate(values)}


def element_of(
    real: Scalar,
    operands: Sequence[Value],
    numbers: Sequence[Value],
    steps: Sequence[Apply],
    results: Sequence[Atom],
) -> Element:
    """With only what the results need."""
    needed, kept = set(results), []
    for step in reversed(steps):
        if step.results[0] in needed:
            needed.update(step.args)
            kept.append(step)
    operands, numbers = ([v for v in values if v in needed] for values in (operands, numbers))
    parts = real, operands, numbers, kept[::-1], list(results)
    return Element(_listing(Element("", *parts)), *parts)


def _listing(element: Element) -> str:
    names = element.names()

    def spelt(atoms: Sequence[Atom]) -> str:
        return ", ".join(a.spelling if isinstance(a, Constant) else names[a] for a in atoms)

    inputs = [*element.operands, *element.numbers]
    typed = [f"{names[each]}: {Scalar(each.type).value}" for each in inputs]
    lines = [f"{spelt(s.results)} = {s.function}({spelt(s.args)})" for s in element.steps]
    head = f"def in_{element.real.value}({', '.join(typed)}):"
    return "\n    ".join([head, *lines, f"return {spelt(element.results)}"])


class ElementBuilder:
    """Its `apply` is `Builder.apply` for formulas in which every float is of the type `real`.

    A Python float is a literal. "to_float" marks a number that may differ from call to call: it
    becomes an input, listed in `numbers`, or with `bakes_numbers` a constant too.
    """

    def __init__(
        self, real: Scalar, builder: Builder | None = None, *, bakes_numbers: bool = False
    ) -> None:
        self.real, self.builder, self._bakes = real, builder or Builder(), bakes_numbers
        self.numbers: dict[Value, float] = {}
        self._inputs: dict[str, Value] = {}  # by spelling, which tells 0.0 from -0.0

    def apply(self, function: str, *operands: Operand) -> Atom:
        if function == "to_float" and not isinstance(operands[0], Value | Constant):
            return self._number(float(operands[0]))
        args = [*map(self.atom, operands)]
        if function == "power" and (found := self._simple_power(args[0], self._known(args[1]))):
            return found
        return self.builder.apply(function, *args)

    def atom(self, operand: Operand) -> Atom:
        """A formula that gives a literal returns it as it is, for this to convert."""
        if isinstance(operand, Value | Constant):
            return operand
        if isinstance(operand, bool):
            return constant(operand)
        return constant(_rounded(float(operand)) if self.real is SINGLE else operand, self.real)

    def element(self, operands: Sequence[Value], results: Sequence[Operand]) -> Element:
        steps = [each for each in self.builder.block.statements if isinstance(each, Apply)]
        return element_of(self.real, operands, [*self.numbers], steps, [*map(self.atom, results)])

    def _number(self, number: float) -> Atom:
        if self._bakes:
            return self.atom(number)
        value = self._inputs.setdefault(repr(number), Value(self.real))
        self.numbers[value] = number
        return value

    def _known(self, atom: Atom) -> float | None:
        return atom.value if isinstance(atom, Constant) else self.numbers.get(atom)

    def _simple_power(self, base: Atom, exponent: float | None) -> Atom | None:
        apply, power = self.apply, functools.partial(self._simple_power, base)
        match exponent:
            case -0.5:  # unlike a root, it drops the signs of -0.0 and -inf
                base = apply("where", apply("equal", base, -math.inf), math.inf, base)
                return apply("divide", 1, apply("absolute", apply("sqrt", base)))
            case 0.5:
                return apply("sqrt", base)
            case 0 | 1:
                return base if exponent else self.atom(1)
            case 2 | 3 | 4 if lower := power(exponent - 1):
                return apply("multiply", lower, base)
            case -1 | -2 if inverse := power(-exponent):
                return apply("divide", 1, inverse)
        return None


@np.errstate(over="ignore")
def _rounded(number: float) -> float:
    return float(np.float32(number))
