"""A loop of a known length."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.graph.staging import Unstageable, staged
from opgrad._compile.regions.calls import batched_body
from opgrad._compile.regions.region import (
    Region,
    RunBody,
    outputs_reached,
    pieces,
    seeded_carries,
    with_carries,
)
from opgrad_loops.form.functions import is_cheap
from opgrad_runtime.arrays import elements
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, zeros_like


class Scan(Region):
    """The body takes the carries, a row of each of `rows` arguments, and the constants.

    It gives the next carries and then rows of the other results. With `recomputes`, the backward
    pass is given only each step's carries.
    """

    name = "Scan"

    def __init__(
        self, body: Body, carries: int, rows: int, length: int, reverse: bool, recomputes: bool
    ) -> None:
        def stacked(values: Sequence[Value]) -> list[Spec]:
            return [Spec((length, *each.shape), each.dtype) for each in values]

        starts, xs, constants = pieces(body.inputs, carries, rows)
        args, results = (
            [*starts, *stacked(xs), *constants],
            starts + stacked(body.outputs[carries:]),
        )
        super().__init__([body], args, results)
        self.body, self.carries, self.rows = body, carries, rows
        self.length, self.reverse, self.recomputes = length, reverse, recomputes
        self._saved: list[int] = []  # the results that the backward pass reads

    @property
    def options(self) -> tuple[Any, ...]:
        return self.carries, self.rows, self.length, self.reverse, self.recomputes, *self._saved

    def _like(self, body: Body, carries: int, rows: int, *, backwards: bool = False) -> Scan:
        return Scan(body, carries, rows, self.length, self.reverse != backwards, self.recomputes)

    def hoisted(self, args: Sequence[Tensor]) -> list[Tensor]:
        """Run, with what is the same in every step computed once before the loop."""
        body, moving = self.body, self.carries + self.rows
        varying = body.reached_from(body.inputs[:moving])
        read = [x for call in body.calls if call.results[0] in varying for x in call.operands]
        # A view costs nothing inside, and would have to be copied in.
        fixed = [_viewed(x) for x in (*read, *body.outputs) if x not in varying]
        fixed = [each for each in dict.fromkeys(fixed) if each.constant is None]
        once = [each for each in body.checks if each not in varying]
        before = Body(body.inputs[moving:], fixed, once)(args[moving:])
        # Rows that nothing reads, such as saved carries, then need not be made.
        used = {*read, *body.outputs}
        kept = [n for n in range(moving) if n < self.carries or body.inputs[n] in used]
        checks = [each for each in body.checks if each in varying]
        inside = Body([*(body.inputs[n] for n in kept), *fixed], body.outputs, checks)
        scan = self._like(inside, self.carries, len(kept) - self.carries)
        return scan.run([*(args[n] for n in kept), *before])

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        carries, xs, constants = pieces(args, self.carries, self.rows)
        order, rows = slice(None, None, -1 if self.reverse else 1), []
        for step in range(self.length)[order]:
            taken = [roles.slice(each, (step, ...)) for each in xs]
            carries, row = pieces(run(self.body, [*carries, *taken, *constants]), self.carries)
            rows.append(row)
        return carries + [roles.stack(column) for column in zip(*rows[order], strict=True)]

    def reached(self, positions: Iterable[int]) -> list[int]:
        return outputs_reached(self.body, with_carries(self.body, self.carries, positions))

    # Reverse mode

    def saving(self, wanted: tuple[int, ...]) -> Scan:
        """It also gives each step's carries, and those of its costly values that backward reads."""
        body = self.body
        if not self.recomputes:
            with contextlib.suppress(Unstageable, Exception):  # backward raises it, if it runs
                body = self._with_costly_values(with_carries(body, self.carries, wanted))
        starts = [x for x in body.inputs[: self.carries] if x not in body.outputs[self.carries :]]
        made = self._like(
            Body(body.inputs, body.outputs + starts, body.checks), self.carries, self.rows
        )
        outputs, count = made.body.outputs, len(self.results)
        is_start = [each in body.inputs[: self.carries] for each in outputs]
        made._saved = [n for n in range(self.carries, len(outputs)) if n >= count or is_start[n]]
        made._saved = sorted({*made._saved, *self._saved})
        made.kept = [*self.kept[: len(self.args)], *(len(self.args) + n for n in made._saved)]
        made.constant = set(range(len(outputs))) - set(made.reached(wanted))
        made._made[wanted] = made
        return made

    def _with_costly_values(self, varied: Sequence[int]) -> Body:
        body, count = self.body, len(self.body.inputs)
        seeded = outputs_reached(body, varied)

        def both(*args: Tensor) -> list[Tensor]:
            seeds = dict(zip(seeded, args[count:], strict=True))
            results, grads = modes.pull_back(body, args[:count], varied, seeds)
            return [*results, *(each for each in grads if each is not None)]

        whole = staged(both, [*body.inputs, *(body.outputs[n] for n in seeded)])
        inputs, seeds = pieces(whole.inputs, count)
        outputs, grads = pieces(whole.outputs, len(body.outputs))
        forward = Body(inputs, outputs)
        varying = forward.reached_from(inputs[: self.carries + self.rows])
        costly = [x for call in forward.calls if _is_costly(call) for x in call.results]
        backward = Body([*inputs, *seeds, *(x for x in costly if x in varying)], grads)
        read = {*grads, *(x for call in backward.calls for x in call.operands)}
        saved = [x for x in costly if x in varying and x in read]
        return Body(inputs, outputs + saved, whole.checks)

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        """A scan the other way, which carries the carries' cotangents and the constants' sums."""
        body, moving, count = self.body, self.carries + self.rows, len(self.args)
        varied = with_carries(body, self.carries, wanted)
        carried = seeded_carries(body, [n for n in varied if n < self.carries], seeds)
        rows = [n for n in wanted if self.carries <= n < moving]
        summed = [n for n in wanted if n >= moving]
        seeded = carried + [n for n in seeds if n >= self.carries]
        saved = [body.outputs[n] for n in self._saved]

        def step(*args: Tensor) -> list[Tensor]:
            back, sums, seen, xs, known, constants = pieces(
                args, len(carried), len(summed), len(seeded) - len(carried), self.rows, len(saved)
            )
            starts = [known[saved.index(each)] for each in body.inputs[: self.carries]]
            given = dict(zip(seeded, back + seen, strict=True))
            inputs = [*starts, *xs, *constants]
            results, found = modes.pull_back(body, inputs, carried + summed + rows, given)
            back, terms, across = pieces(found, len(carried), len(summed))
            sums = [x if y is None else roles.add(x, y) for x, y in zip(sums, terms, strict=True)]
            pairs = zip(carried + rows, back + across, strict=True)
            grads = [zeros_like(inputs[n]) if each is None else each for n, each in pairs]
            back, across = pieces(grads, len(carried))
            return [*back, *sums, *across, *(results[n] for n in self._saved)]

        specs = [body.inputs[n] for n in carried + summed]
        specs += [body.outputs[n] for n in seeded[len(carried) :]]
        specs += [*body.inputs[self.carries : moving], *saved, *body.inputs[moving:]]
        starts = [seeds[n] if n in seeds else zeros_like(values[n]) for n in carried]
        starts += [zeros_like(values[n]) for n in summed]
        xs = [
            *(seeds[n] for n in seeded[len(carried) :]),
            *map(values.get, range(self.carries, moving)),
        ]
        xs += [values[count + n] for n in self._saved]
        whole = _reading_saved(staged(step, specs), len(starts) + len(xs), len(saved))
        scan = self._like(whole, len(starts), len(xs), backwards=True)
        found = scan.hoisted([*starts, *xs, *(values[n] for n in range(moving, count))])  # type: ignore[list-item]
        grads = dict(zip(carried + summed + rows, found, strict=True))
        return [grads.get(n) for n in wanted]

    # Forward mode and batching

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        body, moving, reached = self.body, self.carries + self.rows, self.reached(tangents)
        varied = with_carries(body, self.carries, tangents)
        carried = [n for n in varied if n < self.carries]
        # Each argument, with its tangent right after those of its kind.
        groups = [range(self.carries), range(self.carries, moving), range(moving, len(args))]
        slots = [(n, d) for g in groups for d in (False, True) for n in g if not d or n in varied]
        wanted = carried + [n for n in reached if n >= self.carries]

        def step(*given: Tensor) -> list[Tensor]:
            inputs = [x for (_, is_tangent), x in zip(slots, given, strict=True) if not is_tangent]
            changes = {n: x for (n, is_tangent), x in zip(slots, given, strict=True) if is_tangent}
            results, pushed = modes.push_forward(body, inputs, changes, wanted)
            return [*results[: self.carries], *pushed]

        operands = [
            args[n] if not is_tangent else tangents[n] if n in tangents else zeros_like(args[n])
            for n, is_tangent in slots
        ]
        whole = staged(step, [body.inputs[n] for n, _ in slots])
        rows = sum(self.carries <= n < moving for n, _ in slots)
        found = self._like(whole, self.carries + len(carried), rows).hoisted(operands)
        by_position = dict(zip(wanted, found[self.carries :], strict=True))
        return [by_position[n] for n in reached]

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        """What does not depend on the batch, such as a Jacobian's primal, is left single."""
        body, positions = self.body, {n for n, flag in enumerate(batched) if flag}
        while True:
            reached = body.reached_from(body.inputs[n] for n in positions)
            spread = [each in reached for each in body.outputs]
            if not (new := {n for n in range(self.carries) if spread[n]} - positions):
                break
            positions |= new
        spread[: self.carries] = [n in positions for n in range(self.carries)]
        whole = batched_body(body, [n in positions for n in range(len(args))], size, spread)
        operands = list(args)
        for n in positions:
            if not batched[n]:
                operands[n] = roles.expand(args[n], (size, *args[n].shape))
            elif self.carries <= n < self.carries + self.rows:
                operands[n] = args[n].transpose(0, 1)
        found = self._like(whole, self.carries, self.rows).hoisted(operands)
        return [
            roles.expand(x, (size, *x.shape))
            if not flag
            else x
            if n < self.carries
            else x.transpose(0, 1)
            for n, (x, flag) in enumerate(zip(found, spread, strict=True))
        ]


def _viewed(value: Value) -> Value:
    while value.call is not None and value.call.op.is_view:
        value = value.call.operands[0]
    return value


def _reading_saved(step: Body, moving: int, count: int) -> Body:
    """The last `count` outputs are values that the last moving inputs hold already."""
    outputs, computed = pieces(step.outputs, len(step.outputs) - count)
    inputs = list(step.inputs)
    for position, value in enumerate(computed, moving - count):
        if value.call is not None and _is_costly(value.call) and value not in inputs:
            inputs[position] = value
    return Body(inputs, outputs)


def _is_costly(call: Call) -> bool:
    """Whether reading its results back is cheaper than computing them again."""
    op = call.op
    if isinstance(op, Region):
        return True
    if op.is_view or not call.operands or (op.derivative and op.derivative.linearity == "linear"):
        return False
    if op.family != "pointwise":
        return True
    args = op.loop and dict(zip(op.loop.arguments, call.args, strict=True))
    found: Any = args and elements.written(op.loop, args, op.loop.results)
    return bool(found) and not all(
        is_cheap(step.function) or step.function == "divide" for step in found.element.steps
    )
