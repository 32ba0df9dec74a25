"""The backward pass: visit nodes from newest to oldest, adding up their gradients."""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from typing import Any

import numpy as np

from opgrad_runtime.backends import PAYLOADS
from opgrad_runtime.compiled import buffers, copies, pointwise
from opgrad_runtime.compiled.policy import limits
from opgrad_runtime.graph import Bundle, Edges, Node
from opgrad_runtime.memory import note_write, owner, writes, written_since
from opgrad_runtime.roles import roles
from opgrad_runtime.tape import Tape
from opgrad_runtime.tensor import Tensor, bottom, describe, layers, wrap

_DEPOSITING = threading.RLock()  # passes on several threads may share a leaf


def as_tensor(grad: Any) -> Any:
    return grad if isinstance(grad, Tensor | Bundle) else wrap(grad)


class BackwardPass:
    """One pass. On a bare tape a dense CPU gradient is an array; any other is a tensor."""

    def __init__(self, tape: Tape, retain_graph: bool) -> None:
        self.tape, self.retain_graph = tape, retain_graph
        self.pending: dict[Node, Any] = {}
        self.queue: list[tuple[int, Node]] = []
        self.owned: set[Node] = set()  # whose pending array nothing else refers to

    def run(
        self,
        roots: Sequence[Node],
        grads: Sequence[Tensor],
        targets: Collection[Node] | None,
        prune: bool = True,
    ) -> dict[Node, Tensor]:
        """Return the gradients that reach `targets` or, given none, add to the leaves' `grad`.

        `prune` first finds the edges that reach no target, to skip them.
        """
        for root, grad in zip(roots, grads, strict=True):
            self.send(root, self.unwrap(grad))
        with np.errstate(all="ignore"):
            return self._visit(targets, _useful(roots, targets) if targets and prune else None)

    def _visit(
        self, targets: Collection[Node] | None, useful: set[Node] | None
    ) -> dict[Node, Tensor]:
        pending, queue, owned = self.pending, self.queue, self.owned
        bare, release = self.tape.bare, not self.retain_graph
        found = {}
        while queue:
            node = heappop(queue)[1]
            grad, rule, edges = pending.pop(node), node.rule, node.edges
            if rule.hooks:
                grad = self._run_hooks(node, grad)
            if targets is not None:
                if node in targets:
                    owned.discard(node)
                    found[node] = as_tensor(grad)
                if useful is not None:
                    edges = [edge if edge in useful else None for edge in edges]
                    if not any(edges):
                        continue
            if not edges:
                leaf = node.saved() if targets is None else None
                if leaf is not None and (leaf._node or leaf.requires_grad):  # not since frozen
                    deposit(leaf, grad, node in owned)
                continue
            saved, holds_values = node.saved, rule.holds_values
            if holds_values and (saved is None or writes.latest < node.order):
                _check_saved(node)

            formula, add_into = rule.on_arrays, rule.add_into
            if not bare or type(grad) is Tensor:
                formula = add_into = None
            if add_into is not None and (total := self._buffer(edges[0])) is not None:
                add_into(total, grad, saved)
            elif formula is not None and rule.consumes:
                self._consume(node, grad, edges)
            elif formula is not None:
                try:
                    grads = formula(grad, edges, saved)
                except Exception as error:
                    raise rule.blame(error) from error.__cause__
                position = -1
                for grad in grads:
                    position += 1
                    edge = edges[position]
                    if edge is None or grad is None:
                        continue
                    try:
                        fits = grad.shape == edge.shape and grad.dtype is edge.dtype
                    except AttributeError:
                        fits = False
                    if not fits:
                        grad = rule.fit(node, position, grad)
                    if edge not in pending:
                        pending[edge] = grad
                        heappush(queue, (edge.order, edge))
                    elif edge in owned:
                        pending[edge] += grad
                    else:
                        self.send(edge, grad)
            else:
                self._step_on_tensors(node, as_tensor(grad), edges)
            if holds_values and release:
                node.saved = None
        return found

    def _step_on_tensors(self, node: Node, grad: Any, edges: Edges) -> None:
        rule = node.rule
        try:
            grads = rule.on_tensors(node, grad, edges, self.tape)
        except Exception as error:
            raise rule.blame(error) from error.__cause__
        for position, (edge, each) in enumerate(zip(edges, grads, strict=True)):
            if edge is None or each is None:
                continue
            if type(each) is not Bundle:
                data = each._data if isinstance(each, Tensor) else None
                fits = data is not None and data.shape == edge.shape and data.dtype == edge.dtype
                each = self.unwrap(each if fits else rule.fit(node, position, each))
            self.send(edge, each)

    def unwrap(self, grad: Tensor) -> Any:
        if self.tape.bare and not grad._gate.key:
            return grad._data
        return grad if type(grad) is Tensor else roles.alias(grad)

    def send(self, node: Node, grad: Any) -> None:
        earlier = self.pending.get(node)
        if earlier is None:
            self.pending[node] = grad
            heappush(self.queue, (node.order, node))
        elif type(grad) is Bundle:
            for position, each in grad.items():
                before = earlier.get(position)
                earlier[position] = each if before is None else roles.add(before, each)
        elif type(grad) is Tensor or type(earlier) is Tensor:
            self.pending[node] = self.unwrap(roles.add(as_tensor(earlier), as_tensor(grad)))
            self.owned.discard(node)
        elif node in self.owned:
            earlier += grad
        else:
            total = earlier + grad if grad.size < limits.large else pointwise.add(earlier, grad)
            self.pending[node] = total
            if type(total) is np.ndarray:
                self.owned.add(node)

    def _buffer(self, node: Node | None) -> Any:
        """The pending gradient of `node` as an array to add into, or None if it is a tensor."""
        assert node is not None
        total = self.pending.get(node)
        if node in self.owned:
            return total
        if type(total) is Tensor:
            return None
        if total is None:
            is_small = math.prod(node.shape) < limits.large
            total = (np.zeros if is_small else buffers.zeros)(node.shape, node.dtype)
            self.send(node, total)
        else:
            total = self.pending[node] = _copy(total)
        self.owned.add(node)
        return total

    def _consume(self, node: Node, grad: Any, edges: Edges) -> None:
        assert node.rule.on_arrays is not None
        own = grad if node in self.owned else _copy(grad)
        for edge, each in zip(edges, node.rule.on_arrays(own, edges, node.saved), strict=True):
            if edge is not None:
                first = edge not in self.pending
                self.send(edge, each)
                if first and each is own:
                    self.owned.add(edge)

    def _run_hooks(self, node: Node, grad: Any) -> Any:
        assert node.rule.hooks is not None
        self.owned.discard(node)
        grad = roles.clone(as_tensor(grad))  # other edges may hold it too, and a hook may write
        for hook in list(node.rule.hooks.values()):
            changed = hook(grad)
            if changed is None:
                continue
            if not isinstance(changed, Tensor):
                raise TypeError(
                    f"a hook must return a tensor or None, not {type(changed).__name__}"
                )
            if (changed.shape, changed.dtype) != (grad.shape, grad.dtype):
                raise RuntimeError(
                    f"a hook was given {describe(grad)} but gave {describe(changed)}"
                )
            grad = changed
        return self.unwrap(grad)


def _copy(grad: Any) -> Any:
    return np.array(grad, order="C") if grad.size < limits.large else copies.copy(grad)


def deposit(leaf: Tensor, grad: Any, owned: bool = False) -> None:
    """Add to `leaf.grad`, which never shares memory with another gradient."""
    with _DEPOSITING:
        earlier = leaf._grad
        if isinstance(grad, Tensor):
            leaf._grad = roles.clone(grad) if earlier is None else roles.add(earlier, grad)
        elif earlier is None:
            leaf._grad = wrap(grad if owned else _copy(grad))
        elif earlier._gate.key or earlier._node is not None or 0 in earlier._data.strides:
            leaf._grad = roles.add(earlier, wrap(grad))
        else:
            earlier._data += grad
            note_write(earlier._data)


def unshared(grads: Sequence[Tensor | None], seeds: Sequence[Tensor]) -> list[Tensor | None]:
    """`grads`, copied where a write to one would change another, or one of `seeds`."""
    taken = {id(owner(bottom(seed)._data)) for seed in seeds}
    found = []
    for grad in grads:
        if grad is not None:
            block = id(owner(bottom(grad)._data))
            grad = roles.clone(grad) if block in taken else grad
            taken.add(block)
        found.append(grad)
    return found


def _useful(roots: Sequence[Node], targets: Collection[Node]) -> set[Node] | None:
    """The nodes from which a target can be reached, or None if that is all of them."""
    oldest = max([target.order for target in targets])
    seen, nodes, complete = set(roots), list(roots), True
    for node in nodes:  # it grows meanwhile
        if node.order > oldest or not node.edges:
            complete = complete and node in targets
            continue
        for edge in node.edges:
            if edge is not None and edge not in seen:
                seen.add(edge)
                nodes.append(edge)
    if complete:
        return None
    useful = set(targets)
    for node in sorted(seen, key=lambda node: -node.order):
        if not useful.isdisjoint(node.edges):
            useful.add(node)
    return useful


def _check_saved(node: Node) -> None:
    if node.saved is None:
        problem = (
            "released its saved values in an earlier backward pass; "
            "give that pass retain_graph=True to go through the graph again"
        )
    elif (value := overwritten(node)) is not None:
        value = value._data if isinstance(value, Tensor) else value
        problem = (
            f"needs a {value.dtype} tensor of shape {tuple(value.shape)} "
            "that has since been modified by an inplace operation; write to a clone"
        )
    else:
        return
    raise node.rule.locate(RuntimeError(f"{node.rule.name} {problem}"))


def overwritten(node: Node) -> Any:
    """A saved value that has been written to since `node` was made, or None."""
    for entry in node.saved:
        for value in entry if type(entry) is list else (entry,):
            payload = value
            if isinstance(value, Tensor):  # as a level saves them
                if any(layer._redefined < node.order for layer in layers(value)):
                    return value
                payload = bottom(value)._data
            if type(payload) in PAYLOADS and written_since(payload, node.order):
                return value
    return None
