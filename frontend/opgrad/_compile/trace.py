"""One traced call, and how to repeat its outputs and its writes for other tensors."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture.guards import SIMPLE, Check, is_value, metadata_of
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.recorder import Block, Recorder
from opgrad._compile.capture.trust import package_of
from opgrad._compile.capture.watcher import Watcher
from opgrad._compile.graph.ir import Value
from opgrad._compile.program import Program
from opgrad._compile.regions.region import calls_within
from opgrad._trees import flatten_plain, unflatten
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.state import GradMode, settings, state
from opgrad_runtime.tensor.tensor import Size, Tensor
from opgrad_runtime.tensor.unwrapping import base_of

_LASTING = (*SIMPLE, Size, DType, Device)  # outputs that one call can share with the next


class Trace:
    """Calls `function` under a recorder. Unless `failure` is set, the trace can stand for it."""

    program: Program
    has_served = False

    def __init__(self, function: Any, args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> None:
        reach = Reach(function, args, kwargs, tensors)
        recorder = Watcher(reach)
        modes, metadata = (state.recording, settings.default_float), list(map(metadata_of, tensors))
        for tensor in tensors:
            recorder.admit(tensor)
        with recorder.watching():
            self.result = recorder.run(lambda: function(*args, **kwargs))
            outputs, self._structure = flatten_plain(self.result)
            self._others: list[Any] = [
                None if isinstance(each, Tensor) else each for each in outputs
            ]
            if not all(isinstance(each, _LASTING) for each in self._others):
                recorder.give_up(
                    "it returns an object that is not a tensor, a number or a container"
                )
            made = {i: each for i, each in enumerate(outputs) if isinstance(each, Tensor)}
            if any(metadata_of(tensor) is None for tensor in made.values()):
                recorder.give_up(
                    "it returns a tensor of a transform, or one that is not on the CPU"
                )
            for tensor in () if recorder.failure else made.values():
                recorder.returned(tensor)
            blocks = {} if recorder.failure else {i: recorder.block(t) for i, t in made.items()}
        sources = [block.source for block in recorder.inputs if block.source is not None]
        if any(recorder.known(t) is not b for t, b in zip(sources, recorder.inputs, strict=True)):
            recorder.give_up("it replaces the array of an input, or two inputs have one array")
        self._locate(recorder, reach, sources[len(tensors) :])
        check, unchanged = reach.checks()
        self._check: Check | None = check
        self.guarded_objects = reach.objects
        written = {id(block.source) for block in recorder.inputs if block.writes}
        before = zip((*tensors, *reach.tensors), (*metadata, *reach.metadata), strict=True)
        found = unchanged(args, kwargs, tensors)
        self.changed_state = (
            found is None
            or list(map(id, found)) != list(map(id, reach.tensors))
            or any(metadata_of(t) != old for t, old in before if id(t) not in written)
            or modes != (state.recording, settings.default_float)
            or reach.filled_a_cache
            or (not recorder.failure and _escaped(recorder, list(made.values())))
        )
        if not recorder.failure:
            self._plan(recorder, blocks)
        self.failure, self.may_suppress = recorder.failure, recorder.may_suppress
        self.meets_a_transform = any(t._tag.level for t in reach.tensors)
        if self.failure or self.changed_state or self._written or recorder.graph.draws:
            recorder.catch_up()
        elif recorder.postponed:
            inputs = self.inputs(args, kwargs, list(tensors))
            assert inputs is not None
            self.result = self.finish(inputs, self.program(inputs))

    def _locate(self, recorder: Recorder, reach: Reach, captured: Sequence[Tensor]) -> None:
        """Decide where later calls get the objects and the tensors that the graph refers to."""
        held = [
            each for call in calls_within(recorder.graph.calls) for each in _objects_in(call.args)
        ]
        if not all(isinstance(each, np.ndarray) for each in held):
            reach.pin(object)
        elif held or any(block.is_borrowed for block in recorder.inputs):
            reach.pin(np.ndarray)
        self._metadata = reach.metadata
        if None in self._metadata:
            recorder.give_up("it uses a tensor of a transform, or one that is not on the CPU")
        # Each captured input is found again by the guards, or else kept.
        positions = {id(tensor): i for i, tensor in enumerate(reach.tensors)}
        self._kept = [tensor for tensor in captured if id(tensor) not in positions]
        positions |= {id(tensor): len(self._metadata) + i for i, tensor in enumerate(self._kept)}
        self._captured = [positions[id(tensor)] for tensor in captured]
        borrowed = {id(block.source) for block in recorder.inputs if block.is_borrowed}
        if any(id(tensor) not in borrowed for tensor in self._kept):
            recorder.give_up("it uses a tensor from a place that cannot be checked")

    def refuse(self, failure: tuple[str, str, int]) -> None:
        """Make every call of this signature run eagerly, unless another trace serves it."""
        self.failure, self._check = failure, None

    def _plan(self, recorder: Recorder, blocks: dict[int, Block]) -> None:
        """Plan the outputs. One that shares memory with an input or output is rebuilt as a view."""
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

    def inputs(self, args: Any, kwargs: Any, tensors: list[Tensor]) -> list[Tensor] | None:
        """The arguments and the captured tensors, or None if this trace is not for this call."""
        if self._check is None:
            return tensors
        found = self._check(args, kwargs, tensors)
        if found is None or (found and list(map(metadata_of, found)) != self._metadata):
            return None
        if not self._captured:
            return tensors
        found += self._kept
        return [*tensors, *map(found.__getitem__, self._captured)]

    def writes_to_shared_memory(self, inputs: Sequence[Tensor]) -> bool:
        if not self._written:
            return False
        blocks = [id(owner(tensor._data)) for tensor in inputs]
        return any(blocks.count(blocks[position]) > 1 for position in self._written)

    def finish(self, inputs: list[Tensor], results: list[Tensor]) -> Any:
        """Make the function's writes and its outputs from the results of `program`."""
        for position, value in zip(self._written, results, strict=False):
            with GradMode(value._node is not None):
                assign(inputs[position], value)
        outputs, tensors = list(self._others), inputs + results
        for position, index, steps in self._places:
            outputs[position] = tensors[index]
            for step in steps:
                outputs[position] = step.apply(outputs[position])
        return outputs[0] if self._structure is None else unflatten(self._structure, outputs)


def _objects_in(arg: Any) -> Iterator[Any]:
    """The parts of an operator's argument that can be, or lead to, the program's own objects."""
    if type(arg) in (list, tuple):
        for item in arg:
            yield from _objects_in(item)
        return
    is_runtimes = package_of(type(arg).__module__) in (
        "opgrad_modules",
        "opgrad_runtime",
    )  # as a generator is
    if not (isinstance(arg, Value) or is_value(arg) or is_runtimes):
        yield arg


def _escaped(recorder: Recorder, outputs: Sequence[Tensor]) -> bool:
    """Whether the call left a tensor in Python state, which compiled code would not update."""
    sources = [block.source for block in recorder.inputs if block.source is not None]
    expected = {id(each) for tensor in (*outputs, *sources) for each in (tensor, base_of(tensor))}

    def any_left() -> bool:
        return any(t is not None and id(t) not in expected for t in (r() for r in recorder.results))

    if any_left():
        gc.collect()
    return any_left()
