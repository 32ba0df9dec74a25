"""Trading time for memory: drop what a function saves for backward, and compute it again."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opgrad._trees import extract_tensors
from opgrad.utils._digests import agree, digest
from opgrad_runtime.autograd.tape import Tape, overwritten
from opgrad_runtime.base.backends import PAYLOADS
from opgrad_runtime.base.graph import Edges, Node
from opgrad_runtime.base.memory import written_since
from opgrad_runtime.base.state import GradMode, observed_by, state, tick
from opgrad_runtime.tensor.generators import default_generator
from opgrad_runtime.tensor.journal import Journal
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import current

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]
__dir__ = __all__.copy


class CheckpointError(RuntimeError):
    """The second run of a checkpointed function would not repeat the first."""


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, which runs again during backward in place of saving values.

    The graph is recorded as usual, so `autograd.grad`, higher derivatives and tensors that the
    function captures all work, whatever `use_reentrant` is. With `preserve_rng_state` the second
    run draws the same numbers from the default generator. It starts from the buffers that the
    first run found, and leaves them as they are. Inside a transform, or if the function overwrites
    an argument, the values are kept.
    """
    if not state.recording:
        return function(*args, **kwargs)
    run = functools.partial(function, *args, **kwargs)
    return _Segment(run, extract_tensors((args, kwargs))[0], preserve_rng_state).first_run()


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` in turn, as `segments` equal runs. All but the last are checkpointed."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"{len(steps)} functions cannot form {segments} segments")

    def run(part: Sequence[Callable[[Any], Any]], value: Any) -> Any:
        for step in part:
            value = step(value)
        return value

    length = len(steps) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        part = steps[start : start + length]
        input = checkpoint(run, part, input, preserve_rng_state=preserve_rng_state)
    return run(steps[last:], input)


class _Segment:
    """The nodes of one call keep their edges, and fetch their saved values from a second run."""

    def __init__(self, run: Callable[[], Any], inputs: list[Tensor], same_random: bool) -> None:
        self.run, self.inputs = run, [current(each) for each in inputs]
        self.random_state = default_generator.get_state() if same_random else None
        self.start = tick()
        self.journal = Journal(self.start)
        self.recomputed: dict[int, Any] = {}

    def _run(self, *journals: Journal) -> tuple[Any, list[Tensor]]:
        outer = state.checkpointed, state.journals
        try:
            state.checkpointed, state.journals = True, state.journals + journals
            output = self.run()
        finally:
            state.checkpointed, state.journals = outer
        return output, [current(each) for each in extract_tensors(output)[0]]

    def first_run(self) -> Any:
        output, results = self._run(self.journal)
        in_transform = state.observers or any(x._tag.level for x in (*self.inputs, *results))
        if not in_transform and not self._inputs_changed():
            nodes = _holders(results, self.start)
            self.digest = _digest(results, nodes)
            for position, node in enumerate(nodes):
                if overwritten(node) is None:  # or else it raises, as without a checkpoint
                    self._defer(node, position)
            self.journal.close(results)
        return output

    def _inputs_changed(self) -> bool:
        return any(written_since(each._data, self.start) for each in self.inputs)

    def _defer(self, node: Node, position: int) -> None:
        rule = node.rule

        def on_arrays(grad: Any, edges: Edges, _: Any) -> Sequence[Any]:
            assert rule.on_arrays is not None
            return rule.on_arrays(grad, edges, self._take(position))

        def on_tensors(node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
            node.saved = self._take(position)
            try:
                return rule.on_tensors(node, grad, edges, tape)
            finally:
                node.saved = ()

        def blame(error: Exception) -> Exception:
            return error if isinstance(error, CheckpointError) else rule.blame(error)

        node.saved = ()
        node.rule = rule.variant(
            on_arrays=rule.on_arrays and on_arrays,
            on_tensors=on_tensors,
            blame=blame,
            add_into=None,
            holds_values=False,
        )

    def _take(self, position: int) -> Any:
        if position not in self.recomputed:
            self._second_run()
        return self.recomputed.pop(position)

    def _second_run(self) -> None:
        if self._inputs_changed():
            raise CheckpointError(
                "an argument of checkpoint has since been modified by an inplace operation"
            )
        if self.journal:
            # A function that initialises its state once, by a Python flag, cannot be rewound.
            with contextlib.suppress(Exception):
                self._repeat(rewind=True)
                return
        self._repeat(rewind=False)

    def _repeat(self, rewind: bool) -> None:
        start, resumed = tick(), default_generator.get_state()

        def collect() -> tuple[list[Any], list[Any]]:
            results = self._run()[1]
            nodes = _holders(results, start)
            return _digest(results, nodes), [self._own(node.saved) for node in nodes]

        try:
            if self.random_state is not None:
                default_generator.set_state(self.random_state)
            with GradMode(True), observed_by(()):
                found, saved = self.journal.undone(collect, rewind)
        finally:
            default_generator.set_state(resumed)
        if not agree(found, self.digest):
            raise CheckpointError(
                "the function given to checkpoint computed something else when it ran again: "
                "a tensor or a variable that it captures has changed, or it draws other numbers"
            )
        self.recomputed = dict(enumerate(saved))

    def _own(self, saved: Any) -> Any:
        """`saved`, with copies of the arrays whose elements the journal is about to put back."""
        if not self.journal:
            return saved
        if type(saved) in (tuple, list):
            return type(saved)(map(self._own, saved))
        return saved.copy() if type(saved) in PAYLOADS and self.journal.covers(saved) else saved


def _holders(results: Sequence[Tensor], start: int) -> list[Node]:
    """The nodes behind `results` that are newer than `start` and hold values, in order."""
    seen: set[Node] = set()
    stack = [each._node for each in results]
    while stack:
        node = stack.pop()
        if node is not None and node.order < start and node not in seen:
            seen.add(node)
            stack += node.edges
    holders = [node for node in seen if node.rule.holds_values and node.saved is not None]
    return sorted(holders, key=lambda node: node.order)


def _digest(results: Sequence[Tensor], nodes: Sequence[Node]) -> list[Any]:
    return digest([results, [(node.rule.name, node.saved) for node in nodes]])
