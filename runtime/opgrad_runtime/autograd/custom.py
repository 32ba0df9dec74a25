"""Calls that bring their own derivatives, as `autograd.Function` makes, through the levels."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opgrad_runtime.autograd import anomaly
from opgrad_runtime.autograd.tape import check_saved
from opgrad_runtime.base.graph import Edges, Node, Rule, make_shared, result_node
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import current

if TYPE_CHECKING:
    from opgrad_runtime.autograd.tape import Tape
    from opgrad_runtime.transforms.batch import BatchLevel
    from opgrad_runtime.transforms.level import Level


class CustomCall:
    """One call from flat tensors to flat tensors. Its *values* are the arguments, then the results.

    A derivative reads tensors only by their position among the values. So each level can hand it
    that level's own, which the levels below differentiate in turn.
    """

    name = ""
    # These are known once the results are.
    kept: Sequence[int] = ()  # the values that `backward` reads
    constant: Collection[int] = ()  # the results that have no derivative
    hidden: Collection[int] = ()  # the other results that the caller never sees
    context: Any = None  # the object whose attributes `grad_fn` shows

    def forward(self, args: Sequence[Tensor]) -> list[Tensor]:
        raise NotImplementedError

    def backward(
        self, values: Mapping[int, Tensor], grads: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        """A gradient for each argument, of its shape and dtype, from one for each result."""
        raise NotImplementedError

    def tangent(
        self, level: Level, values: Sequence[Tensor], tangents: Sequence[Tensor | None]
    ) -> Sequence[Tensor | None]:
        """A tangent for each result, of its shape and dtype, from one for each argument."""
        raise NotImplementedError

    def batch(self, level: BatchLevel, args: Sequence[Tensor]) -> list[Tensor]:
        """The results for arguments of which some are in `level`."""
        raise NotImplementedError

    def run(self, args: Sequence[Tensor]) -> list[Tensor]:
        """The results, with their derivatives on every level."""
        levels = [level for arg in args if (level := current(arg)._tag.level) is not None]
        if levels:
            return max(levels, key=lambda level: level.depth).apply_custom(self, args)
        edges = [arg._node for arg in args]
        with GradMode(False):
            results = self.forward(args)
        for result in results:
            if (level := current(result)._tag.level) is not None:
                raise RuntimeError(
                    f"{self.name}.forward uses a tensor of {level.name} that is not among its "
                    "arguments; pass it to apply"
                )
        results = [wrap(result._data) for result in results]
        if state.recording and any(edges):
            values = (*args, *results)
            self.record(edges, [values[position]._data for position in self.kept], results)
        return results

    def record(self, edges: Edges, saved: Sequence[Any], results: Sequence[Tensor]) -> Node:
        rule = anomaly.watched(_CustomRule(self))
        payloads = [result._data for result in results]
        shared = make_shared(rule, edges, tuple(saved), payloads, _CustomNode)
        for position, result in enumerate(results):
            if position not in self.constant:
                result._node = result_node(shared, position)
        return shared


class _CustomNode(Node):
    """Reads and writes the attributes of its call's context, apart from a node's own."""

    __slots__ = ()

    def _context(self) -> Any:
        shared: Any = self if isinstance(self.rule, _CustomRule) else self.edges[0]
        return shared.rule.call.context

    def __getattr__(self, name: str) -> Any:
        if name in Node.__slots__:  # not yet filled
            raise AttributeError(name)
        return getattr(self._context(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Node.__slots__ or name == "saved":
            super().__setattr__(name, value)
        else:
            setattr(self._context(), name, value)


class _CustomRule(Rule):
    def __init__(self, call: CustomCall) -> None:
        self.call, self.name, self.holds_values = call, f"{call.name}Backward", bool(call.kept)

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        # A user's `backward` sees its saved tensors with their history, even without
        # `create_graph`.
        restore = wrap if tape.bare else tape.restore
        values = {
            position: restore(saved, _history(self.call, node, position, tape.create_graph))
            for position, saved in zip(self.call.kept, node.saved, strict=True)
        }
        grads = [grad.get(position) for position in range(len(node.shape))]
        return self.call.backward(values, grads, [edge is not None for edge in edges])


def _history(call: CustomCall, node: Node, position: int, with_hidden: bool) -> Node | None:
    result = position - len(node.edges)
    if result < 0:
        return node.edges[position]
    if result in call.constant or (result in call.hidden and not with_hidden):
        return None
    return result_node(node, result)


def kept_values(node: Node) -> dict[int, Tensor]:
    """What the node of a call keeps for `backward`, read from outside a pass."""
    assert isinstance(node.rule, _CustomRule)
    call = node.rule.call
    check_saved(node)
    if len(node.saved) != len(call.kept):
        raise RuntimeError(f"checkpoint has dropped the saved tensors of {call.name}")
    return {
        position: saved
        if isinstance(saved, Tensor)  # a level's nodes save tensors
        else wrap(saved, _history(call, node, position, False))
        for position, saved in zip(call.kept, node.saved, strict=True)
    }
