"""The rule by which `vmap` batches an operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from opgrad_codegen.calling.kernels import on_tensors
from opgrad_codegen.calling.shapes import ShapePlan
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.translate import Context
from opgrad_runtime.base.schema import Argument


@dataclass(frozen=True)
class BatchFunction:
    """A rule that the declaration writes out."""

    name: str
    reads_size: bool
    tensors: Sequence[tuple[Argument, str | None]]  # with `x_batched`, if the rule reads that
    lines: Sequence[str]


@dataclass(frozen=True)
class BatchPlan:
    rule: str | None = None  # an expression; without one, `vmap` loops over the batch
    shifts_dims: bool = False  # whether the rule needs the names of the dimension arguments
    function: BatchFunction | None = None


_ALONG = BatchPlan("_batching.along", shifts_dims=True)
_OF_FAMILY = {"pointwise": BatchPlan("_batching.pointwise"), "reduction": _ALONG, "along": _ALONG}
_NAMED = {"along": _ALONG, "loop": BatchPlan()}


def plan_batch(context: Context, declaration: Declaration, shape: ShapePlan) -> BatchPlan:
    code = declaration.batch
    if code is None:
        if declaration.family in _OF_FAMILY:
            return _OF_FAMILY[declaration.family]
        return BatchPlan("_batching.leading" if shape.has_leading else None)
    if code in _NAMED:
        return _NAMED[code]
    name = f"batch_{context.table.stem(declaration)}"
    flags = {f"{each.name}_batched": each for each in declaration.schema.tensors}
    inside = context.with_arguments(declaration).with_names(["batch_size", *flags])
    lines = on_tensors(inside, name, [], code, "batch").lines
    read = syntax.names_read(syntax.statements(code))
    tensors = [(each, flag if flag in read else None) for flag, each in flags.items()]
    return BatchPlan(name, function=BatchFunction(name, "batch_size" in read, tensors, lines))
