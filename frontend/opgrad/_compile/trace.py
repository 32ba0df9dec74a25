"""One traced call, and how to repeat its outputs and its writes for other tensors."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from typing import Any

from opgrad._compile.guards import SIMPLE, Guards
from opgrad._compile.program import Program
from opgrad._compile.recorder import Block, Recorder
from opgrad._trees import flatten, unflatten
from opgrad_runtime.backends import Device
from opgrad_runtime.dtypes import DType
from opgrad_runtime.layering import base_of, current
from opgrad_runtime.memory import owner
from opgrad_runtime.state import Recording
from opgrad_runtime.tensor import Size, Tensor
from opgrad_runtime.writes import assign

_LASTING = (*SIMPLE, Size, DType, Device)  # outputs that one call can share with the next


def look_of(tensor: Tensor) -> tuple[Any, ...] | None:
    """All that a trace depends on, or None for a tensor that compiled code cannot take."""
    if tensor._gate.key and current(tensor)._gate.key:
        return None
    data = tensor._data
    return data.shape, data.strides, data.dtype, tensor._node is None


class Trace:
    """Runs `call` under a recorder. Unless `failure` is set, `run` can then stand for it."""

    program: Program

    def __init__(
        self,
        function: Any,
        call: Callable[[], Any],
        leaves: Sequence[Any],
        tensors: Sequence[Tensor],
    ) -> None:
        recorder, before = Recorder(), Guards(function, leaves, ())
        for tensor in tensors:
            recorder.admit(tensor)
        with recorder.watching():
            self.result = call()
            outputs, self._structure = flatten(self.result)
            self._others: list[Any] = [
                None if isinstance(each, Tensor) else each for each in outputs
            ]
            if not all(isinstance(each, _LASTING) for each in self._others):
                recorder.give_up(
                    "it returns an object that is not a tensor, a number or a container"
                )
            made = {i: each for i, each in enumerate(outputs) if isinstance(each, Tensor)}
            if any(look_of(tensor) is None for tensor in made.values()):
                recorder.give_up(
                    "it returns a tensor of a transform, or one that is not on the CPU"
                )
            for tensor in () if recorder.failure else made.values():
                recorder.value(tensor)  # which checks its history
            blocks = {} if recorder.failure else {i: recorder.block(t) for i, t in made.items()}
        sources = [block.source for block in recorder.inputs if block.source is not None]
        if any(recorder.known(t) is not b for t, b in zip(sources, recorder.inputs, strict=True)):
            recorder.give_up("it replaces the array of an input, or two inputs have one array")
        self.escaped = not recorder.failure and _escaped(recorder, list(made.values()))
        self._arguments, self._captured = len(tensors), sources[len(tensors) :]
        self._looks = [look_of(tensor) for tensor in self._captured]
        self._guards = Guards(function, leaves, sources)
        self.escaped |= not recorder.failure and self._guards.differ_from(before)
        if not recorder.failure:
            self._plan(recorder, blocks)
        self.failure = recorder.failure

    def _plan(self, recorder: Recorder, blocks: dict[int, Block]) -> None:
        """An output that shares memory with an input or another output is taken as a view again."""
        inputs = {block: i for i, block in enumerate(recorder.inputs)}
        self._written = [i for block, i in inputs.items() if block.writes]
        computed = [recorder.inputs[i] for i in self._written]
        roots = [block.root for block in blocks.values()]
        self._places = []  # for each output: its position, the tensor to start from, and steps
        for position, block in blocks.items():
            shared = block.root in inputs or roots.count(block.root) > 1
            start, steps = (block.root, block.steps()) if shared else (block, [])
            if start not in inputs and start not in computed:
                computed.append(start)
            index = inputs[start] if start in inputs else len(inputs) + computed.index(start)
            self._places.append((position, index, steps))
        self.program = Program(recorder.graph, [block.value for block in computed], self._written)
        if recorder.hid_a_write and self.program.live:
            recorder.give_up("it writes, unrecorded, to a tensor that it also differentiates")

    def inputs(self, tensors: Sequence[Tensor]) -> list[Tensor] | None:
        """The arguments and the captured tensors, or None if this trace is not for them."""
        found = self._guards.resolve([*tensors, *self._captured], self._arguments)
        if found is None or (
            self._looks and list(map(look_of, found[self._arguments :])) != self._looks
        ):
            return None
        return found

    def writes_to_shared_memory(self, inputs: Sequence[Tensor]) -> bool:
        if not self._written:
            return False
        blocks = [id(owner(tensor._data)) for tensor in inputs]
        return any(blocks.count(blocks[position]) > 1 for position in self._written)

    def run(self, inputs: list[Tensor]) -> Any:
        results = self.program(inputs)
        for position, value in zip(self._written, results, strict=False):
            with Recording(value._node is not None):
                assign(inputs[position], value)
        outputs, tensors = list(self._others), inputs + results
        for position, index, steps in self._places:
            outputs[position] = tensors[index]
            for step in steps:
                outputs[position] = step.apply(outputs[position])
        return outputs[0] if self._structure is None else unflatten(self._structure, outputs)


def _escaped(recorder: Recorder, outputs: Sequence[Tensor]) -> bool:
    """Whether the call left a tensor in Python state, which compiled code would not update."""
    sources = [block.source for block in recorder.inputs if block.source is not None]
    expected = {id(each) for tensor in (*outputs, *sources) for each in (tensor, base_of(tensor))}

    def any_left() -> bool:
        return any(t is not None and id(t) not in expected for t in (r() for r in recorder.results))

    if any_left():
        gc.collect()
    return any_left()
