"""The backward pass: visit nodes from newest to oldest, adding up their gradients."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import buffers, casts, pointwise
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.autograd.accumulation import as_tensor, copy_of, deposit
from opgrad_runtime.autograd.tape import Tape, check_saved
from opgrad_runtime.base.dtypes import FLOAT16, FLOAT32
from opgrad_runtime.base.graph import LEAF, LISTED, NO_EDGE, RELEASED, Bundle, Edges, Node, behind
from opgrad_runtime.base.memory import writes
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import ERROR_STATE, IGNORE_ERRORS
from opgrad_runtime.tensor.tensor import Tensor, describe, wrap

_ndarray = np.ndarray


class BackwardPass:
    """One pass. On a bare tape a dense CPU gradient is an array; any other is a tensor."""

    __slots__ = ("found", "is_plain", "owned", "pending", "release", "tape", "targets", "useful")

    def __init__(self, tape: Tape, retain_graph: bool, targets: Collection[Node] | None) -> None:
        self.tape, self.release, self.targets = tape, not retain_graph, targets
        self.found: dict[Node, Tensor] = {}
        self.owned: set[Node] = set()  # nodes whose pending gradient may be changed in place

    def run(self, roots: Sequence[Node], grads: Sequence[Tensor]) -> dict[Node, Tensor]:
        """Return the gradients that reach the targets or, given none, add to the leaves' `grad`."""
        nodes, self.pending, self.useful = behind(roots, self.targets)
        # Whether the quick tier applies: every gradient so far is an array, every node is needed,
        # and only the gradients of leaves are kept.
        self.is_plain = self.tape.bare and self.useful is None
        errors = ERROR_STATE.get()
        try:
            ERROR_STATE.set(IGNORE_ERRORS)  # inside `try`, so that Ctrl-C cannot skip the reset
            for position, root in enumerate(roots):
                self.send(root, self.unwrap(grads[position]))
            self._visit_all(nodes)
        finally:
            ERROR_STATE.set(errors)
        return self.found

    def _visit_all(self, nodes: list[Node]) -> None:
        take, pending, release = self.pending.pop, self.pending, self.release
        horizon, owned = self._horizon(), self.owned
        for node in nodes:
            grad = take(node)
            rule = node.rule
            if grad is None:
                continue
            if (
                rule.quick is not None
                and node.order < horizon
                and node.second_saved is not RELEASED
            ):
                try:
                    rule.quick(grad, node, pending)
                except Exception as error:
                    raise rule.blame(error) from error.__cause__
            elif rule.is_routine and node.order < horizon and (saved := node.saved) is not None:
                first, second = node.first_edge, node.second_edge
                if second is not NO_EDGE:
                    edges = first if second is LISTED else (first, second)
                    self._step_on_arrays(node, grad, edges, saved)
                elif (
                    rule.add_into is not None
                    and first in owned
                    and type(total := pending[first]) is _ndarray
                ):
                    rule.add_into(total, grad, saved)
                else:
                    self._step_on_arrays(node, grad, (first,), saved)
            elif rule is LEAF and self.targets is not None:
                self.found[node] = grad if type(grad) is Tensor else wrap(grad)
                continue
            else:
                self._visit(node, grad)
                horizon = self._horizon()
                continue
            if rule.holds_values and release:
                node.first_saved, node.second_saved = None, RELEASED

    def _horizon(self) -> float:
        """The time of the last write.

        Newer nodes may take the quick tier: their values are intact.
        """
        return writes.latest if self.is_plain else -math.inf

    def _visit(self, node: Node, grad: Any) -> None:
        rule, edges, targets = node.rule, node.edges, self.targets
        if rule.hooks:
            grad = self._run_hooks(node, grad)
        if targets is not None:
            if node in targets:
                self.owned.discard(node)
                self.found[node] = as_tensor(grad)
            if self.useful is not None:
                edges = [edge if edge in self.useful else None for edge in edges]
                if not any(edges):
                    return
        if not edges:
            leaf = node.saved() if targets is None else None
            # Skip a leaf that was frozen after the forward pass.
            if leaf is not None and (leaf._node or leaf.requires_grad):
                deposit(leaf, grad, node in self.owned)
            return
        if rule.holds_values and (node.saved is None or writes.latest < node.order):
            check_saved(node)
        if rule.on_arrays is None or not self.tape.bare or type(grad) is Tensor:
            self._step_on_tensors(node, as_tensor(grad), edges)
        elif rule.consumes:
            self._consume(node, grad, edges)
        else:
            self._step_on_arrays(node, grad, edges, node.saved)
        if rule.holds_values and self.release:
            node.saved = None

    def _step_on_arrays(self, node: Node, grad: Any, edges: Edges, saved: Any) -> None:
        rule, pending = node.rule, self.pending
        if rule.add_into is not None:
            total = pending[edges[0]]
            if type(total) is not _ndarray or edges[0] not in self.owned:
                total = self._buffer(edges[0], grad)
            if total is not None:
                rule.add_into(total, grad, saved)
                return
        if node.dtype is FLOAT16:  # or else NumPy takes a count above 65,504 as infinite
            grad = casts.converted(grad, FLOAT32)
        try:
            grads = rule.on_arrays(grad, edges, saved)  # type: ignore[misc]
        except Exception as error:
            raise rule.blame(error) from error.__cause__
        given, position = grad, -1
        for grad in grads:
            position += 1  # quicker than `zip`
            edge = edges[position]
            if edge is None or grad is None:
                continue
            try:
                fits = grad.shape == edge.shape and grad.dtype is edge.dtype
            except AttributeError:
                fits = False
            if not fits:
                grad = rule.fit(node, position, grad)
            if pending[edge] is None:
                pending[edge] = grad
                is_large = edge.rule is LEAF and given.size >= limits.large
                if is_large and rule.gives_away(node, position, given, grads):
                    self.owned.add(edge)
            elif edge in self.owned:
                pending[edge] += grad
            else:
                self.send(edge, grad)

    def _step_on_tensors(self, node: Node, grad: Any, edges: Edges) -> None:
        rule = node.rule
        try:
            grads = rule.on_tensors(node, grad, edges, self.tape)
        except Exception as error:
            raise rule.blame(error) from error.__cause__
        for position, each in enumerate(grads):
            edge = edges[position]
            if edge is None or each is None:
                continue
            if type(each) is not Bundle:
                data = each._data if isinstance(each, Tensor) else None
                fits = data is not None and data.shape == edge.shape and data.dtype == edge.dtype
                each = self.unwrap(each if fits else rule.fit(node, position, each))
            self.send(edge, each)

    def unwrap(self, grad: Tensor) -> Any:
        if self.tape.bare and not grad._tag.key:
            return grad._data
        self.is_plain = False
        return grad if type(grad) is Tensor else roles.alias(grad)

    def send(self, node: Node, grad: Any) -> None:
        earlier = self.pending[node]
        if earlier is None:
            self.pending[node] = grad
        elif type(grad) is Bundle:
            for position, each in grad.items():
                before = earlier.get(position)
                earlier[position] = each if before is None else roles.add(before, each)
        elif type(grad) is Tensor or type(earlier) is Tensor:
            self.pending[node] = self.unwrap(roles.add(as_tensor(earlier), as_tensor(grad)))
            self.owned.discard(node)
        elif node in self.owned:
            self.pending[node] += grad
        else:
            is_small = grad.size < limits.large
            self.pending[node] = (
                earlier + grad if is_small else pointwise.arithmetic(operator.add, earlier, grad)
            )
            self.owned.add(node)

    def _buffer(self, node: Any, grad: Any) -> Any:
        """The pending gradient of `node` as an array to add into, or None if that saves nothing."""
        total = self.pending[node]
        if type(total) is Tensor:
            return None
        if total is None:
            size = math.prod(node.shape)
            if grad.size >= size:
                return None
            total = (np.zeros if size < limits.large else buffers.zeros)(node.shape, node.dtype)
        else:
            total = copy_of(total)
        self.pending[node] = total
        self.owned.add(node)
        return total

    def _consume(self, node: Node, grad: Any, edges: Edges) -> None:
        assert node.rule.on_arrays is not None
        own = grad if type(grad) is _ndarray and node in self.owned else copy_of(grad)
        for edge, each in zip(edges, node.rule.on_arrays(own, edges, node.saved), strict=True):
            if edge is not None:
                first = self.pending[edge] is None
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
