"""Replacing each run of a graph by a scan, so that its code does not grow with its length."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

import opgrad_ops as ops
from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.graph.staging import operator_of
from opgrad._compile.regions.region import pieces
from opgrad._compile.regions.scan import Scan
from opgrad._compile.rolling.periods import FEWEST_CALLS, FEWEST_PERIODS, Run, moves, runs_in
from opgrad._compile.rolling.rewriting import Rewriter, is_slice, positions_of
from opgrad._compile.rolling.rows import with_rows_merged
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor

# A scan copies what it saves and uses one thread, which values from this size would feel.
_LARGEST_ROLLED = 1 << 16  # elements
_FEWEST_IN_PYTHON = 4  # calls in a step that repay a loop that is not machine code


def rolled(body: Body, is_native: Callable[[Call], bool], seeded: Iterable[int] = ()) -> Body:
    """The same function, of which only the `seeded` outputs can be differentiated, in reverse."""
    if len(body.calls) < FEWEST_CALLS:
        return body
    if body.checks:
        whole = rolled(Body(body.inputs, body.outputs + body.checks), is_native, seeded)
        return Body(whole.inputs, *pieces(whole.outputs, len(body.outputs)))

    def pays(step: Sequence[Call]) -> bool:
        work = [call for call in step if not call.op.is_view]
        if not work or any(call.op.prepares for call in work):
            return False
        if any(each.size >= _LARGEST_ROLLED for call in work for each in call.results):
            return False
        return len(work) >= _FEWEST_IN_PYTHON or all(map(is_native, step))

    body = with_rows_merged(body)
    recorded = _on_the_way_to(body, [body.outputs[n] for n in seeded])
    new, done = _Roller(body, recorded, is_native), 0
    for run in runs_in(body.calls, recorded, pays):
        new.copy_all(body.calls[done : run.start])
        new.roll(run)
        done = run.stop
    new.copy_all(body.calls[done:])
    return new.body(body.outputs)


def _on_the_way_to(body: Body, outputs: Sequence[Value]) -> set[Call]:
    """The calls that a backward pass visits. Zeros through any other could turn into NaN."""
    wanted, found = set(outputs), set()
    for call in reversed(body.calls):
        if call.recording and not wanted.isdisjoint(call.differentiable_results):
            found.add(call)
            wanted.update(call.operands)
    return found


class _Roller(Rewriter):
    def __init__(
        self, body: Body, recorded: Collection[Call], is_native: Callable[[Call], bool]
    ) -> None:
        super().__init__(body.inputs)
        self._calls, self._recorded, self._is_native = body.calls, recorded, is_native
        self._last_use = {x: n for n, call in enumerate(body.calls) for x in call.operands}
        self._last_use |= dict.fromkeys(body.outputs, len(body.calls))

    def copy_all(self, calls: Iterable[Call]) -> None:
        for call in calls:
            is_join = call.op in (operator_of(roles.stack), operator_of(ops._cat))
            kinds = {(each.shape, each.dtype) for each in call.operands}
            if is_join and len(call.operands) >= FEWEST_PERIODS and len(kinds) == 1:
                self._join(call)
            else:
                self.copy(call, call in self._recorded)

    def _join(self, call: Call) -> None:
        """A stack or a concatenation of rows is a view of the scan's result."""
        whole, [result] = self.stacked([*map(self.value, call.operands)]), call.results
        [self.found[result]] = self.apply(
            lambda x: [roles.reshape(x.movedim(0, call.args[1]), result.shape)],
            [whole],
            call in self._recorded,
        )

    def roll(self, run: Run) -> None:
        for n, call in enumerate(self._calls[run.start : run.stop]):
            if n % run.period in run.hoisted:
                self.copy(call, call in self._recorded)
        step = _Step(self, run, self._calls)
        for column in run.sources:
            step.add_column(column, self._calls[run.start + column] in self._recorded)
        ends, ys = {}, {}  # what later calls read: of the last period alone, or of others too
        for column in run.sources:
            results = zip(*(call.results for call in run.column(self._calls, column)), strict=True)
            for result, values in enumerate(results):
                used = [k for k, x in enumerate(values) if self._last_use.get(x, 0) >= run.stop]
                if used == [run.count - 1]:
                    ends[values[-1]] = step.last(column, result)
                elif used:
                    ys[column, result] = [(k, values[k]) for k in used]
        body, args = step.finished([step.made[column][result] for column, result in ys])
        carries = len(step.carries)
        body = rolled(body, self._is_native, range(len(body.outputs)))
        scan = Scan(body, carries, len(step.rows), run.count, False, False)
        found = self.apply(lambda *x: scan.hoisted(x), args)
        self.found.update((value, found[n]) for value, n in ends.items())
        for whole, rows in zip(found[carries:], ys.values(), strict=True):
            self.found.update((value, self.row(whole, k, value)) for k, value in rows)


class _Step(Rewriter):
    """One period as a scan's body. `carries`, `rows` and `fixed` lead to its inputs."""

    def __init__(self, outer: Rewriter, run: Run, calls: Sequence[Call]) -> None:
        super().__init__()
        self._outer, self._run, self._calls = outer, run, calls
        self.made: dict[int, list[Value]] = {}
        # A carry is known by a column, its result, and the values that stand for it at the start.
        self.carries: dict[tuple[int, int, tuple[Value, ...]], Value] = {}
        self.rows: dict[Value, Value] = {}
        self.fixed: dict[Value, Value] = {}

    def add_column(self, column: int, recording: bool) -> None:
        calls, operands = self._run.column(self._calls, column), []
        given = zip(*(call.operands for call in calls), strict=True)
        for source, values in zip(self._run.sources[column], given, strict=True):
            if source is None:
                operands.append(self._from_outside([*map(self._outer.value, values)]))
            elif source.lag:
                starts = tuple(map(self._outer.value, values[: source.lag]))
                operands.append(self._carried(source.column, source.result, starts))
            else:
                operands.append(self.made[source.column][source.result])
        if not moves(calls):
            self.made[column] = self.add(calls[0], operands, recording)
            return
        shape = (operands if is_slice(calls[0]) else calls[0].results)[0].shape
        places = np.stack([positions_of(shape, call.args[-1]) for call in calls])

        def moved(x: Tensor, at: Tensor) -> list[Tensor]:
            return [
                roles.take(x, at) if is_slice(calls[0]) else roles.put(x.new_zeros(shape), at, x)
            ]

        operands.append(self._row(self._outer.graph.add_constant(places)))
        self.made[column] = self.apply(moved, operands, recording)

    def _from_outside(self, values: Sequence[Value]) -> Value:
        first = values[0]
        if any(each is not first for each in values):
            return self._row(self._outer.stacked(values), first)
        if first.constant is not None:
            return self.graph.add_constant(first.constant)
        if first not in self.fixed:
            self.fixed[first] = self.graph.add_input(first, False)
        return self.fixed[first]

    def _row(self, whole: Value, like: Value | None = None) -> Value:
        if whole not in self.rows:
            like = like or Value(0, whole.shape[1:], whole.dtype)
            self.rows[whole] = self.graph.add_input(like, False)
        return self.rows[whole]

    def _carried(self, column: int, result: int, starts: tuple[Value, ...]) -> Value:
        """A value from several periods ago passes through one carry for each."""
        for n in reversed(range(len(starts))):
            if (key := (column, result, starts[n:])) not in self.carries:
                self.carries[key] = self.graph.add_input(starts[n], False)
        return self.carries[column, result, starts]

    def last(self, column: int, result: int) -> int:
        """The position of a carry that ends as this result of the last period."""
        for position, (*source, starts) in enumerate(self.carries):
            if source == [column, result] and len(starts) == 1:
                return position
        like = self.made[column][result]
        zeros = self._outer.graph.add_constant(np.zeros(like.shape, like.dtype))
        self._carried(column, result, (zeros,))
        return len(self.carries) - 1

    def finished(self, ys: Sequence[Value]) -> tuple[Body, list[Value]]:
        """The body, and the scan's arguments."""
        following = [
            self.carries[column, result, starts[1:]] if starts[1:] else self.made[column][result]
            for column, result, starts in self.carries
        ]
        inputs = [*self.carries.values(), *self.rows.values(), *self.fixed.values()]
        args = [*(starts[0] for *_, starts in self.carries), *self.rows, *self.fixed]
        return Body(inputs, [*following, *ys]), args
