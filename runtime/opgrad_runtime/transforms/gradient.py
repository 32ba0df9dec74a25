"""The level behind `func.grad` and `func.vjp`: a graph of its own, over the tensors below."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from opgrad_runtime.autograd.accumulation import unshared
from opgrad_runtime.autograd.engine import BackwardPass
from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.graph import Node, make_leaf
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor, tensors_in
from opgrad_runtime.tensor.unwrapping import current, set_history
from opgrad_runtime.transforms.level import Level

if TYPE_CHECKING:
    from opgrad_runtime.autograd.custom import CustomCall
    from opgrad_runtime.operators.operator import Operator


class GradLevel(Level):
    """The level of reverse mode. An outer `no_grad` holds only for the levels below it."""

    name = "func.grad"

    def __enter__(self) -> Self:
        self.outer_recording = self._outer["recording"] = state.recording
        state.recording = True
        return self

    def watch(self, inner: Tensor) -> Tensor:
        """Wrap an input as a leaf of this level's graph."""
        tensor = self.admit(inner)
        tensor._node = make_leaf(tensor)
        return tensor

    def node_of(self, value: Any) -> Node | None:
        return value._node if self.owns(value) else None

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        inner = self.below(args)
        if self.outer_recording:
            result = op.call(*inner)
        else:
            with GradMode(False):
                result = op.call(*inner)
        derivative = op.derivative
        if derivative is not None and state.recording:
            edges = []
            for arg in derivative.differentiable(args):
                edges.append(arg._node if arg is not None and arg._tag.level is self else None)
            if any(edges):
                several = not isinstance(result, Tensor)
                results = result if several else (result,)
                saved = derivative.save(edges, *inner, *results) if derivative.save else ()
                wrapped = list(map(self.wrap, results)) if several else (self.wrap(result),)
                derivative.record(edges, saved, wrapped)
                return op.pack(wrapped) if several else wrapped[0]
        return self.wrap(result) if op.is_view else result

    def apply_custom(self, call: CustomCall, args: Sequence[Tensor]) -> list[Tensor]:
        inner, edges = self.below(args), [self.node_of(arg) for arg in args]
        with GradMode(state.recording and self.outer_recording):
            results = call.run(inner)
        if not (state.recording and any(edges)):
            return results
        values, wrapped = (*inner, *results), [self.wrap(each) for each in results]
        call.record(edges, [values[position] for position in call.kept], wrapped)
        return wrapped

    def write(self, base: Tensor, value: Tensor) -> None:
        mine = self.owns(value)
        with GradMode(state.recording and self.outer_recording):
            assign(base._inner, value._inner if mine else value)
        if state.recording:
            set_history(base, value._node if mine else None)

    def tape(self, create_graph: bool) -> Tape:
        return _LevelTape(self, create_graph)

    def pull_back(
        self,
        roots: Sequence[Node | None],
        cotangents: Sequence[Tensor],
        leaves: Sequence[Node | None],
        retain_graph: bool,
    ) -> list[Tensor | None]:
        """Gradients on the level below, which differentiates them in turn."""
        starts, seeds = [], []
        for position, root in enumerate(roots):
            if root is not None:
                starts.append(root)
                seeds.append(current(cotangents[position]))
        targets = set(filter(None, leaves))
        found: Any = BackwardPass(_LevelTape(self, False), retain_graph, targets).run(starts, seeds)
        return unshared([*map(found.get, leaves)], cotangents)


class TransposingLevel(GradLevel):
    """Transposes a formula that is linear in the tensors that this level watches."""

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        """Raise before an opaque kernel runs, as it would lose or refuse the gradient."""
        is_opaque = not op.builtin if op.derivative is None else not op.derivative.declared
        dtypes = dtype if type(dtype) is tuple else (dtype,)
        if (
            is_opaque
            and any(each is None or each.kind in "fc" for each in dtypes)
            and any(map(self.node_of, tensors_in(args)))
        ):
            raise NotImplementedError(f"{op.qualified_name} has no derivative")
        return super().apply(op, args, shape, dtype)


class _LevelTape(Tape):
    """Reads the nodes of a `GradLevel`, which save the level below's tensors and not arrays."""

    def __init__(self, level: GradLevel, create_graph: bool) -> None:
        super().__init__(create_graph)
        self.level, self.bare = level, False

    def restore(self, saved: Any, node: Node | None) -> Tensor:
        tensor: Tensor = saved
        if self.create_graph and node is not None:
            tensor = self.level.wrap(tensor)
            tensor._node = node
        return tensor
