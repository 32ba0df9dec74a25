"""A loop call on tensors. Its derivatives are loop calls again, so every order follows.

No program in reverse mode is differentiated. The derivative of a gradient along a direction is the
gradient of the tangent along it, and a gradient is linear in its cotangents.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.base.roles import roles
from opgrad_runtime.derived.calls import LoopCall
from opgrad_runtime.tensor.tensor import Tensor, zeros_like


def apply(call: LoopCall, operands: Sequence[Tensor]) -> list[Tensor]:
    """The outputs, for operands that broadcast to the call's leading dimensions."""
    shapes = [call.leading + shape for shape in call.operands]
    pairs = zip(operands, shapes, strict=True)
    operands = [x if x._data.shape == shape else roles.expand(x, shape) for x, shape in pairs]
    return _unpacked(call, roles.run_loops(operands, call, DTYPES[call.dtypes[-1]]))


def _unpacked(call: LoopCall, packed: Tensor) -> list[Tensor]:
    spans = itertools.pairwise(call.bounds)
    parts = [roles.slice(packed, (..., slice(*x))) for x in spans] if call.outputs[1:] else [packed]
    return [roles.reshape(x, call.leading + s) for x, s in zip(parts, call.outputs, strict=True)]


def _is_reverse(call: LoopCall) -> bool:
    return bool(call.variant.steps) and call.variant.steps[-1].mode != "forward"


def pull_back(
    call: LoopCall, operands: Sequence[Tensor], cotangents: Sequence[Tensor], wanted: Sequence[int]
) -> dict[int, Tensor]:
    """The gradients of the operands at the `wanted` positions."""
    if not _is_reverse(call):
        found = apply(call.then("reverse", wanted), [*operands, *cotangents]) if wanted else []
        return dict(zip(wanted, found, strict=True))
    assert call.before is not None
    count, along = (
        len(call.before.operands),
        call.before.then("forward", call.variant.steps[-1].positions),
    )
    inputs, seeds = [*operands[:count], *cotangents], operands[count:]
    grads = pull_back(along, inputs, seeds, [each for each in wanted if each < count])
    if len(grads) < len(wanted):
        grads.update(enumerate(apply(along, inputs), count))
    return grads


def push_forward(
    call: LoopCall, operands: Sequence[Tensor], tangents: dict[int, Tensor]
) -> list[Tensor]:
    """The outputs' tangents, from those of the operands at some positions."""
    if not _is_reverse(call):
        return apply(call.then("forward", [*tangents]), [*operands, *tangents.values()])
    assert call.before is not None
    count, terms = len(call.before.operands), []
    inputs, seeds = operands[:count], operands[count:]
    if varied := {position: each for position, each in tangents.items() if position < count}:
        along, wanted = call.before.then("forward", [*varied]), call.variant.steps[-1].positions
        terms.append([*pull_back(along, [*inputs, *varied.values()], seeds, wanted).values()])
    if len(varied) < len(tangents):
        changes = [
            tangents[n] if n in tangents else zeros_like(x) for n, x in enumerate(seeds, count)
        ]
        terms.append(apply(call, [*inputs, *changes]))
    return terms[0] if len(terms) == 1 else [*map(roles.add, *terms)]


# The formulas of the operator that runs loop calls


def gradients(
    call: LoopCall, inputs: list[Tensor], grad: Tensor, needs: Sequence[Any]
) -> list[Any]:
    wanted = [position for position, needed in enumerate(needs) if needed]
    found = pull_back(call, inputs, _unpacked(call, grad), wanted)
    return [found.get(position) if needed else None for position, needed in enumerate(needs)]


def tangents_of(call: LoopCall, inputs: list[Tensor], tangents: Sequence[Any]) -> list[Tensor]:
    """Each as its columns of the packed result."""
    given = {position: each for position, each in enumerate(tangents) if each is not None}
    pairs = zip(push_forward(call, inputs, given), itertools.pairwise(call.bounds), strict=True)
    return [roles.reshape(each, (*call.leading, stop - start)) for each, (start, stop) in pairs]


batched = LoopCall.batched
