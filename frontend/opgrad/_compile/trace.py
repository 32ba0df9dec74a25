"""One traced call, and how to repeat its outputs and its writes for other tensors."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad._compile.base_trace import BaseTrace, Outputs, held_objects, snapshot
from opgrad._compile.capture.guards import Guards, metadata_of
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.recorder import Block, Recorder
from opgrad._compile.capture.rehearsal import Rehearser, Relaxed, rehearse
from opgrad._compile.capture.watcher import Watcher
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import Unstageable
from opgrad._compile.program import Program
from opgrad._compile.signatures import modes_in_force
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import base_of


class _Recording(NamedTuple):
    recorder: Recorder
    outputs: Outputs
    blocks: dict[int, Block]  # of the outputs that are tensors, by position


class Trace(BaseTrace):
    """Calls `function` under a recorder. `varying` has the ids of the values to make inputs."""

    program: Program

    def __init__(
        self, function: Any, args: Any, kwargs: Any, tensors: Sequence[Tensor], varying: set[int]
    ) -> None:
        reach = Reach(function, args, kwargs, tensors)
        watcher = Watcher(reach)
        modes, metadata = modes_in_force(), list(map(metadata_of, tensors))
        watcher.admit_arguments(tensors)
        with watcher.watching():
            self.result = watcher.run(lambda: function(*args, **kwargs))
            outputs, made = Outputs.of(self.result)
            if not outputs.are_lasting:
                watcher.give_up(
                    "it returns an object that is not a tensor, a number or a container"
                )
            if any(metadata_of(tensor) is None for tensor in made.values()):
                watcher.give_up("it returns a tensor of a transform, or one that is not on the CPU")
            for tensor in () if watcher.failure else made.values():
                watcher.returned(tensor)
            blocks = {} if watcher.failure else {i: watcher.block(t) for i, t in made.items()}
        _check_inputs(watcher, reach)
        written = {id(block.source) for block in watcher.inputs if block.writes}
        before = zip((*tensors, *reach.tensors), (*metadata, *reach.metadata), strict=True)
        self.changed_state = (
            not reach.close()
            or any(metadata_of(t) != old for t, old in before if id(t) not in written)
            or modes != modes_in_force()
            or reach.filled_a_cache
            or (not watcher.failure and _escaped(watcher, list(made.values())))
        )
        recording, relaxed = _Recording(watcher, outputs, blocks), None
        if not watcher.failure:
            self._plan(recording)
        if watcher.failure or self.changed_state or written or watcher.graph.draws:
            watcher.catch_up()
        self.failure, self.may_suppress = watcher.failure, watcher.may_suppress
        self.meets_a_transform = any(t._tag.level for t in reach.tensors)
        if varying and not (self.failure or self.changed_state):
            start = functools.partial(_start, function, reach, recording)
            if found := rehearse(reach, varying, start):
                recording, relaxed = found
                self._plan(recording)
        self._guard(reach, recording.recorder, relaxed)
        if watcher.postponed:
            inputs = self.inputs(args, kwargs, tensors)
            if inputs is None:  # another thread has changed what it reads
                watcher.catch_up()
            else:
                self.result = self.finish(inputs, self.program(inputs))

    def _plan(self, recording: _Recording) -> None:
        """Plan the outputs. One that shares memory with an input or output is rebuilt as a view."""
        recorder, self._outputs, blocks = recording
        inputs = {block: i for i, block in enumerate(recorder.inputs)}
        self.written = [i for block, i in inputs.items() if block.writes]
        computed = [recorder.inputs[i] for i in self.written]
        roots = [block.root for block in blocks.values()]
        self._places = []  # for each output: its position, the tensor to start from, and steps
        for position, block in blocks.items():
            shared = block.root in inputs or roots.count(block.root) > 1
            start, steps = (block.root, block.steps()) if shared else (block, [])
            if start not in inputs and start not in computed:
                computed.append(start)
            index = inputs[start] if start in inputs else len(inputs) + computed.index(start)
            self._places.append((position, index, steps))
        self.program = Program(recorder.graph, [block.value for block in computed], self.written)
        is_alone = self._outputs.structure is None and not self.written
        self.gives_its_result = is_alone and self._places == [(0, len(inputs), [])]
        if recorder.hid_a_write and self.program.live:
            recorder.give_up("it writes, unrecorded, to a tensor that it also differentiates")

    def _guard(self, reach: Reach, recorder: Recorder, relaxed: Relaxed | None) -> None:
        """Build `inputs`. Each captured tensor is found again by the guards, or else kept."""
        borrows = any(block.is_borrowed for block in recorder.inputs)
        guards, names = self._guards(reach, relaxed, recorder.graph.calls, borrows=borrows)
        for tensor, metadata in zip(reach.tensors, reach.metadata, strict=True):
            guards.require_metadata(names[id(tensor)], metadata)
        inputs = []
        for block in () if self.failure else recorder.inputs[recorder.arguments :]:
            name = names.get(id(block.source)) or guards.constant(block.source)
            if block in recorder.fixed:
                guards.require(
                    f"{name}._data.tobytes() == {guards.constant(recorder.fixed[block])}"
                )
            if relaxed and self.program.live and id(block.source) in relaxed.arrays:
                name = f"{guards.constant(snapshot)}({name})"
            inputs.append(name)
        if relaxed and self.written:  # Python has read these arrays before any write
            arrays = [reach.variables[n] for n in relaxed.variables]
            for each in arrays:
                if type(each.value) is np.ndarray:
                    self._refuse_overlap(guards, each.expression, inputs, recorder.arguments)
        self._complete(guards, inputs, None if self.failure else self.program.body)

    def _refuse_overlap(
        self, guards: Guards, array: str, inputs: list[str], arguments: int
    ) -> None:
        overlaps = guards.constant(np.may_share_memory)
        for n in self.written:
            target = f"tensors[{n}]" if n < arguments else inputs[n - arguments]
            guards.require(f"not {overlaps}({array}, {target}._data)")

    def writes_to_shared_memory(self, inputs: Sequence[Tensor]) -> bool:
        blocks = [id(owner(tensor._data)) for tensor in inputs]
        return any(blocks.count(blocks[position]) > 1 for position in self.written)

    def finish(self, inputs: list[Tensor], results: list[Tensor]) -> Any:
        """Make the function's writes and its outputs from the results of `program`."""
        for position, value in zip(self.written, results, strict=False):
            with GradMode(value._node is not None):
                assign(inputs[position], value)
        made, tensors = {}, inputs + results
        for position, index, steps in self._places:
            tensor = tensors[index]
            for step in steps:
                tensor = step.apply(tensor)
            made[position] = tensor
        return self._outputs.filled(made)


def _check_inputs(recorder: Recorder, reach: Reach, others: Sequence[Tensor] = ()) -> None:
    if any(
        recorder.known(each.source) is not each
        for each in recorder.inputs
        if each.source is not None
    ):
        recorder.give_up("it replaces the array of an input, or two inputs have one array")
    if None in reach.metadata:
        recorder.give_up("it uses a tensor of a transform, or one that is not on the CPU")
    found = {id(tensor) for tensor in (*reach.arguments, *reach.tensors, *others)}
    if not all(block.is_borrowed or id(block.source) in found for block in recorder.inputs):
        recorder.give_up("it uses a tensor from a place that cannot be checked")


def _start(function: Any, reach: Reach, real: _Recording) -> Any:
    """Prepare a rehearsal of the call that `real` records."""
    recorder, admitted = Rehearser(), list[Tensor]()

    def admit(tensor: Tensor) -> None:
        admitted.append(tensor)
        recorder.admit(tensor)

    def run(args: Any, kwargs: Any) -> tuple[Body, _Recording]:
        with _on_copies(real.recorder), recorder.watching():
            recorder.admit_arguments(reach.arguments)
            outputs, made = Outputs.of(function(*args, **kwargs))
            blocks = {i: recorder.block(tensor) for i, tensor in made.items()}
            _check_inputs(recorder, reach, admitted)
        looks = [
            {i: (x.value.shape, x.value.dtype, x.value.requires_grad) for i, x in each.items()}
            for each in ({i: x for i, x in blocks.items() if i not in outputs.numbers}, real.blocks)
        ]
        if recorder.failure or looks[0] != looks[1] or held_objects(recorder.graph.calls):
            raise Unstageable("the symbols have changed its course")
        values = [x for call in recorder.graph.calls for x in call.results]
        return Body(recorder.graph.inputs, values), _Recording(recorder, outputs, blocks)

    return admit, run


@contextlib.contextmanager
def _on_copies(recorder: Recorder) -> Iterator[None]:
    """The inputs that a call has written lie on other memory for a block."""
    written = [(x.source, x.history) for x in recorder.inputs if x.writes and x.source is not None]
    pairs = [(tensor, tensor._data) for tensor, _ in written]
    try:
        for tensor, history in written:
            strides, tensor._data = tensor._data.strides, tensor._data.copy("K")
            if tensor._node is not history or tensor._data.strides != strides:
                raise Unstageable("a write cannot be undone")
        yield
    finally:
        for tensor, data in pairs:
            tensor._data = data


def _escaped(recorder: Recorder, outputs: Sequence[Tensor]) -> bool:
    """Whether the call left a tensor in Python state, which compiled code would not update."""
    sources = [block.source for block in recorder.inputs if block.source is not None]
    expected = {id(each) for tensor in (*outputs, *sources) for each in (tensor, base_of(tensor))}

    def any_left() -> bool:
        return any(t is not None and id(t) not in expected for t in (r() for r in recorder.results))

    if any_left():
        gc.collect()
    return any_left()
