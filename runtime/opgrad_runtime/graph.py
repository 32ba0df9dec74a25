"""The recorded graph: one node per value, each pointing at the nodes of its inputs."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from opgrad_runtime.state import tick

if TYPE_CHECKING:
    from opgrad_runtime.tape import Tape
    from opgrad_runtime.tensor import Tensor

Edges: TypeAlias = Sequence["Node | None"]
Hook: TypeAlias = Callable[["Tensor"], "Tensor | None"]


class Rule:
    """How a kind of node turns its gradient into those of its edges."""

    name = ""
    # Whether `Node.saved` holds elements, to be checked for writes and released after use.
    holds_values = False
    # (grad, edges, saved) -> gradients, all bare CPU arrays. Optional, as are the next two.
    on_arrays: Callable[..., Sequence[Any]] | None = None
    # (total, grad, saved): adds the only edge's gradient into `total`, without building it.
    add_into: Callable[..., None] | None = None
    # Whether `on_arrays` may overwrite `grad`, and returns it as the first edge's gradient.
    consumes = False
    hooks: dict[int, Hook] | None = None

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        """One gradient or None per edge. Edges that are not wanted are None in `edges`."""
        raise NotImplementedError

    def fit(self, node: Node, position: int, grad: Any) -> Any:
        """`grad` with the shape and dtype of the edge at `position`; called if they differ."""
        raise NotImplementedError

    def blame(self, error: Exception) -> Exception:
        """What to raise for an error inside this rule."""
        return error

    def locate(self, error: Exception) -> Exception:
        """`error`, with the forward call that made the node if that is known."""
        return error


class Node:
    """A step of the backward pass. Generated code fills the slots in place."""

    __slots__ = ("__weakref__", "dtype", "edges", "order", "rule", "saved", "shape")
    order: int
    rule: Rule
    edges: Edges
    saved: Any
    shape: Any
    dtype: Any

    def name(self) -> str:
        return self.rule.name

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        return tuple((edge, 0) for edge in self.edges)

    def __repr__(self) -> str:
        return f"<{self.rule.name}>"


def make_node(rule: Rule, edges: Edges, saved: Any, shape: Any, dtype: Any) -> Node:
    node = Node()
    node.order, node.rule, node.edges = tick(), rule, edges
    node.saved, node.shape, node.dtype = saved, shape, dtype
    return node


class _Leaf(Rule):
    name = "AccumulateGrad"


LEAF = _Leaf()


def make_leaf(tensor: Tensor) -> Node:
    """A node without edges. It refers to its tensor weakly, so the two form no cycle."""
    return make_node(LEAF, (), weakref.ref(tensor), tensor._data.shape, tensor._data.dtype)


class Bundle(dict[int, Any]):
    """The gradient of a node with several results: those that have arrived, by position."""


class _Result(Rule):
    """One of several results. Its own node keeps every edge a bare node, with no position."""

    def __init__(self, name: str, position: int) -> None:
        self.name, self.position = name, position

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        return (Bundle({self.position: grad}),)


def make_shared(rule: Rule, edges: Edges, saved: Any, results: Sequence[Any]) -> Node:
    """The node of a call with several results, given their payloads. It receives a `Bundle`."""
    slots = [[result.shape, result.dtype, None] for result in results]
    return make_node(rule, edges, saved, slots, None)


def result_node(shared: Node, position: int) -> Node:
    """The node of one result of `shared`, made anew only if the earlier one is gone."""
    shape, dtype, earlier = slot = shared.shape[position]
    node: Node | None = earlier and earlier()
    if node is None:
        node = make_node(_Result(shared.rule.name, position), (shared,), (), shape, dtype)
        slot[2] = weakref.ref(node)
    return node


class RemovableHandle:
    """Removes a hook when asked to, or at the end of a `with` block."""

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self.id = hooks, -tick()
        while self.id in hooks:  # an unpickled module brings the keys of another process
            self.id += 1
        hooks[self.id] = hook

    def _run_last(self) -> None:
        self._hooks[self.id] = self._hooks.pop(self.id)

    def remove(self) -> None:
        self._hooks.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def add_hook(node: Node, hook: Hook) -> RemovableHandle:
    """Hooks go on a private copy of the rule, so that nodes without any pay nothing."""
    hooks = node.rule.hooks
    if hooks is None:
        node.rule = copy.copy(node.rule)
        hooks = node.rule.hooks = {}
    return RemovableHandle(hooks, hook)
