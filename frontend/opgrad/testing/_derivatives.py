"""Both modes and second order, against finite differences and against each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from opgrad.func import jvp
from opgrad.testing._arrays import Array, arrays, largest
from opgrad.testing._calls import Call, Fault, described
from opgrad.testing._differences import Line, Verdict, joined
from opgrad.testing._slices import (
    Slice,
    differentiable,
    gradients_of,
    is_declined,
    output_weights,
    pull_back,
    unless_declined,
)
from opgrad_codegen.parse.diagnostics import Origin
from opgrad_codegen.parse.model import NON_DIFFERENTIABLE, NOT_IMPLEMENTED
from opgrad_runtime.tensor.tensor import Tensor


def _terms(gradients: Sequence[Array], direction: Sequence[Array]) -> Array:
    steps = joined(direction)
    return np.where(steps != 0, (joined(gradients).conj() * steps).real, 0)


def _weighted(
    line: Line, gradients: Sequence[Array], weights: Sequence[Array]
) -> tuple[Verdict, str]:
    terms = _terms(gradients, line.direction)
    # A small element of a gradient may carry the rounding error of the largest.
    rounding = 1e3 * line.eps * largest(joined(gradients)) * largest(joined(line.direction))
    scale = np.abs(terms).sum() + rounding / line.rtol
    verdict = line.judge(terms.sum()[None], scale[None], joined(weights))
    return verdict, f"along a random direction it gives {line.numbers()}"


def _reverse(piece: Slice, line: Line, gradients: Sequence[Array]) -> tuple[Verdict, str]:
    if piece.is_elementwise:
        tangent = gradients[0] * line.direction[0] / piece.weights[0]
        return _elementwise(line, [tangent], piece)[:2]
    verdict, cause = _weighted(line, gradients, piece.weights)
    if piece.element is not None:
        at = tuple(map(int, np.unravel_index(piece.element, piece.point[0].shape)))
        cause = f"in element {at} it gives {line.numbers(line.direction[0][at])}"
    return verdict, cause


def _elementwise(
    line: Line, tangents: Sequence[Array], piece: Slice | None = None
) -> tuple[Verdict, str, int]:
    """The verdict, its cause, and the output at fault."""
    if [each.shape for each in tangents] != line.shapes:
        return Verdict.WRONG, f"its shapes are {[each.shape for each in tangents]}", 0
    claim = joined(tangents)
    size = np.abs(np.where(np.isfinite(claim), claim, 0))
    if piece is not None and piece.is_elementwise:
        verdict, at = line.judge(claim, size), line.refuted
        if verdict is not Verdict.WRONG:
            return verdict, "", 0
        x, step = joined(piece.point)[at], joined(line.direction)[at]
        return verdict, f"at {x:.8g} it gives {line.numbers(step)}", 0
    verdict, at = line.judge(claim, size + 0.01 * size.max(initial=0)), line.refuted
    output = int(np.searchsorted(np.cumsum([each.size for each in tangents]), at, "right"))
    return verdict, f"it gives {line.numbers()}", output


class DerivativeChecks:
    """Runs on each sample of an operator, and keeps what has been established."""

    def __init__(self) -> None:
        self.modes: set[str] = set()
        self.dtypes: set[str] = set()
        self.declined: set[str] = set()  # arguments
        self.verified: set[str] = set()
        self.unsure: dict[str, Call] = {}

    def run(self, call: Call, second_order: bool = True) -> Iterator[Fault]:
        free: list[int] = []
        faults: list[Fault] = []
        for position in differentiable(call):
            argument = call.inputs[position].argument
            faults += self._first_order(Slice(call, [position]), argument)
            free += [position] * (argument not in self.declined)
        yield from faults
        if free and second_order and not faults:
            yield from self._jointly(Slice(call, free))

    def run_on_element(self, call: Call, position: int, element: int) -> Iterator[Fault]:
        """Check one element's derivative, whose error a larger one could hide in a sum."""
        return self._first_order(Slice(call, [position], element), call.inputs[position].argument)

    def run_in_single_precision(self, call: Call) -> None:
        """Check that backward runs in float32 and keeps the dtype, without finite differences."""
        gradients = gradients_of(call, output_weights(call))
        for position, gradient in zip(differentiable(call), gradients, strict=False):
            given = call.inputs[position]
            if gradient.dtype != given.array.dtype:
                cause = f"the gradient of `{given.argument}` is {gradient.dtype}"
                raise Fault(call.record.backward_origin(given.argument), cause)
            self.dtypes.add(gradient.dtype.name)

    def _first_order(self, piece: Slice, argument: str) -> Iterator[Fault]:
        record, line = piece.call.record, piece.line(piece, piece.here)
        entry, verdicts = record.entry, {}
        whole = entry.origin if entry and entry.whole == NOT_IMPLEMENTED else None
        is_declared = bool(whole) or record.formula(argument) == NOT_IMPLEMENTED
        has_forward = entry is not None and entry.forward is not None

        origin = whole or record.backward_origin(argument)
        subject = f"the gradient of `{argument}`"
        try:
            gradients = piece.first_gradients()
        except Exception as error:
            yield Fault(origin, _raising(subject, error, is_declared))
            return
        if not gradients:
            self.declined.add(argument)
        elif is_declared:
            yield Fault(
                origin, f"`{argument}` is declared {NOT_IMPLEMENTED}, but backward does not raise"
            )
            return
        else:
            verdicts["reverse"], cause = _reverse(piece, line, gradients)
            if verdicts["reverse"] is Verdict.WRONG:
                cause += piece.private_formulas
                if not gradients[0].any():
                    cause += (
                        f"; if it is meant to be constant, see `{NON_DIFFERENTIABLE}` and `const`"
                    )
                yield Fault(origin, f"{subject} is wrong: {cause}{line.hint}")
                if not (has_forward and entry and (entry.backward or entry.partials)):
                    return  # both modes come from the same formula

        origin, subject = (
            whole or record.forward_origin(argument, None),
            f"forward mode in `{argument}`",
        )
        try:
            tangents = unless_declined(piece.push, piece, line.direction)
        except Exception as error:
            yield Fault(origin, _raising(subject, error, is_declared and not has_forward))
            return
        if tangents and is_declared and not has_forward:
            yield Fault(
                origin,
                f"`{argument}` is declared {NOT_IMPLEMENTED}, but forward mode does not raise",
            )
        elif tangents:
            verdicts["forward"], cause, output = _elementwise(line, tangents, piece)
            if verdicts["forward"] is Verdict.WRONG:
                known = not record.process and len(record.declaration.schema.results) > 1
                origin = record.forward_origin(argument, piece.smooth[output] if known else None)
                yield Fault(
                    origin, f"{subject} is wrong: {cause}{piece.private_formulas}{line.hint}"
                )
            elif gradients and verdicts["reverse"] is not Verdict.WRONG:
                # Even at a kink, both modes must follow one convention.
                yield from _agree(origin, piece, line, gradients, tangents)
        if verdicts:
            self._note(piece, argument, verdicts)

    def _note(self, piece: Slice, argument: str, verdicts: dict[str, Verdict]) -> None:
        self.modes.update(verdicts)
        self.dtypes.add(piece.point[0].dtype.name)
        is_probe = piece.call.change.label or piece.element is not None
        if any(each.size for each in piece.here) and piece.point[0].size and not is_probe:
            if set(verdicts.values()) == {Verdict.RIGHT}:
                self.verified.add(argument)
            else:
                self.unsure.setdefault(argument, piece.call)

    def _jointly(self, piece: Slice) -> Iterator[Fault]:
        record, first = piece.call.record, piece.call.inputs[piece.free[0]].argument
        origin = record.entry.origin if record.entry else record.implementation
        unit = max(piece.units)
        line = piece.line(piece.gradient, units=[unit / size for size in piece.sizes])
        gradients = arrays(piece.gradient(*piece.tensors(piece.point)))
        if len(piece.free) > 1 and (tangents := unless_declined(piece.push, piece, line.direction)):
            yield from _agree(record.forward_origin(first, None), piece, line, gradients, tangents)
        try:
            cause = self._second_order(piece, line, gradients)
        except Exception as error:
            if is_declined(error):
                return
            cause = f"a second derivative raises {described(error)}"
        if cause:
            yield Fault(origin, cause + piece.private_formulas)
        self.modes.add("second")

    @staticmethod
    def _second_order(piece: Slice, line: Line, gradients: list[Array]) -> str | None:
        hint = "; first derivatives are right, so look at the operators that the formulas call"
        leaves, weights = piece.leaves(piece.point), piece.leaves(piece.weights)
        recorded = pull_back(piece(*leaves), leaves, weights, graph=True)
        if cause := piece.call.differ(arrays(recorded), gradients, 0.3):
            return f"the gradient changes under create_graph: {cause}"
        along = piece.direction()
        again = arrays(pull_back(recorded, [*leaves, *weights], piece.tensors(along)))
        verdict, cause = _weighted(line, again[: len(leaves)], along)
        if verdict is Verdict.WRONG:
            return f"reverse over reverse is wrong: {cause}{hint}"

        def tangents(*inputs: Tensor) -> tuple[Tensor, ...]:
            return tuple(jvp(piece, inputs, piece.tensors(along))[1])

        pushed = unless_declined(lambda: arrays(tangents(*piece.tensors(piece.point))))
        if not pushed:
            return None
        is_finite = np.isfinite(joined([*pushed, *piece.here, *gradients, *again])).all()
        if is_finite and (cause := piece.call.differ(again[len(leaves) :], pushed, 0.3)):
            return f"the gradient's derivative in `grad` is not the tangent: {cause}{hint}"
        outer = piece.line(tangents, pushed)
        verdict, cause, _ = _elementwise(outer, piece.push(tangents, outer.direction))
        if verdict is Verdict.WRONG:
            return f"forward over forward is wrong: {cause}{hint}"
        return None


def _raising(subject: str, error: Exception, is_declared: bool) -> str:
    if is_declared:
        declared = f"{subject} is declared {NOT_IMPLEMENTED}"
        return f"{declared}, but fails for another cause: {described(error)}"
    return f"{subject} raises {described(error)}"


def _agree(
    origin: Origin, piece: Slice, line: Line, gradients: list[Array], tangents: list[Array]
) -> Iterator[Fault]:
    reverse = _terms(gradients, line.direction)
    forward = (joined(piece.weights).conj() * joined(tangents)).real
    scale = np.abs(reverse).sum() + np.abs(forward).sum()
    # In the direction of one element, both may be the rounding error of larger ones.
    whole = largest(joined(gradients)) * largest(joined(line.direction))
    floor = 1e-10 * max(piece.units) * largest(joined(piece.weights)) + 1e3 * line.eps * whole
    if abs(reverse.sum() - forward.sum()) > 10 * line.rtol * scale + floor:
        cause = f"reverse mode gives {reverse.sum():.8g}, and forward mode {forward.sum():.8g}"
        yield Fault(origin, f"the modes disagree: {cause}")
