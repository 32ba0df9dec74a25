"""A traced function as one node of the graph, with code for both directions."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body, Graph, Value
from opgrad._compile.graph.staging import Unstageable, staged
from opgrad._compile.lower.executable import Executable, unshared
from opgrad._compile.lower.planning import is_lowerable, recomputed
from opgrad._compile.regions.region import calls_within, pieces
from opgrad._compile.rolling.scans import rolled
from opgrad_runtime.autograd.prepared import Prepared, Scope
from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.base.graph import Edges, Node, Rule, make_node, make_shared, result_node
from opgrad_runtime.base.memory import written_since
from opgrad_runtime.tensor.tensor import Tensor, wrap


class _Code(NamedTuple):
    forward: Executable  # from the inputs to the outputs, the draws and what backward needs
    backward: Executable | None  # from the inputs that it reads, those, and the cotangents
    read: list[int]


class Program(Rule):
    name = "CompiledFunctionBackward"
    holds_values = True

    def __init__(self, graph: Graph, outputs: Sequence[Value], written: Sequence[int]) -> None:
        self.outputs, self.written, self.draws = outputs, written, graph.draws
        self.body = Body(graph.inputs, [*outputs, *self.draws], graph.checks)
        self.tracked = [i for i, value in enumerate(graph.inputs) if value.requires_grad]
        self.live = tuple(i for i, value in enumerate(outputs) if value.requires_grad)
        self._keeps_prepared = graph.keeps_prepared
        self.prepares = any(call.op.prepares is not None for call in calls_within(self.body.calls))
        # Code is made for the outputs that got a gradient last time: zeros for the others
        # could turn into NaN, and would cost time.
        self.wanted = self.live
        self._codes: dict[tuple[int, ...], _Code] = {}

    @property
    def source(self) -> str:
        forward, backward, _ = self._code()
        return "\n\n".join(each.source for each in (forward, backward) if each)

    def _code(self) -> _Code:
        wanted = self.wanted
        if wanted not in self._codes:
            code = None
            if self.live:
                with contextlib.suppress(Unstageable, Exception):  # backward raises it, if it runs
                    code = self._differentiated(wanted)
            self._codes[wanted] = code or _Code(Executable(self._rolled(()), "forward"), None, [])
        return self._codes[wanted]

    def _rolled(self, wanted: Sequence[int]) -> Body:
        return rolled(self.body, is_lowerable, wanted)

    def _differentiated(self, wanted: Sequence[int]) -> _Code:
        """Stage the graph under `func.grad`, which runs the operators' own formulas."""
        body, count, missing = self._rolled(wanted), len(self.body.inputs), list[bool]()

        def both(*args: Tensor) -> list[Tensor]:
            seeds = dict(zip(wanted, args[count:], strict=True))
            results, grads = modes.pull_back(body, args[:count], self.tracked, seeds)
            missing.extend(each is None for each in grads)
            return [*results, *(each for each in grads if each is not None)]

        specs = [*self.body.inputs, *(self.outputs[i] for i in wanted)]
        whole = staged(both, specs, may_draw=True)
        (inputs, seeds), (outputs, grads) = (
            pieces(whole.inputs, count),
            pieces(whole.outputs, len(self.body.outputs)),
        )
        # Backward computes again what machine code does sooner than memory gives it back.
        again = recomputed(forward := Body(inputs, outputs).calls)
        kept = [x for call in forward if call not in again for x in call.results]
        calls = Body([*inputs, *kept, *seeds], grads).calls
        if any(call.op.random for call in calls):
            raise Unstageable("a formula draws random numbers")
        needed = {*grads, *(value for call in calls for value in call.operands)}
        read, kept = (
            [n for n, x in enumerate(inputs) if x in needed],
            [x for x in kept if x in needed],
        )
        given = iter(grads)
        backward = Body([*(inputs[n] for n in read), *kept, *seeds], grads)
        return _Code(
            Executable(Body(inputs, outputs + kept, whole.checks), "forward"),
            Executable(backward, "backward", [None if flag else next(given) for flag in missing]),
            read,
        )

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        wanted = self.wanted
        code, arrays = self._codes.get(wanted) or self._code(), [tensor._data for tensor in inputs]
        for position in self.written if self.live else ():
            arrays[position] = arrays[position].copy()  # backward needs it as it was
        prepared, count = None, len(self.outputs)
        if self.prepares:
            scope = Scope(None, self._keeps_prepared, sees_writes=False)
            with scope.running():
                made, prepared = code.forward(*arrays), scope.prepared
        else:
            made = code.forward(*arrays)
        results = [wrap(each) for each in unshared(made[:count], arrays)]
        if self.live:
            edges = [inputs[position]._node for position in self.tracked]
            last = count + len(self.draws)
            saved = [arrays[position] for position in code.read]
            kept = (*saved, *made[last:], _Call(code, wanted, arrays, made[count:last], prepared))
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
            grads = call.code.backward(*saved, *[seed._data for seed in seeds.values()])
            return [None if each is None else wrap(each) for each in unshared(grads, saved)]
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
        body = Body([*self.body.inputs, *self.draws], self.outputs)
        return modes.pull_back(body, [*inputs, *map(wrap, call.draws)], self.tracked, seeds)[1]


class _Call:
    """What backward needs of one call, besides what its code saved."""

    __slots__ = ("code", "draws", "inputs", "prepared", "wanted")

    def __init__(
        self,
        code: _Code,
        wanted: Any,
        inputs: Sequence[Any],
        draws: Sequence[Any],
        prepared: Prepared | None,
    ) -> None:
        self.prepared = prepared
        self.code, self.wanted, self.inputs, self.draws = code, wanted, inputs, draws
