"""One kernel for one signature, with its derivatives. Each is made when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from opgrad_loops.differentiate.forward import forward
from opgrad_loops.differentiate.reverse import reverse
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import Check, Load, Program, Region, blocks_in, copied, walk
from opgrad_loops.parse.kernel import Parsed
from opgrad_loops.passes.pipeline import tidied
from opgrad_loops.passes.prune import prune
from opgrad_loops.runner import Runner, interpreted


class Step(NamedTuple):
    """A differentiation, by the operands at these positions.

    The operands are the kernel's arrays, and then the tangents and cotangents of earlier steps.
    """

    mode: Literal["forward", "reverse", "reverse with value"]
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Variant:
    """Some of the kernel's results after these steps, of which only the last may be in reverse."""

    results: tuple[int, ...]
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Variant:
        return replace(self, steps=(*self.steps, step))

    @property
    def before(self) -> Variant:
        return replace(self, steps=self.steps[:-1])


class Kernel:
    """`backend` is `runner.native` or `runner.interpreted`."""

    def __init__(
        self, parsed: Parsed, formulas: Formulas, backend: Callable[[Program], Runner]
    ) -> None:
        self.parsed, self._formulas, self._backend = parsed, formulas, backend
        given = parsed.program.inputs[: parsed.arguments]
        self.slots = [n for n, each in enumerate(given) if isinstance(each.type, Region)]
        self._programs: dict[Variant, Program] = {}
        self._runners: dict[Variant | None, Runner] = {}
        unchecked = copied(parsed.shapes)
        for block in blocks_in(unchecked.body):
            block.statements = [each for each in block.statements if not isinstance(each, Check)]
        statements = walk(prune(unchecked).body.statements)
        # Whether the results' shapes depend on elements, and not just on lengths and numbers.
        self.is_dynamic = any(isinstance(each, Load) or each.blocks for each in statements)
        if not self.is_dynamic:
            self._runners[None] = interpreted(unchecked)

    def program(self, variant: Variant) -> Program:
        if variant not in self._programs:
            self._programs[variant] = tidied(self._derive(variant))
        return self._programs[variant]

    def _derive(self, variant: Variant) -> Program:
        whole = self.parsed.program
        if not variant.steps:
            return replace(whole, outputs=[whole.outputs[n] for n in variant.results])
        before, (mode, positions) = self.program(variant.before), variant.steps[-1]
        slots = [*self.slots, *range(len(whole.inputs), len(before.inputs))]
        inputs = [slots[position] for position in positions]
        if mode == "forward":
            return forward(before, inputs, self._formulas)
        return reverse(before, inputs, self._formulas, with_value=mode != "reverse")

    def runner(self, variant: Variant | None) -> Runner:
        """None is the program that gives the results' shapes."""
        if variant not in self._runners:
            program = self.parsed.shapes if variant is None else self.program(variant)
            self._runners[variant] = self._backend(program)
        return self._runners[variant]
