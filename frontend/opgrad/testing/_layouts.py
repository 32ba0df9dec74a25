"""Derivatives must not depend on how their operands lie in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import opgrad
from opgrad.func import jvp
from opgrad.testing._arrays import Array, arrays
from opgrad.testing._calls import Call, Fault
from opgrad.testing._slices import Slice, pull_back, slices, unless_declined
from opgrad_runtime.tensor.tensor import Tensor

Layout: TypeAlias = Callable[[Tensor], Tensor]


def _transposed(x: Tensor) -> Tensor:
    order = range(x.ndim)[::-1]
    return x.permute(order).contiguous().permute(order)


def strided(x: Tensor) -> Tensor:
    """The same elements, lying apart and in reverse order of dimensions."""
    order = range(x.ndim)[::-1]
    pairs = opgrad.stack([x.permute(order), opgrad.zeros_like(x).permute(order)], -1)
    return pairs.contiguous()[..., 0].permute(order)


def _expanded(x: Tensor) -> Tensor:
    """The first element throughout, with strides of 0, as the gradient of a sum is.

    The other elements lie behind it, so code that ignores strides stays inside the buffer.
    """
    return x.flatten()[0].expand(x.shape) if x.numel() else x


def needs_contiguous(error: RuntimeError) -> bool:
    """Whether an operator refuses a layout, as it does if a view of it cannot exist."""
    return "stride" in str(error) or "contiguous" in str(error)


def _same(x: Tensor) -> Tensor:
    return x


def _pulled(piece: Slice, of_input: Layout, of_cotangent: Layout) -> list[Array]:
    leaves = piece.leaves(piece.point)
    cotangents = [of_cotangent(each) for each in piece.tensors(piece.weights)]
    return arrays(pull_back(piece(of_input(leaves[0])), leaves, cotangents))


def _pushed(piece: Slice, direction: list[Array], layout: Layout) -> list[Array]:
    # `jvp` copies a tangent, so the view is taken inside.
    point, tangents = piece.tensors(piece.point), piece.tensors(direction)
    return arrays(jvp(lambda x: piece(layout(x)), point, tangents)[1])


def check_layouts(call: Call) -> None:
    declaration = call.record.declaration
    if declaration.family == "view" or declaration.reads_layout or call.is_random:
        return
    for piece in slices(call):
        try:
            _check(piece)
        except RuntimeError as error:
            if not needs_contiguous(error):
                raise


def _check(piece: Slice) -> None:
    # Scaled, as comparisons have an absolute part and the units may be small.
    unit, direction = min(piece.units), piece.direction()

    def compare(mode: str, case: str, found: list[Array], due: list[Array]) -> None:
        if cause := piece.call.differ([a / unit for a in found], [a / unit for a in due], 0.3):
            origin, subject = piece.blame(mode)
            raise Fault(origin, f"{subject} changes if the {case}: {cause}")

    gradient = unless_declined(_pulled, piece, _same, _same)
    tangents = unless_declined(_pushed, piece, direction, _same)
    for name, layout in (("strided", strided), ("transposed", _transposed)):
        if gradient:
            compare("reverse", f"cotangent is {name}", _pulled(piece, _same, layout), gradient)
            compare("reverse", f"input is {name}", _pulled(piece, layout, _same), gradient)
        if tangents:
            compare("forward", f"tangent is {name}", _pushed(piece, direction, layout), tangents)
    if gradient:
        due = _pulled(piece, _same, lambda x: _expanded(x).contiguous())
        compare("reverse", "cotangent is expanded", _pulled(piece, _same, _expanded), due)
