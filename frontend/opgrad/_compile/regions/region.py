"""What all regions share. A region is one call in a graph, as an operator's is.

Its rule for a transform is another region, whose bodies are its own, staged again under that
transform. So every operator's formulas serve inside it, and every order and nesting follows.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body, Call
from opgrad._compile.graph.staging import Unstageable
from opgrad_runtime.autograd.custom import CustomCall
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import current
from opgrad_runtime.transforms.batch import BatchLevel
from opgrad_runtime.transforms.gradient import GradLevel
from opgrad_runtime.transforms.level import Level

RunBody: TypeAlias = Callable[[Body, Sequence[Tensor]], list[Tensor]]


class Region(CustomCall):
    # What a graph asks of an operator.
    random = effects = is_view = builtin = fused = False
    pack, prepares = list, None
    # How a region on its own is run. `lower` sets it, as it lies above this package.
    execute: Callable[[Region, Sequence[Tensor]], list[Tensor]]

    def __init__(self, bodies: Sequence[Body], args: Sequence[Any], results: Sequence[Any]) -> None:
        """`args` and `results` have shapes and dtypes."""
        self.bodies, self.args, self.results = bodies, args, results
        self.layout = tuple(x.shape for x in results), tuple(x.dtype for x in results)
        self.kept = range(len(args))
        self.constant = {n for n, each in enumerate(results) if each.dtype.kind not in "fc"}
        self._made: dict[Any, Any] = {}

    # What each kind gives

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        """The results, by Python's own loops and branches around the bodies."""
        raise NotImplementedError

    def reached(self, positions: Iterable[int]) -> list[int]:
        """The results that have derivatives by these arguments."""
        raise NotImplementedError

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        raise NotImplementedError

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        """The tangents of the results that they reach."""
        raise NotImplementedError

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        raise NotImplementedError

    @property
    def options(self) -> tuple[Any, ...]:
        """With the bodies, all that tells it from another of its kind."""
        return ()

    def saving(self, wanted: tuple[int, ...]) -> Self:
        """The same region for a backward pass to these arguments. It may have more results."""
        made = copy.copy(self)
        made.constant = set(range(len(self.results))) - set(self.reached(wanted))
        return made

    def cached(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    # As an operator

    def call(self, *args: Tensor) -> list[Tensor]:
        return self.run(args)

    @property
    def raises(self) -> bool:
        return any(call.op.raises for body in self.bodies for call in body.calls)

    @property
    def derivative(self) -> Self:
        return self

    def record_on_tape(self, args: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        if any(edges := [each._node for each in args]):
            values = (*args, *results)
            self.record(edges, [values[position]._data for position in self.kept], results)

    def run(self, args: Sequence[Tensor]) -> list[Tensor]:
        levels = [level for each in args if (level := current(each)._tag.level) is not None]
        top = max(filter(None, [*levels, state.staging]), key=lambda x: x.depth, default=None)
        region = self
        if state.recording and (top is None or isinstance(top, GradLevel)):
            wanted = tuple(n for n, x in enumerate(args) if x._node and x._tag.level is top)
            region = self.cached(wanted, lambda: self.saving(wanted)) if wanted else self
        if top is not None:
            results = top.apply_custom(region, args)
        elif state.tracer is not None:
            results = state.tracer.call(region, args, *region.layout, region._run_and_record)
        else:
            results = region._run_and_record(args)
        return results[: len(self.results)]

    def _run_and_record(self, args: Sequence[Tensor]) -> list[Tensor]:
        with GradMode(False):
            results = Region.execute(self, args)
        if state.recording:
            self.record_on_tape(args, results)
        return results

    # As a call with its own derivatives. Formulas that cannot be staged run step by step.

    def backward(
        self, values: Mapping[int, Tensor], grads: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        positions = [n for n, is_wanted in enumerate(wanted) if is_wanted]
        seeds = {n: seed for n in self.reached(positions) if (seed := grads[n]) is not None}
        try:
            found = self.pull_back(values, positions, seeds) if seeds else [None] * len(positions)
        except Unstageable:
            args = [values[n] for n in range(len(wanted))]
            found = modes.pull_back(self.unrolled, args, positions, seeds)[1]
        by_position = dict(zip(positions, found, strict=True))
        return [by_position.get(n) for n in range(len(wanted))]

    def tangent(
        self, level: Level, values: Sequence[Tensor], tangents: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        given = {n: each for n, each in enumerate(tangents) if each is not None}
        args, reached = values[: len(tangents)], self.reached(given)
        try:
            found = self.push_forward(args, given) if reached else []
        except Unstageable:
            found = modes.push_forward(self.unrolled, args, given, reached)[1]
        by_position = dict(zip(reached, found, strict=True))
        return [by_position.get(n) for n in range(len(self.results))]

    def batch(self, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
        try:
            found = self.over_batch(level.below(args), [*map(level.owns, args)], level.size)
        except Unstageable:
            return self.unrolled(args)
        return [*map(level.wrap, found)]


def calls_within(calls: Iterable[Call]) -> Iterator[Call]:
    """These calls, and those in their regions at any depth."""
    for call in calls:
        yield call
        for body in call.op.bodies if isinstance(call.op, Region) else ():
            yield from calls_within(body.calls)


def outputs_reached(body: Body, positions: Iterable[int]) -> list[int]:
    found = body.reached_from([body.inputs[n] for n in positions], by_derivatives=True)
    return [n for n, each in enumerate(body.outputs) if each in found]


def with_carries(body: Body, carries: int, positions: Iterable[int]) -> list[int]:
    """These inputs of a loop's body, and the carries that come to have derivatives by them."""
    found = set(positions)
    while new := {n for n in outputs_reached(body, found) if n < carries} - found:
        found |= new
    return sorted(found)


def seeded_carries(body: Body, carries: Iterable[int], seeds: Iterable[int]) -> list[int]:
    """The carries that a seeded result depends on. Zeros for others could turn into NaN."""
    reach, found = {n: set(outputs_reached(body, [n])) for n in carries}, set(seeds)
    while new := {n for n, outputs in reach.items() if outputs & found} - found:
        found |= new
    return sorted(found & reach.keys())


def pieces(items: Sequence[Any], *counts: int) -> list[list[Any]]:
    """So many items each, and then the rest."""
    found, start = [], 0
    for count in counts:
        found.append([*items[start : start + count]])
        start += count
    return [*found, [*items[start:]]]
