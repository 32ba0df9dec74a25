"""Finding the runs of a graph's calls that repeat, and where their operands come from."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from opgrad._compile.graph.ir import Body, Call, Value, key_of
from opgrad._compile.regions.region import Region
from opgrad._compile.rolling.rewriting import is_slice, key_in

FEWEST_PERIODS, FEWEST_CALLS = 6, 48  # a shorter run is as quick to compile as it is
_LONGEST_PERIOD = 1500  # calls
_LONGEST_LAG = 16  # periods from a value to its last use as a carry
_MOST_MULTIPLES = 8  # of a period that are tried, where its calls repeat but their operands do not
_LARGEST_STACKED = 256  # elements of inputs, such as layers' weights, that each call would copy


class Earlier(NamedTuple):
    """An operand that is result `result` of call `column`, `lag` periods before."""

    column: int
    result: int
    lag: int


@dataclass
class Run:
    """`count` periods of `period` calls. A column is the calls at one place in all the periods.

    `sources` has an entry for each operand of a column, which is None for values from outside.
    The `hoisted` columns run before the loop: they are random draws, and slices that move.
    """

    start: int
    period: int
    count: int
    hoisted: set[int] = field(default_factory=set)
    sources: dict[int, list[Earlier | None]] = field(default_factory=dict)

    @property
    def stop(self) -> int:
        return self.start + self.period * self.count

    def column(self, calls: Sequence[Call], column: int) -> Sequence[Call]:
        return calls[self.start + column : self.stop : self.period]


def moves(column: Sequence[Call]) -> bool:
    """Whether it is a slice, or the gradient of one, whose index differs between periods."""
    key = key_in(column[0])
    return key is not None and any(each.args[-1] != key for each in column)


def _form(call: Call) -> Any:
    """What two calls share if they differ only in their operands."""
    op = call.op
    if isinstance(op, Region):
        op = type(op), op.options, *map(_body_form, op.bodies)
    return op, *map(_outline, call.args)


def _outline(arg: Any) -> Any:
    if type(arg) is Value:
        return arg.shape, arg.dtype
    return tuple(map(_outline, arg)) if type(arg) is list else key_of(arg)


def _body_form(body: Body) -> Any:
    values = [*body.inputs, *(each for call in body.calls for each in call.results)]
    numbers = {each: n for n, each in enumerate(values)}

    def name(value: Value) -> Any:
        if value in numbers:
            return numbers[value]
        return value.shape, value.dtype.str, value.constant.tobytes()

    calls = [(_form(x), x.recording, *map(name, x.operands)) for x in body.calls]
    return *calls, tuple(map(name, body.outputs))


def _repeats(tokens: Any) -> Iterator[tuple[int, int, int]]:
    """The start, stop and period of each stretch in which the tokens repeat often enough."""
    seen = collections.Counter[tuple[int, int]]()
    for period in range(1, min(len(tokens) // FEWEST_PERIODS, _LONGEST_PERIOD) + 1):
        shortest = max(FEWEST_PERIODS * period, FEWEST_CALLS) - period
        # A stretch holds several places in a row that are `period` apart, so most periods end here.
        differs = tokens[period::period] != tokens[:-period:period]
        if bytes(shortest // period) not in differs.tobytes():
            continue
        breaks = np.flatnonzero(
            np.concatenate([[True], tokens[period:] != tokens[:-period], [True]])
        )
        for n in np.flatnonzero(np.diff(breaks) > shortest):
            span = int(breaks[n]), int(breaks[n + 1]) - 1 + period
            seen[span] += 1
            if seen[span] <= _MOST_MULTIPLES:
                yield *span, period


def runs_in(
    calls: Sequence[Call], recorded: Collection[Call], pays: Callable[[Sequence[Call]], bool]
) -> list[Run]:
    """Runs that do not overlap, the longest preferred. `pays` judges the calls of one period."""
    numbers: dict[Any, int] = {}
    forms = [
        _form(call)
        if key_in(call) is None
        else (call.op, call.operands[0].shape, call.results[0].shape, call.results[0].dtype)
        for call in calls
    ]
    pairs = zip(forms, calls, strict=True)
    tokens = np.array(
        [numbers.setdefault((x, call in recorded), len(numbers)) for x, call in pairs]
    )
    places = {each: n for n, call in enumerate(calls) for each in call.results}
    waiting = [(start - stop, period, start) for start, stop, period in _repeats(tokens)]
    heapq.heapify(waiting)
    found: list[Run] = []
    while waiting:
        length, period, start = heapq.heappop(waiting)
        stop, whole = start - length, Run(start, period, -length // period)
        if not _is_long(whole):
            continue
        taken = next((x for x in found if x.start < stop and start < x.stop), None)
        if taken is None:
            taken = _regular_part(calls, places, whole)
            if taken is None or not _is_long(taken):
                continue
            if not pays([calls[taken.start + column] for column in taken.sources]):
                continue
            found.append(taken)
        for first, last in ((start, taken.start), (taken.stop, stop)):
            heapq.heappush(waiting, (first - last, period, first))
    return sorted(found, key=lambda run: run.start)


def _is_long(run: Run) -> bool:
    return run.count >= FEWEST_PERIODS and run.count * run.period >= FEWEST_CALLS


def _regular_part(calls: Sequence[Call], places: dict[Value, int], run: Run) -> Run | None:
    """The periods around the middle one whose operands come from where its own do."""
    start, period, middle = run.start, run.period, run.count // 2
    low, high = 0, run.count

    def place(value: Value) -> int:
        return places.get(value, -1) - start

    def is_outside(value: Value) -> bool:
        return place(value) < 0 or place(value) % period in run.hoisted

    columns = [run.column(calls, n) for n in range(period)]
    for n, column in enumerate(columns):
        if column[0].op.random or (is_slice(column[0]) and moves(column)):
            if all(is_outside(each) for call in column for each in call.operands):
                run.hoisted.add(n)
            elif column[0].op.random:
                return None
    for n, column in enumerate(columns):
        if n in run.hoisted:
            continue
        run.sources[n] = []
        for values in zip(*(call.operands for call in column), strict=True):
            source, usual = None, values[middle]
            made_in, made_by = divmod(place(usual), period)
            if usual is values[middle + 1] and usual.constant is None and not is_slice(usual.call):
                fits = [each is usual and k > made_in for k, each in enumerate(values)]
            elif is_outside(usual):
                if usual.call is usual.constant is None and usual.size > _LARGEST_STACKED:
                    return None
                fits = [*map(is_outside, values)]
            elif usual is values[middle + 1]:
                fits = [each is usual and k > made_in for k, each in enumerate(values)]
            elif (lag := middle - made_in) <= _LONGEST_LAG:
                source = Earlier(made_by, columns[made_by][made_in].results.index(usual), lag)
                fits = [place(each) < 0 for each in values[:lag]]
                pairs = zip(values[lag:], columns[made_by], strict=False)
                fits += [each is call.results[source.result] for each, call in pairs]
            else:
                return None
            run.sources[n].append(source)
            for k in (k for k, does_fit in enumerate(fits) if not does_fit):
                low, high = (max(low, k + 1), high) if k <= middle else (low, min(high, k))
    return Run(start + low * period, period, high - low, run.hoisted, run.sources)
