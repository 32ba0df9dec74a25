"""Watching an eager call, and writing down its operators as a graph."""

from __future__ import annotations

import contextlib
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad._compile.capture import trust
from opgrad._compile.graph.ir import Graph, Value, map_args
from opgrad._compile.graph.staging import MOST_FOLDED, Staging, detach_operator, is_constant
from opgrad._compile.regions.region import Region
from opgrad_runtime.base.backends import DispatchTag, start_epoch
from opgrad_runtime.base.dtypes import FLOAT64
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.operators.operator import Operator, divert_all
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap
from opgrad_runtime.tensor.views import as_pairs

MOST_CALLS = 20_000


@dataclass(frozen=True)
class Step:
    """How a view is taken. Without an operator, it is `detach`."""

    op: Operator | None
    args: Sequence[Any]
    recording: bool

    def apply(self, tensor: Tensor) -> Tensor:
        if self.op is None:
            return tensor.detach()
        with GradMode(self.recording):
            return self.op.call(tensor, *self.args)  # type: ignore[no-any-return]


class Block:
    """What the graph knows of an array: its present value, and what it is a view of."""

    def __init__(self, value: Value, parent: Block | None = None, step: Step | None = None) -> None:
        self.value, self.parent, self.step = value, parent, step
        self.root: Block = self if parent is None else parent.root
        self.writes: int = 0 if parent is None else self.root.writes  # that `value` includes
        self.source: Tensor | None = None  # of an input
        self.history: Any = None  # the node that an input came with
        self.aliases: list[tuple[Block, weakref.ref[Tensor]]] = []  # of a root: it and its views
        self.is_borrowed = False  # whether Python made its array during the call

    def lineage(self) -> list[Block]:
        """The views that lead from the root to this one."""
        found, block = [], self
        while block.parent is not None:
            found.append(block)
            block = block.parent
        return found[::-1]

    def steps(self) -> list[Step]:
        return [block.step for block in self.lineage() if block.step is not None]


class Recorder:
    """Builds the graph.

    A region such as a scan is not run, nor what depends on it: their results are hollow until
    `catch_up`. If the trace succeeds, its code gives the call's result instead.
    """

    def __init__(self) -> None:
        self.graph = Graph()
        self.postponed: list[Callable[[], None]] = []
        self._hollow: dict[int, Any] = {}  # their memory, by its id
        self.inputs: list[Block] = []
        self.arguments = 0  # how many of the inputs are not captured
        self.fixed: dict[Block, bytes] = {}  # the inputs whose elements have decided a shape
        self.results: list[weakref.ref[Tensor]] = []
        self.failure: tuple[str, str, int] | None = None  # the reason, file and line
        self.hid_a_write = False  # from the history of a tensor that requires grad
        self._blocks: dict[int, tuple[Block, weakref.ref[Any]]] = {}
        self._born = DispatchTag(0).born

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        start_epoch()
        divert_all(1)
        try:
            with Tracing(self):
                yield
        finally:
            divert_all(-1)

    def give_up(self, reason: str) -> None:
        if self.failure is None:
            self.failure = reason, *users_line()
            self.catch_up()

    def catch_up(self) -> None:
        postponed, self.postponed, self._hollow = self.postponed, [], {}
        with Tracing(None), Staging(None), GradMode(False):
            for run in postponed:
                run()

    # Tensors and their values

    def _bind(self, tensor: Tensor, block: Block) -> Block:
        self._blocks[id(tensor._data)] = block, weakref.ref(tensor._data)
        block.root.aliases.append((block, weakref.ref(tensor)))
        return block

    def known(self, tensor: Tensor) -> Block | None:
        block, array = self._blocks.get(id(tensor._data), (None, None))
        return block if array is not None and array() is tensor._data else None

    def admit(self, tensor: Tensor) -> Block:
        """Make `tensor` an input, to be read afresh at each call."""
        block = Block(self.graph.add_input(tensor._data, tensor._node is not None))
        block.source, block.history = tensor, tensor._node
        self.inputs.append(block)
        return self._bind(tensor, block)

    def admit_arguments(self, tensors: Sequence[Tensor]) -> None:
        self.arguments = len([*map(self.admit, tensors)])

    def block(self, tensor: Tensor) -> Block:
        found = self.known(tensor)
        if found is None:
            if type(tensor._data) is not np.ndarray:
                self.give_up("it uses a tensor that is not dense and on the CPU")
            elif is_constant(tensor):
                return self._bind(tensor, Block(self.graph.add_constant(tensor._data)))
            elif tensor._tag.born < self._born:
                self.give_up("it uses a tensor that no operator made")
            return self.admit(tensor)
        if found.source is not None and not found.writes and tensor._node is not found.history:
            self.give_up("it uses two tensors on one array, or changes what requires grad")
        self._refresh(found)
        return found

    def _refresh(self, block: Block) -> None:
        """Take a view again if its base has been written since."""
        if block.writes == block.root.writes:
            return
        for view in block.lineage():
            assert view.parent is not None and view.step is not None
            step, source = view.step, view.parent.value
            tracked = step.recording and source.requires_grad
            args = [source, *step.args]
            op = step.op or detach_operator()
            [view.value] = self.graph.add_call(op, args, tracked, [(view.value, tracked)])
            view.writes = block.root.writes

    def value(self, tensor: Tensor) -> Value:
        value = self.block(tensor).value
        if value.requires_grad != (tensor._node is not None):
            self.give_up("it records history outside operators, as autograd.Function does")
        return value

    # What the runtime reports

    def call(
        self, op: Any, args: Sequence[Any], shape: Any, dtype: Any, run: Callable[..., Any]
    ) -> Any:
        is_sized = shape is not None or op.is_view
        if not (is_sized or self.failure or self._fix(op, args)):
            self.give_up(f"the shape that {op.name} gives depends on values, or is not declared")
        if op.effects:
            self.give_up(f"{op.name} has effects")
        if state.scope is not None and state.scope.keeps:
            self.graph.keeps_prepared = True
        if len(self.graph.calls) >= MOST_CALLS:
            self.give_up(f"it calls more than {MOST_CALLS:,} operators; use opgrad.scan for a loop")
        given = args if self.failure else map_args(self.value, Tensor, args)
        waits = self._hollow and any(id(owner(t._data)) in self._hollow for t in tensors_in(args))
        if waits and op.random:
            self.catch_up()
        with Tracing(None):
            if (waits or isinstance(op, Region)) and self._may_postpone(op):
                result = self._postpone(op, args, shape, dtype, run)
            else:
                result = run(args)
                # A view such as reshape may copy.
                if (
                    waits
                    and op.is_view
                    and self._hollow
                    and id(owner(result._data)) not in self._hollow
                ):
                    result = self._postpone(op, args, result._data.shape, result._data.dtype, run)
        if self.failure is None:
            results = [result] if isinstance(result, Tensor) else result
            self._add(op, args, given, results, is_fixed=not is_sized)
        return result

    def _fix(self, op: Any, args: Sequence[Any]) -> bool:
        """Whether a call depends only on constants, and on captured counts or masks to guard."""
        blocks = [self.block(tensor) for tensor in tensors_in(args)]
        roots = [block.root for block in blocks if block.value.constant is None]
        captured = self.inputs[self.arguments :]
        if not op.builtin or op.random or self.failure:
            return False
        for root in roots:
            is_plain = root in captured and not (root.writes or root.value.is_inexact)
            if not is_plain or root.source is None or root.value.size > MOST_FOLDED:
                return False
            self.fixed[root] = root.source._data.tobytes()
        return True

    def _may_postpone(self, op: Any) -> bool:
        if self.failure or op.is_view or op.random:
            return False
        return not any(block.is_borrowed for block in self.inputs)  # NumPy may write to those

    def _postpone(
        self, op: Any, args: Sequence[Any], shape: Any, dtype: Any, run: Callable[..., Any]
    ) -> Any:
        several = isinstance(dtype, tuple)
        specs = zip(shape, dtype, strict=True) if several else [(shape, dtype)]
        arrays = [np.zeros(*spec) for spec in specs]
        self._hollow.update((id(each), each) for each in arrays)
        operands = map_args(lambda tensor: wrap(tensor._data), Tensor, args)

        def fill() -> None:
            found = run(operands)
            for array, each in zip(arrays, found if several else [found], strict=True):
                array[...] = each._data

        self.postponed.append(fill)
        result = op.pack([*map(wrap, arrays)]) if several else wrap(arrays[0])
        if op.derivative is not None and state.recording:
            op.derivative.record_on_tape(args, result)
        return result

    def _add(
        self,
        op: Any,
        args: Sequence[Any],
        given: Sequence[Any],
        results: Sequence[Tensor],
        *,
        is_fixed: bool,
    ) -> None:
        tracked = any(result._node is not None for result in results)
        if any(type(result._data) is not np.ndarray for result in results):
            self.give_up(f"{op.name} gives a tensor that is not dense and on the CPU")
        elif op.random and tracked:
            self.give_up(f"it differentiates the random operator {op.name}")
        if self.failure:
            return
        operands = [self.block(tensor) for tensor in tensors_in(args)]
        # A user's kernel may read Python state, which no guard watches.
        folds = (
            op.builtin
            and not op.random
            and all(block.value.constant is not None for block in operands)
        )
        if is_fixed or (folds and all(result._data.size <= MOST_FOLDED for result in results)):
            values = [self.graph.add_constant(result._data) for result in results]
        else:
            looks = [(result._data, result._node is not None) for result in results]
            values = self.graph.add_call(op, given, tracked, looks)
        for result, value in zip(results, values, strict=True):
            block = Block(value)
            if result._view is not None:
                block = Block(value, operands[0], Step(op, args[1:], state.recording))
            self._bind(result, block)
            self.results.append(weakref.ref(result))

    def detached(self, alias: Tensor, source: Tensor) -> None:
        if self.failure is None:
            parent = self.block(source)
            value = parent.value
            if value.constant is None:
                [value] = self.graph.add_call(detach_operator(), [value], False, [(value, False)])
            self._bind(alias, Block(value, parent, Step(None, (), False)))
            self.results.append(weakref.ref(alias))

    def made(self, tensor: Tensor, *, shares_memory: bool) -> None:
        if shares_memory:
            self.catch_up()
            self.admit(tensor).is_borrowed = True
        else:
            self._bind(tensor, Block(self.graph.add_constant(tensor._data)))
            self.results.append(weakref.ref(tensor))

    def read(self, tensor: Tensor) -> None:
        if self.failure is None and self.block(tensor).value.constant is None:
            self.give_up(
                "it reads a tensor's value in Python, with item() or in a branch; see opgrad.cond"
            )

    def write(self, target: Tensor, value: Tensor) -> None:
        """The root of `target` gets a new value, which its views follow when next read."""
        if self.postponed:
            self.catch_up()
        if self.failure is not None:
            return
        block, written = self.block(target), self.value(value)
        self._part_from_source(block)
        root, steps = block.root, block.steps()
        if root.is_borrowed:
            self.give_up("it writes to a tensor from from_numpy")
        visible = state.recording and all(step.recording for step in steps)
        self.hid_a_write |= not visible and (root.value.requires_grad or written.requires_grad)
        erases_history = visible and root.value.requires_grad and not written.requires_grad
        with GradMode(visible):
            if steps or erases_history:
                root.value = self.value(self._scatter(root.value, steps, value))
            elif written.call and not written.call.op.is_view and written.requires_grad <= visible:
                root.value = written
            else:
                root.value = self.value(roles.clone(value))
        root.writes += 1

    def _part_from_source(self, block: Block) -> None:
        """Make a detached tensor a root, if nothing is left that it was detached from."""
        detached = [view for view in block.lineage() if view.step and view.step.op is None]
        if not detached or block.root.source is not None:
            return
        root, living = detached[-1], [pair for pair in block.root.aliases if pair[1]() is not None]
        if all(root in view.lineage() for view, _ in living):
            views = {
                each for view, _ in living for each in view.lineage() if root in each.lineage()
            }
            for view in views:
                self._refresh(view)
            root.parent, root.step, root.aliases = None, None, living
            for view in views:
                view.root = root

    def _scatter(self, before: Value, steps: Sequence[Step], value: Tensor) -> Tensor:
        # Its elements matter only if they are constant, and may be folded.
        base = wrap(
            np.full(before.shape, 0 if before.constant is None else before.constant, before.dtype)
        )
        with Tracing(None):
            base.requires_grad_(before.requires_grad)
            numbers = np.arange(as_pairs(base).numel(), dtype=FLOAT64)
            places = wrap(
                (numbers.view(complex) if base.is_complex() else numbers).reshape(base.shape)
            )
            for step in steps:
                places = step.apply(places)
            positions = wrap(as_pairs(places)._data.astype(np.int64))
        self._bind(base, Block(before))
        self.made(positions, shares_memory=False)
        updated = roles.put(as_pairs(base), positions, as_pairs(value))
        return roles.complex_from_pairs(updated) if base.is_complex() else updated


def users_line() -> tuple[str, int]:
    """The innermost place on the stack that is in no library of Python's, and not in opgrad."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__")
        if not (
            trust.is_trusted(module) or trust.is_standard(module) or trust.is_generated(module)
        ):
            break
    return frame.f_code.co_filename, frame.f_lineno
