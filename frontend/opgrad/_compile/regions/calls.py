"""A body as a region: what a compiled function is inside a transform."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import staged
from opgrad._compile.regions.region import Region, RunBody, outputs_reached
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.tensor.tensor import Tensor


class Function(Region):
    name = "CompiledFunction"

    def __init__(self, body: Body) -> None:
        super().__init__([body], body.inputs, body.outputs)
        self.body = body

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        return run(self.body, args)

    def reached(self, positions: Iterable[int]) -> list[int]:
        key = tuple(positions)
        return self.cached(("reached", key), lambda: outputs_reached(self.body, key))  # type: ignore[no-any-return]

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        key = "pull back", (*wanted,), (*seeds,)
        region = self.cached(key, lambda: Function(gradient_body(self.body, wanted, [*seeds])))
        return region.run([*(values[n] for n in self.kept), *seeds.values()])  # type: ignore[no-any-return]

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        varied, wanted = [*tangents], self.reached(tangents)
        key = "push forward", (*varied,)
        region = self.cached(key, lambda: Function(tangent_body(self.body, varied, wanted)))
        return region.run([*args, *tangents.values()])  # type: ignore[no-any-return]

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        key = "batch", (*batched,), size
        return self.cached(key, lambda: Function(batched_body(self.body, batched, size))).run(args)  # type: ignore[no-any-return]


def gradient_body(body: Body, wanted: Sequence[int], seeded: Sequence[int]) -> Body:
    """From the inputs and the cotangents of the `seeded` outputs, to the `wanted` gradients."""
    count = len(body.inputs)

    def function(*args: Tensor) -> list[Tensor]:
        seeds = dict(zip(seeded, args[count:], strict=True))
        return modes.gradients(body, args[:count], wanted, seeds)

    return staged(function, [*body.inputs, *(body.outputs[n] for n in seeded)])


def tangent_body(body: Body, varied: Sequence[int], wanted: Sequence[int]) -> Body:
    """From the inputs and the tangents of the `varied` ones, to those of the `wanted` outputs."""
    count = len(body.inputs)

    def function(*args: Tensor) -> list[Tensor]:
        tangents = dict(zip(varied, args[count:], strict=True))
        return modes.push_forward(body, args[:count], tangents, wanted)[1]

    return staged(function, [*body.inputs, *(body.inputs[n] for n in varied)])


def batched_body(
    body: Body, batched: Sequence[bool], size: int, spread: Sequence[bool] | None = None
) -> Body:
    pairs = zip(body.inputs, batched, strict=True)
    specs = [Spec((size, *x.shape), x.dtype) if flag else x for x, flag in pairs]
    return staged(lambda *args: modes.over_batch(body, args, batched, size, spread), specs)
