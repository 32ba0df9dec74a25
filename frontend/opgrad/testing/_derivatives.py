"""Both modes and second order, against finite differences and against each other."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

import opgrad
from opgrad.autograd import grad
from opgrad.func import jvp
from opgrad.testing._arrays import Array, arrays, difference, is_inexact, is_sparse
from opgrad.testing._calls import Call, Fault, described
from opgrad.testing._differences import Line, Verdict, joined
from opgrad_codegen.parse.diagnostics import Origin
from opgrad_codegen.parse.model import NON_DIFFERENTIABLE, NOT_IMPLEMENTED
from opgrad_runtime.autograd.derivative import Derivative
from opgrad_runtime.tensor.tensor import Tensor

Function: TypeAlias = Callable[..., tuple[Tensor, ...]]
_DECLINED = re.compile(r"has no derivative|there is no formula with respect to")


def is_declined(error: Exception) -> bool:
    """Whether this is the error of a derivative declared `not_implemented`."""
    return isinstance(error, NotImplementedError) and bool(_DECLINED.search(str(error)))


def differentiable(call: Call) -> list[int]:
    """The inputs that should have a derivative, or say that they have none."""
    entry = call.record.entry
    if (entry and entry.whole == NON_DIFFERENTIABLE) or not smooth_outputs(call):
        return []
    return [
        position
        for position, each in enumerate(call.inputs)
        if is_inexact(each.array)
        and not each.constant
        and call.record.formula(each.argument) != NON_DIFFERENTIABLE
    ]


def smooth_outputs(call: Call) -> list[int]:
    record = call.record
    constant = record.entry.constant_results if record.entry and not record.process else ()
    skipped = [i for i, r in enumerate(record.declaration.schema.results) if r.name in constant]
    return [
        i
        for i, output in enumerate(call.outputs)
        if isinstance(output, Tensor) and is_inexact(output) and i not in skipped
    ]


def noise(call: Call, like: Array) -> Array:
    """Random elements that keep away from 0, so that no error is hidden by a small weight."""

    def part() -> Any:
        drawn = call.rng.uniform(-1, 1, like.shape)
        return drawn + np.copysign(0.5, drawn)

    return np.asarray(part() + 1j * part() if like.dtype.kind == "c" else part(), like.dtype)


def pull_back(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    weights: Sequence[Tensor],
    graph: bool = False,
) -> tuple[Tensor, ...]:
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    found: Sequence[Tensor | None] = [None] * len(inputs)
    if live:
        chosen = [outputs[i] for i in live]
        seeds = [weights[i].to(outputs[i].device) for i in live]
        found = grad(chosen, inputs, seeds, True, graph, allow_unused=True)
    return tuple(
        opgrad.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)
    )


def output_weights(call: Call) -> list[Array]:
    return [noise(call, call.values[i]) for i in smooth_outputs(call)]


def gradients_of(
    call: Call, weights: Sequence[Array], variant: Callable[..., Any] | None = None
) -> list[Array]:
    """The gradients of all inputs at once, or none if one is declared `not_implemented`."""
    leaves = {i: call.tensor(call.inputs[i].array).requires_grad_() for i in differentiable(call)}
    if not leaves:
        return []
    try:
        outputs = call.run(leaves, variant)
        smooth = [outputs[i] for i in smooth_outputs(call)]
        return arrays(pull_back(smooth, list(leaves.values()), list(map(call.tensor, weights))))
    except NotImplementedError as error:
        if not is_declined(error):
            raise
        return []


class _Slice:
    """The operator as a function of some of its inputs."""

    def __init__(self, call: Call, free: Sequence[int]) -> None:
        self.call, self.free = call, free
        self.point = [call.inputs[i].array for i in free]
        self.smooth = smooth_outputs(call)
        self.here = [call.values[i] for i in self.smooth]
        self.weights = [noise(call, each) * np.isfinite(each) for each in self.here]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.call.run(dict(zip(self.free, inputs, strict=True)))
        return tuple(outputs[i] for i in self.smooth)

    def tensors(self, values: Sequence[Array]) -> tuple[Tensor, ...]:
        return tuple(map(self.call.tensor, values))

    def leaves(self, values: Sequence[Array]) -> list[Tensor]:
        return [each.requires_grad_() for each in self.tensors(values)]

    def direction(self) -> list[Array]:
        """A direction that keeps each input's structure: Hermitian, or sparse."""
        found = []
        for position, x in zip(self.free, self.point, strict=True):
            v = noise(self.call, x)
            if x.ndim > 1 and x.shape[-1] == x.shape[-2] and np.array_equal(x, x.conj().mT):
                v = (v + v.conj().mT) / 2
            found.append(v * (x != 0) if is_sparse(self.call.inputs[position].tensor) else v)
        return [np.asarray(each) for each in found]

    def line(self, function: Function, here: Sequence[Array] | None = None) -> Line:
        def on_arrays(point: Sequence[Array]) -> list[Array]:
            return arrays(function(*self.tensors(point)))

        here = on_arrays(self.point) if here is None else here
        return Line(on_arrays, self.point, here, self.direction)

    def gradient(self, *inputs: Tensor, graph: bool = False) -> tuple[Tensor, ...]:
        leaves = [each.requires_grad_() for each in inputs]
        return pull_back(self(*leaves), leaves, self.tensors(self.weights), graph)

    def push(self, function: Function, direction: Sequence[Array]) -> list[Array]:
        return arrays(jvp(function, self.tensors(self.point), self.tensors(direction))[1])

    @cached_property
    def private_formulas(self) -> str:
        """The private operators that a composite's gradient passes through."""
        pending = [output._node for output in self(*self.leaves(self.point))]
        seen, lines = set(), set()
        while pending:
            node = pending.pop()
            if node is not None and id(node) not in seen:
                seen.add(id(node))
                pending += node.edges or ()
                rule, own = node.rule, self.call.record.operator
                if isinstance(rule, Derivative) and rule.op.private and rule.op is not own:
                    lines |= {rule.origin} if rule.op.builtin == own.builtin else set()
        return f"; it passes through {', '.join(sorted(lines))}" if lines else ""


def _weighted(
    line: Line, gradients: Sequence[Array], weights: Sequence[Array]
) -> tuple[Verdict, str]:
    terms = (joined(gradients).conj() * joined(line.direction)).real
    verdict = line.judge(terms.sum()[None], np.abs(terms).sum()[None], joined(weights))
    return verdict, f"along a random direction it gives {line.refutation[1]}"


def _elementwise(line: Line, tangents: Sequence[Array]) -> tuple[Verdict, str, int]:
    """The verdict, its cause, and the output at fault."""
    if [each.shape for each in tangents] != line.shapes:
        return Verdict.WRONG, f"its shapes are {[each.shape for each in tangents]}", 0
    claim = joined(tangents)
    size = np.abs(np.where(np.isfinite(claim), claim, 0))
    verdict = line.judge(claim, size + 0.01 * size.max(initial=0))
    at, numbers = line.refutation
    output = int(np.searchsorted(np.cumsum([each.size for each in tangents]), at, "right"))
    return verdict, f"it gives {numbers}", output


class DerivativeChecks:
    """Runs on each sample of an operator, and keeps what has been established."""

    def __init__(self) -> None:
        self.modes: set[str] = set()
        self.dtypes: set[str] = set()
        self.declined: set[str] = set()  # arguments
        self.verified: set[str] = set()
        self.unsure: dict[str, Call] = {}

    def run(self, call: Call) -> Iterator[Fault]:
        free: list[int] = []
        faults: list[Fault] = []
        for position in differentiable(call):
            argument, entry = call.inputs[position].argument, call.record.entry
            piece = _Slice(call, [position])
            if NOT_IMPLEMENTED in (entry and entry.whole, call.record.formula(argument)):
                faults += self._really_raises(piece, argument)
                continue
            try:
                faults += self._first_order(piece, argument)
                free.append(position)
            except NotImplementedError as error:
                if not is_declined(error):
                    raise
                self.declined.add(argument)
        yield from faults
        if free and not faults:
            yield from self._jointly(_Slice(call, free))

    def run_in_single_precision(self, call: Call) -> None:
        """Check that backward runs in float32 and keeps the dtype, without finite differences."""
        gradients = gradients_of(call, output_weights(call))
        for position, gradient in zip(differentiable(call), gradients, strict=False):
            given = call.inputs[position]
            if gradient.dtype != given.array.dtype:
                cause = f"the gradient of `{given.argument}` is {gradient.dtype}"
                raise Fault(call.record.backward_origin(given.argument), cause)
            self.dtypes.add(gradient.dtype.name)

    def _really_raises(self, piece: _Slice, argument: str) -> Iterator[Fault]:
        record = piece.call.record
        assert record.entry is not None
        origin = record.entry.origin if record.entry.whole else record.backward_origin(argument)
        self.declined.add(argument)
        attempts: dict[str, Callable[[], Any]] = {
            "backward": lambda: piece.gradient(*piece.tensors(piece.point)),
            "forward mode": lambda: piece.push(piece, piece.direction()),
        }
        for mode, attempt in attempts.items():
            declared = f"`{argument}` is declared {NOT_IMPLEMENTED}, but {mode}"
            try:
                attempt()
            except Exception as error:
                if not is_declined(error):
                    yield Fault(origin, f"{declared} fails for another cause: {described(error)}")
            else:
                yield Fault(origin, f"{declared} does not raise")

    def _first_order(self, piece: _Slice, argument: str) -> Iterator[Fault]:
        record, line = piece.call.record, piece.line(piece, piece.here)
        origin = record.backward_origin(argument)
        try:
            gradients = arrays(piece.gradient(*piece.tensors(piece.point)))
        except Exception as error:
            if is_declined(error):
                raise
            yield Fault(origin, f"the gradient of `{argument}` raises {described(error)}")
            return
        reverse, cause = _weighted(line, gradients, piece.weights)
        if reverse is Verdict.WRONG:
            cause += piece.private_formulas
            if not gradients[0].any():
                cause += f"; if it is meant to be constant, see `{NON_DIFFERENTIABLE}` and `const`"
            yield Fault(origin, f"the gradient of `{argument}` is wrong: {cause}")
            if not (record.entry and record.entry.forward):
                return  # forward mode comes from the same formula

        origin = record.forward_origin(argument, None)
        try:
            tangents = piece.push(piece, line.direction)
        except Exception as error:
            yield Fault(origin, f"forward mode in `{argument}` raises {described(error)}")
            return
        forward, cause, output = _elementwise(line, tangents)
        if forward is Verdict.WRONG:
            known = not record.process and len(record.declaration.schema.results) > 1
            origin = record.forward_origin(argument, piece.smooth[output] if known else None)
            cause += piece.private_formulas
            yield Fault(origin, f"forward mode in `{argument}` is wrong: {cause}")
        elif reverse is not Verdict.WRONG:
            # Even at a kink, both modes must follow one convention.
            yield from _agree(origin, piece, line, gradients, tangents)
        self.modes |= {"reverse", "forward"}
        self.dtypes.add(piece.point[0].dtype.name)
        if line.here.size and piece.point[0].size:
            if reverse is forward is Verdict.RIGHT:
                self.verified.add(argument)
            else:
                self.unsure.setdefault(argument, piece.call)

    def _jointly(self, piece: _Slice) -> Iterator[Fault]:
        record, first = piece.call.record, piece.call.inputs[piece.free[0]].argument
        origin = record.entry.origin if record.entry else record.implementation
        line = piece.line(piece.gradient)
        gradients = arrays(piece.gradient(*piece.tensors(piece.point)))
        if len(piece.free) > 1:
            tangents = piece.push(piece, line.direction)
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
    def _second_order(piece: _Slice, line: Line, gradients: list[Array]) -> str | None:
        hint = "; first derivatives are right, so look at the operators that the formulas call"
        leaves, weights = piece.leaves(piece.point), piece.leaves(piece.weights)
        recorded = pull_back(piece(*leaves), leaves, weights, graph=True)
        if cause := difference(arrays(recorded), gradients, digits=0.3):
            return f"the gradient changes under create_graph: {cause}"
        along = piece.direction()
        again = arrays(pull_back(recorded, [*leaves, *weights], piece.tensors(along)))
        verdict, cause = _weighted(line, again[: len(leaves)], along)
        if verdict is Verdict.WRONG:
            return f"reverse over reverse is wrong: {cause}{hint}"

        def tangents(*inputs: Tensor) -> tuple[Tensor, ...]:
            return tuple(jvp(piece, inputs, piece.tensors(along))[1])

        pushed = arrays(tangents(*piece.tensors(piece.point)))
        is_finite = np.isfinite(joined([*pushed, *piece.here, *gradients, *again])).all()
        if is_finite and (cause := difference(again[len(leaves) :], pushed, digits=0.3)):
            return f"the gradient's derivative in `grad` is not the tangent: {cause}{hint}"
        outer = piece.line(tangents, pushed)
        verdict, cause, _ = _elementwise(outer, piece.push(tangents, outer.direction))
        if verdict is Verdict.WRONG:
            return f"forward over forward is wrong: {cause}{hint}"
        return None


def _agree(
    origin: Origin, piece: _Slice, line: Line, gradients: list[Array], tangents: list[Array]
) -> Iterator[Fault]:
    reverse = (joined(gradients).conj() * joined(line.direction)).real
    forward = (joined(piece.weights).conj() * joined(tangents)).real
    scale = np.abs(reverse).sum() + np.abs(forward).sum()
    if abs(reverse.sum() - forward.sum()) > 10 * line.rtol * scale + 1e-10:
        cause = f"reverse mode gives {reverse.sum():.8g}, and forward mode {forward.sum():.8g}"
        yield Fault(origin, f"the modes disagree: {cause}")
