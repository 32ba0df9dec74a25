"""The recorded graph: one node per value, each pointing at the nodes of its inputs."""

from __future__ import annotations

import copy
import functools
import operator
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from opgrad_runtime.base.state import tick

if TYPE_CHECKING:
    from opgrad_runtime.autograd.tape import Tape
    from opgrad_runtime.tensor.tensor import Tensor

Edges: TypeAlias = Sequence["Node | None"]
Hook: TypeAlias = Callable[["Tensor"], "Tensor | None"]

_order, _edges = operator.attrgetter("order"), operator.attrgetter("edges")
# In place of a node's second edge: it has only one, or `first_edge` is the sequence of all.
NO_EDGE, LISTED = object(), object()
# In place of its second saved value, as is `LISTED`: it has only one, or none any more.
ONE_SAVED, RELEASED = object(), object()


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
    # Quick tier. (grad, node, pending): `on_arrays` for small real arrays; it adds to `pending`.
    quick: Callable[..., None] | None = None
    # Quick tier. Whether the engine may call `add_into` or `on_arrays` without its checks.
    is_routine = False
    hooks: dict[int, Hook] | None = None

    def variant(self, **changes: Any) -> Self:
        """A copy with other fields.

        It stays out of the quick tier, unless `changes` say otherwise.
        """
        made = copy.copy(self)
        for name, value in {"is_routine": False, "quick": None, **changes}.items():
            setattr(made, name, value)
        return made

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        """One gradient or None per edge. Edges that are not wanted are None in `edges`."""
        raise NotImplementedError

    def gives_away(self, node: Node, position: int, grad: Any, grads: Sequence[Any]) -> bool:
        """Whether the leaf at `position` may keep what `on_arrays` made of `grad`, uncopied."""
        return False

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
    """A step of the backward pass. Generated code fills the slots in place.

    One or two edges lie in the node itself, and so do as many saved values. Each new tuple would
    bring the cycle collector's next pass over the whole process nearer.
    """

    __slots__ = (
        "__weakref__", "dtype", "first_edge", "first_saved", "order", "rule", "second_edge",
        "second_saved", "shape",
    )  # fmt: skip
    order: int
    rule: Rule
    first_edge: Any
    second_edge: Any  # or `NO_EDGE`, or `LISTED`
    first_saved: Any
    second_saved: Any  # or `ONE_SAVED`, `LISTED` or `RELEASED`
    shape: Any
    dtype: Any

    @property
    def edges(self) -> Edges:
        first, second = self.first_edge, self.second_edge
        return first if second is LISTED else (first,) if second is NO_EDGE else (first, second)

    @property
    def saved(self) -> Any:
        """What the rule needs, or None once that is released."""
        second = self.second_saved
        if second is LISTED or second is RELEASED:
            return self.first_saved
        return (self.first_saved,) if second is ONE_SAVED else (self.first_saved, second)

    @saved.setter
    def saved(self, saved: Any) -> None:
        self.first_saved, self.second_saved = saved, RELEASED if saved is None else LISTED

    def name(self) -> str:
        return self.rule.name

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        return tuple((edge, 0) for edge in self.edges)

    def __repr__(self) -> str:
        return f"<{self.rule.name}>"


def make_node(
    rule: Rule, edges: Edges, saved: Any, shape: Any, dtype: Any, kind: type[Node] = Node
) -> Node:
    node = kind()
    node.order, node.rule, node.first_edge, node.second_edge = tick(), rule, edges, LISTED
    node.first_saved, node.second_saved, node.shape, node.dtype = saved, LISTED, shape, dtype
    return node


def behind(
    roots: Sequence[Node], targets: Collection[Node] | None
) -> tuple[list[Node], dict[Any, Any], set[Node] | None]:
    """The nodes that a pass from `roots` may visit, newest first, and a dict with them as keys.

    The third result holds those from which a target can be reached. It is None if that is all of
    them, and only leaves are targets.
    """
    seen: dict[Any, Any] = dict.fromkeys(roots)
    nodes, oldest, is_whole = [*seen], 0, True
    seen[None] = seen[NO_EDGE] = None
    if targets:
        oldest = max(map(_order, targets))
        is_whole = not any(map(_edges, targets))
    for node in nodes:  # the list grows as edges are followed
        first, second = node.first_edge, node.second_edge
        if node.order >= oldest or (second is LISTED and not first):
            is_whole = is_whole and (targets is None or node in targets)
        elif second is LISTED:
            for edge in first:
                if edge not in seen:
                    seen[edge] = None
                    nodes.append(edge)
        else:
            if first not in seen:
                seen[first] = None
                nodes.append(first)
            if second not in seen:
                seen[second] = None
                nodes.append(second)
    nodes.sort(key=_order)
    if is_whole:
        return nodes, seen, None
    useful = set(targets or ())
    for node in reversed(nodes):
        if not useful.isdisjoint(node.edges):
            useful.add(node)
    return nodes, seen, useful


class _Leaf(Rule):
    name = "AccumulateGrad"


LEAF = _Leaf()


def make_leaf(tensor: Tensor) -> Node:
    """A node without edges. It refers to its tensor weakly, so the two form no cycle."""
    return make_node(LEAF, (), weakref.ref(tensor), tensor._data.shape, tensor._data.dtype)


class Bundle(dict[int, Any]):
    """The gradient of a node with several results: those that have arrived, by position."""


class _Result(Rule):
    """One of several results. Each has its own node, so that an edge needs no result index."""

    def __init__(self, name: str, position: int) -> None:
        self.name, self.position = name, position

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        return (Bundle({self.position: grad}),)


_result_rule = functools.lru_cache(maxsize=1024)(_Result)


def make_shared(
    rule: Rule, edges: Edges, saved: Any, results: Sequence[Any], kind: type[Node] = Node
) -> Node:
    """The node of a call with several results, given their payloads. It receives a `Bundle`."""
    slots = [[result.shape, result.dtype, None] for result in results]
    return make_node(rule, edges, saved, slots, None, kind)


def result_node(shared: Node, position: int) -> Node:
    """The node of one result of `shared`, made anew only if the earlier one is gone."""
    shape, dtype, earlier = slot = shared.shape[position]
    node: Node | None = earlier and earlier()
    if node is None:
        node = make_node(
            _result_rule(shared.rule.name, position), (shared,), (), shape, dtype, type(shared)
        )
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
        hooks = {}
        node.rule = node.rule.variant(hooks=hooks)
    return RemovableHandle(hooks, hook)
