"""A choice between two bodies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import opgrad_ops as ops
from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import staged
from opgrad._compile.regions.calls import batched_body, gradient_body, tangent_body
from opgrad._compile.regions.region import Region, RunBody, outputs_reached
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.dtypes import BOOL, DTYPES, INT64
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor


class Cond(Region):
    """The first argument is a bool, and the first body runs if it is true. Both take the rest."""

    name = "Cond"

    def __init__(self, *bodies: Body) -> None:
        super().__init__(bodies, [Spec((), BOOL), *bodies[0].inputs], bodies[0].outputs)

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        return run(self.bodies[not args[0]], args[1:])

    def reached(self, positions: Iterable[int]) -> list[int]:
        inputs = [n - 1 for n in positions]
        return sorted({n for body in self.bodies for n in outputs_reached(body, inputs)})

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        bodies = [gradient_body(body, [n - 1 for n in wanted], [*seeds]) for body in self.bodies]
        return Cond(*bodies).run([*(values[n] for n in self.kept), *seeds.values()])

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        varied, wanted = [n - 1 for n in tangents], self.reached(tangents)
        bodies = [tangent_body(body, varied, wanted) for body in self.bodies]
        return Cond(*bodies).run([*args, *tangents.values()])

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        if not batched[0]:
            return Cond(*(batched_body(body, batched[1:], size) for body in self.bodies)).run(args)
        taken = args[0]
        sides = [
            _where_needed(body, mask, args[1:], batched[1:], size)
            for body, mask in zip(self.bodies, (taken, ~taken), strict=True)
        ]
        return [_chosen(taken, *pair) for pair in zip(*sides, strict=True)]


def _chosen(mask: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return ops.where(roles.reshape(mask, (len(mask), *[1] * (first.ndim - 1))), first, second)


def _where_needed(
    body: Body, mask: Tensor, args: Sequence[Tensor], batched: Sequence[bool], size: int
) -> list[Tensor]:
    """The body over the batch, right where `mask` is true.

    The other samples repeat one that needs it, so they can neither raise nor add NaN to a gradient.
    """

    def run(mask: Tensor, *args: Tensor) -> list[Tensor]:
        rows = ops.where(mask, ops.arange(size), roles.cast(mask, DTYPES[INT64]).argmax())
        given = [x.index_select(0, rows) if f else x for x, f in zip(args, batched, strict=True)]
        return modes.over_batch(body, given, batched, size)

    def skip(*_: Tensor) -> list[Tensor]:
        return [roles.full((size, *x.shape), 0, DTYPES[x.dtype], None) for x in body.outputs]

    if not size:
        return skip()
    specs = [each._data for each in (mask, *args)]
    return Cond(staged(run, specs), staged(skip, specs)).run([mask.any(), mask, *args])
