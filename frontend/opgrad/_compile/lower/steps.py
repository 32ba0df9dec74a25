"""A body as steps on arrays: pieces of machine code, and calls of kernels between them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.lower.fusion import Fusion, Held, count_uses
from opgrad._compile.lower.operators import SCALARS
from opgrad._compile.lower.regions import lower_region
from opgrad_loops.form import program
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.program import INT, Allocate, Block, Loop, Program, Region, free_in
from opgrad_loops.passes.prune import prune
from opgrad_runtime.arrays.policy import THREADED_LOOP
from opgrad_runtime.lowerings.context import atoms


@dataclass
class Piece:
    """Machine code. With `rows`, its first inputs are a start and a count among so many."""

    statements: list[Any]
    work: float = 0
    rows: int = 0
    program: Program = field(init=False)


@dataclass
class Fetch:
    """The array of a value that machine code has left in a buffer."""

    value: Value
    buffer: Any


Step = Piece | Fetch | Call


class Steps:
    """`given` has the buffers that come as arrays: each value, or the array of a constant."""

    def __init__(self, body: Body, native: set[Call]) -> None:
        self.steps: list[Step] = []
        self.given: dict[Any, Any] = {}
        self.made: dict[Any, tuple[int, ...]] = {}  # buffers that outlive their piece, with shapes
        self._native, self._arrays, self._held = native, set(body.inputs), dict[Value, Held]()
        self._open: Block | None = None
        if not native:
            self.steps += body.calls
            return
        self._fusion, self._uses = Fusion(lower_region), count_uses(body)
        self._fusion.unit = self._unit
        with contextlib.ExitStack() as self._scope:
            for call in body.calls:
                self._add(call)
            self._fetch(body.outputs)
        self.given |= self._fusion.c.constants
        self._cut()

    @contextlib.contextmanager
    def _unit(self, work: float = 0) -> Iterator[None]:
        """Statements run on in one piece, until a kernel or a loop for threads ends it."""
        is_threaded = work >= THREADED_LOOP
        if is_threaded or self._open is None:
            self._close()
            self._open = self._scope.enter_context(self._fusion.c.inside(Block()))
            self.steps.append(Piece(self._open.statements, work if is_threaded else 0))
        yield
        if is_threaded:
            self._close()

    def _close(self) -> None:
        self._scope.close()
        self._open = None

    def _add(self, call: Call) -> None:
        if call in self._native:
            results = self._fusion.call(call, [*map(self._hold, call.operands)], self._uses)
            for value, held in zip(call.results, results, strict=True):
                if value not in self._arrays:
                    self._held[value] = held
        else:
            self._fetch(call.operands)
            self._close()
            self.steps.append(call)
            self._arrays.update(call.results)

    def _hold(self, value: Value) -> Held:
        if value not in self._held:
            f = self._fusion
            if value.constant is not None:
                self._held[value] = f.of_constant(value.constant)
            else:
                buffer = program.Value(Region(SCALARS[value.dtype]), value.name)
                self.given[buffer] = value
                self._held[value] = f.of_array(f.c.dense(buffer, atoms(value.shape)))
        return self._held[value]

    def _fetch(self, values: Sequence[Value]) -> None:
        missing = [x for x in dict.fromkeys(values) if x not in self._arrays and x.constant is None]
        # NumPy takes a large view for nothing.
        views = [x for x in missing if x.call and x.call.op.is_view and not self._held[x].array]
        stored = [each for each in missing if each not in views]
        for each in stored:
            self._fusion.keep(self._held[each])
        arrays = [self._fusion.whole(self._held[each]) for each in stored]
        for each in views:
            assert each.call is not None
            self._fetch(each.call.operands)
        if missing:
            self._close()
        self.steps += [Fetch(x, array.buffer) for x, array in zip(stored, arrays, strict=True)]
        self.steps += [each.call for each in views if each.call and each not in self._arrays]
        self._arrays.update(missing)

    def _cut(self) -> None:
        """Give each piece its program, last first, since it makes only what later steps read."""
        needed: set[Any] = set()
        for step in reversed(self.steps):
            if isinstance(step, Fetch):
                needed.add(step.buffer)
            elif isinstance(step, Piece):
                allocations = [x for x in step.statements if isinstance(x, Allocate)]
                leaving = {x for x in allocations if x.results[0] in needed}
                outputs = [x.results[0] for x in allocations if x in leaving]
                self.made |= {x.results[0]: tuple(n.value for n in x.args) for x in leaving}  # type: ignore[union-attr]
                body = Block([], [each for each in step.statements if each not in leaving])
                step.program = prune(Program([], outputs, body))
                step.program.inputs = [each for each in free_in(body) if each not in outputs]
                needed.update(step.program.inputs)
                if step.work:
                    _share_rows(step)
        self.steps = [
            x for x in self.steps if not isinstance(x, Piece) or x.program.body.statements
        ]


def _share_rows(piece: Piece) -> None:
    """Let the piece's one loop run over any span of its rows."""
    statements = piece.program.body.statements
    loop = statements[-1] if statements else None
    if not isinstance(loop, Loop) or any(each.blocks for each in statements[:-1] if each):
        return
    start, count = program.Value(INT, "start"), program.Value(INT, "count")
    piece.rows, loop.args[0] = loop.args[0].value, count  # type: ignore[union-attr]
    builder, [index] = Builder(), loop.body.params
    loop.body.params = [index.fresh()]
    program.substitute(loop.body, {index: builder.apply("add", start, loop.body.params[0])})
    loop.body.statements[:0] = builder.block.statements
    piece.program.inputs[:0] = [start, count]
