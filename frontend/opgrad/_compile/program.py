"""A traced function as one node of the graph, with code for both directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture.recorder import Recorder
from opgrad._compile.graph.ir import Graph, Value
from opgrad._compile.lower.emit import Code, emit
from opgrad_runtime.autograd.prepared import Prepared, Scope
from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.base.graph import Edges, Node, Rule, make_node, make_shared, result_node
from opgrad_runtime.base.memory import owner, written_since
from opgrad_runtime.base.state import GradMode, quiet
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.transforms.gradient import GradLevel


class Program(Rule):
    name = "CompiledFunctionBackward"
    holds_values = True

    def __init__(self, graph: Graph, outputs: Sequence[Value], written: Sequence[int]) -> None:
        self.graph, self.outputs, self.written = graph, outputs, written
        self.tracked = [i for i, value in enumerate(graph.inputs) if value.requires_grad]
        self.live = tuple(i for i, value in enumerate(outputs) if value.requires_grad)
        self.draws = graph.draws
        self.prepares = any(call.op.prepares is not None for call in graph.calls)
        # Code is made for the outputs that got a gradient last time: zeros for the others
        # could turn into NaN, and would cost time.
        self.wanted = self.live
        self._codes: dict[tuple[int, ...], Code] = {}

    def code(self, inputs: Sequence[Tensor]) -> Code:
        wanted = self.wanted
        if wanted not in self._codes:
            outputs = [*self.outputs, *self.draws]
            with GradMode(False):
                self._codes[wanted] = (
                    self._differentiated(inputs, outputs, wanted)
                    if self.live
                    else emit(self.graph, self.graph.inputs, outputs)
                )
        return self._codes[wanted]

    def _differentiated(
        self, inputs: Sequence[Tensor], outputs: Sequence[Value], wanted: Sequence[int]
    ) -> Code:
        """Trace the graph again under `func.grad`, which runs the operators' own formulas."""
        recorder = Recorder(rehearsal=True)
        plain = [wrap(tensor._data.view()) for tensor in inputs]
        seeds = [wrap(np.ones(outputs[i].shape, outputs[i].dtype)) for i in wanted]
        values = [recorder.admit(tensor).value for tensor in (*plain, *seeds)]
        with recorder.watching():
            with GradLevel() as level:
                given = [level.watch(t) if i in self.tracked else t for i, t in enumerate(plain)]
                results = self.graph.replay(
                    dict(zip(self.graph.inputs, given, strict=True)), outputs
                )
                roots = [level.node_of(results[i]) for i in wanted]
                leaves = [given[i]._node for i in self.tracked]
                made = [recorder.value(level.lower(result)) for result in results]
            try:
                grads = level.pull_back(roots, seeds, leaves, retain_graph=False)
                gradients = [None if grad is None else recorder.value(grad) for grad in grads]
            except Exception as error:  # backward will raise it, if it is ever run
                recorder.give_up(str(error))
        if recorder.failure or len(recorder.graph.inputs) > len(values):
            return emit(self.graph, self.graph.inputs, outputs)
        return emit(recorder.graph, values[: len(plain)], made, values[len(plain) :], gradients)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        code, wanted = self.code(inputs), self.wanted
        arrays = [tensor._data for tensor in inputs]
        for position in self.written if self.live else ():
            arrays[position] = arrays[position].copy()  # backward needs it as it was
        prepared = None
        if self.prepares:
            scope = Scope(None, self.graph.keeps_prepared, sees_writes=False)
            with scope.running():
                (made, saved), prepared = quiet().run(code.forward, *arrays), scope.prepared
        else:
            made, saved = quiet().run(code.forward, *arrays)
        count = len(self.outputs)
        results = [wrap(each) for each in _unshared(made[:count], arrays)]
        if self.live:
            edges = [inputs[position]._node for position in self.tracked]
            kept = (*saved, _Call(code, wanted, arrays, made[count:], prepared))
            chosen = [results[position]._data for position in self.live]
            if len(chosen) == 1:
                results[self.live[0]]._node = make_node(
                    self, edges, kept, chosen[0].shape, chosen[0].dtype
                )
            else:
                shared = make_shared(self, edges, kept, chosen)
                for place, position in enumerate(self.live):
                    results[position]._node = result_node(shared, place)
        return results

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        if not self.prepares:
            return self._backward(node, grad, tape)
        with Scope(node.saved[-1].prepared, keeps=True, sees_writes=False).running():
            return self._backward(node, grad, tape)

    def _backward(self, node: Node, grad: Any, tape: Tape) -> Sequence[Any]:
        *saved, call = node.saved
        by_result = {0: grad} if len(self.live) == 1 else grad
        seeds = {self.live[i]: by_result[i] for i in sorted(by_result)}
        self.wanted = tuple(seeds)
        plain = tape.bare and not any(seed._tag.key for seed in seeds.values())
        if plain and call.code.backward is not None and call.wanted == tuple(seeds):
            grads = call.code.backward(saved, *[seed._data for seed in seeds.values()])
            return [None if each is None else wrap(each) for each in _unshared(grads, saved)]
        return self._uncompiled(node, call, seeds, tape)

    def _uncompiled(
        self, node: Node, call: _Call, seeds: dict[int, Tensor], tape: Tape
    ) -> Sequence[Any]:
        """Differentiate the graph operator by operator, which serves every order and level."""
        if any(written_since(array, node.order) for array in call.inputs):
            raise RuntimeError(
                "an input of a compiled function has since been modified by an inplace operation"
            )
        history = dict(zip(self.tracked, node.edges, strict=True))
        inputs = [tape.restore(array, history.get(i)) for i, array in enumerate(call.inputs)]
        with GradLevel() as level:
            given = [level.watch(t) if i in history else t for i, t in enumerate(inputs)]
            known = zip(
                [*self.graph.inputs, *self.draws], [*given, *map(wrap, call.draws)], strict=True
            )
            results = self.graph.replay(dict(known), [self.outputs[i] for i in seeds])
            roots, leaves = list(map(level.node_of, results)), [given[i]._node for i in history]
        return level.pull_back(roots, list(seeds.values()), leaves, retain_graph=False)


class _Call:
    """What backward needs of one call, besides what its code saved."""

    __slots__ = ("code", "draws", "inputs", "prepared", "wanted")

    def __init__(
        self,
        code: Code,
        wanted: Any,
        inputs: Sequence[Any],
        draws: Sequence[Any],
        prepared: Prepared | None,
    ) -> None:
        self.prepared = prepared
        self.code, self.wanted, self.inputs, self.draws = code, wanted, inputs, draws


def _unshared(arrays: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Merging equal work, or skipping a copy, must not make two tensors share memory."""
    taken = {id(each if each.base is None else owner(each)) for each in others}
    found = []
    for array in arrays:
        if array is not None:
            block = id(array if array.base is None else owner(array))
            if block in taken or not array.flags.writeable or 0 in array.strides:
                array = array.copy()
            else:
                taken.add(block)
        found.append(array)
    return found
