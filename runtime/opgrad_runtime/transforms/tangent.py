"""The level behind `func.jvp` and `forward_ad`: each tensor carries a tangent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opgrad_runtime.autograd.derivative import Derivative, run_formula
from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.backends import WRAPPED
from opgrad_runtime.base.graph import Node
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, describe, tensors_in, zeros_like
from opgrad_runtime.tensor.unwrapping import current
from opgrad_runtime.transforms import quick
from opgrad_runtime.transforms.gradient import TransposingLevel
from opgrad_runtime.transforms.level import Level

if TYPE_CHECKING:
    from opgrad_runtime.autograd.custom import CustomCall
    from opgrad_runtime.operators.operator import Operator


class TangentLevel(Level):
    """The level of forward mode. Tangents are never written to, so tensors may share one."""

    name = "forward mode"
    quick_apply = quick.apply_dual

    def __init__(self) -> None:
        super().__init__()
        # Nodes below save arrays only. This keeps their tangents, for a backward pass in this
        # level.
        self.saved_duals: dict[int, tuple[Any, Tensor]] = {}

    def _release(self) -> None:
        self.saved_duals.clear()
        super()._release()

    def make_dual(self, primal: Tensor, tangent: Tensor) -> Tensor:
        if not isinstance(primal, Tensor) or not isinstance(tangent, Tensor):
            given = f"{type(primal).__name__} and {type(tangent).__name__}"
            raise TypeError(f"a primal and its tangent must be tensors, got {given}")
        if tangent._data.shape != primal._data.shape:
            raise RuntimeError(
                f"a tangent of size {tangent._data.shape} does not match "
                f"its primal's size {primal._data.shape}"
            )
        if primal._data.dtype.kind not in "fc" or tangent.is_complex() > primal.is_complex():
            raise RuntimeError(f"{describe(tangent)} cannot be the tangent of {describe(primal)}")
        if tangent.device != primal.device:
            raise RuntimeError(f"a tangent on {tangent.device} has its primal on {primal.device}")
        for level in (current(primal)._tag.level, current(tangent)._tag.level):
            if level is not None and level.depth >= self.depth:
                raise RuntimeError(f"cannot make a dual from a tensor that is in {level.name}")
        dual = self.admit(roles.alias(primal))
        dual._tangent = roles.cast(tangent, primal.dtype)  # a copy, as the caller may write to it
        return dual

    def unpack(self, tensor: Tensor) -> tuple[Tensor, Tensor | None]:
        if not self.owns(tensor):
            return tensor, None
        tangent = tensor._tangent
        return roles.alias(tensor._inner), None if tangent is None else roles.clone(tangent)

    def tangent_of(self, arg: Any) -> Any:
        if type(arg) is list:
            tangents = [*map(self.tangent_of, arg)]
            return tangents if tensors_in(tangents) else None
        return arg._tangent if arg is not None and arg._tag.level is self else None

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        derivative = op.derivative
        primals = self.below(args)
        result = op.call(*primals)
        if derivative is None:
            return self.wrap(result) if op.is_view else result
        tangents, is_constant = [], True
        for position in derivative.positions:
            arg = args[position]
            if isinstance(arg, Tensor):
                tangent = arg._tangent if arg._tag.level is self else None
            else:
                tangent = self.tangent_of(arg)
            tangents.append(tangent)
            if tangent is not None:
                is_constant = False
        if not isinstance(result, Tensor):
            return self._apply_several(op, args, primals, list(result), tangents, is_constant)
        data = result._data
        if is_constant or data.dtype.kind not in "fc":
            if result._node is not None:
                self.note_saved(args, (result,))
            return self.wrap(result) if op.is_view else result
        dual = self.wrap(result)
        if op.is_view and derivative.linearity:
            pushed = _same_view(op, tangents[0], primals[1:], shape, dtype)
        else:
            pushed = _push(derivative, primals, (result,), tangents)
        if pushed is not None and (
            type(pushed) is not Tensor
            or pushed._data.shape != data.shape
            or pushed._data.dtype is not data.dtype
        ):
            pushed = derivative.fit_tangent(0, pushed, result)
        dual._tangent = pushed
        if result._node is not None:
            self.note_saved(args, (dual,))
        return dual

    def _apply_several(
        self,
        op: Operator,
        args: Sequence[Any],
        primals: Sequence[Any],
        results: list[Tensor],
        tangents: list[Any],
        is_constant: bool,
    ) -> Any:
        derivative = op.derivative
        assert derivative is not None
        if not is_constant and results[derivative.results[0]]._data.dtype.kind in "fc":
            pushed = _push(derivative, primals, results, tangents)
            for place, position in enumerate(derivative.results):
                primal, tangent = (
                    results[position],
                    pushed if len(derivative.results) == 1 else pushed[place],
                )
                results[position] = self.wrap(primal)
                if tangent is not None:
                    results[position]._tangent = derivative.fit_tangent(place, tangent, primal)
        if any(self.lower(result)._node for result in results):
            self.note_saved(args, results)
        return op.pack(results)

    def apply_custom(self, call: CustomCall, args: Sequence[Tensor]) -> list[Tensor]:
        primals, tangents = self.below(args), [self.tangent_of(arg) for arg in args]
        results = call.run(primals)
        if any(each is not None for each in tangents):
            pushed = call.tangent(self, (*primals, *results), tangents)
            results = [self.wrap(each) for each in results]
            for result, tangent in zip(results, pushed, strict=True):
                result._tangent = tangent
            if any(result._inner._node for result in results):
                self.note_saved(args, results)
        return results

    def note_saved(self, args: Sequence[Any], results: Sequence[Tensor]) -> None:
        for tensor in tensors_in((*args, *results)):
            if tensor._tag.level is self and tensor._tangent is not None:
                payload = tensor._inner._data
                self.saved_duals[id(payload)] = payload, tensor._tangent

    def write(self, base: Tensor, value: Tensor) -> None:
        mine = self.owns(value)
        assign(base._inner, value._inner if mine else value)
        base._tangent = value._tangent if mine else None

    def tape(self, create_graph: bool) -> Tape:
        return _DualTape(self, create_graph)


class _DualTape(Tape):
    """Gives saved values their tangents back, so that gradients have tangents too."""

    def __init__(self, level: TangentLevel, create_graph: bool) -> None:
        super().__init__(create_graph)
        self.level, self.bare = level, False

    def restore(self, saved: Any, node: Node | None) -> Tensor:
        tensor = super().restore(saved, node)
        if id(saved) in self.level.saved_duals:
            tensor = self.level.wrap(tensor)
            tensor._tangent = self.level.saved_duals[id(saved)][1]
        return tensor


def _same_view(op: Operator, tangent: Any, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
    """Apply a view operator to a tangent.

    As tangents are never written to, a batched one can skip the checks and the link to its base.
    """
    level = tangent._tag.level
    if level is not None and level.size and tangent._tag.key == WRAPPED and not level.finished:
        return level.apply(op, (tangent, *args), shape, dtype)
    return op.call(tangent, *args)


def _push(
    derivative: Derivative, primals: Sequence[Any], results: Sequence[Tensor], tangents: list[Any]
) -> Any:
    try:
        if derivative.tangent is None:
            return _transpose_backward(derivative, primals, results, tangents)
        precision = results[derivative.results[0]]._data.dtype
        return run_formula(derivative.tangent, precision, *primals, *results, *tangents)
    except Exception as error:
        raise derivative.blame(error) from error.__cause__


def _transpose_backward(
    derivative: Derivative, primals: Sequence[Any], results: Sequence[Tensor], tangents: list[Any]
) -> Any:
    """Forward mode from the backward formulas.

    They are linear in the cotangent, so their own reverse pass is the JVP.
    """
    inputs = derivative.differentiable(primals)
    flat: list[Any] = []
    names: list[str] = []
    for name, position, tangent in zip(
        derivative.inputs, derivative.positions, tangents, strict=True
    ):
        is_list = type(primals[position]) is list
        items = (tangent or [None] * len(primals[position])) if is_list else [tangent]
        flat += items
        names += [name] * len(items)
    wanted = [True if tangent is not None else None for tangent in flat]
    saved = derivative.save(wanted, *primals, *results) if derivative.save else ()
    live = [results[position] for position in derivative.results]
    several = len(live) > 1
    shapes = [[each._data.shape] for each in live] if several else live[0]._data.shape
    with TransposingLevel() as level:
        seeds = [level.watch(zeros_like(each)) for each in live]
        grads = run_formula(
            derivative.backward, live[0]._data.dtype, seeds if several else seeds[0], wanted, saved
        )
        roots, cotangents = [], []
        for name, grad, primal, tangent in zip(names, grads, inputs, flat, strict=True):
            if tangent is not None and grad is not None:
                data = primal._data
                roots.append(
                    level.node_of(
                        derivative.fit_gradient(name, grad, data.shape, data.dtype, shapes)
                    )
                )
                cotangents.append(tangent)
        leaves = [seed._node for seed in seeds]
    pushed = level.pull_back(roots, cotangents, leaves, retain_graph=False)
    return pushed if several else pushed[0]
