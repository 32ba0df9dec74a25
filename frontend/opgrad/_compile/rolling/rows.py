"""A step that fills one row makes a whole new array, so a loop of them takes quadratic time.

These passes keep the rows apart, and make the array once.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

import opgrad_ops as ops
from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.graph.staging import operator_of
from opgrad._compile.rolling.rewriting import Rewriter, constant, is_slice, positions_of
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor

_FEWEST_ROWS = 24


def with_rows_merged(body: Body) -> Body:
    if any(map(_is_row_write, body.calls)):
        body = _WriteMerger(body).body(body.outputs)
    return _with_sums_merged(body)


def _is_row_write(call: Call) -> bool:
    """Whether it replaces a small part of a flat array, at known and distinct positions."""
    if call.op is not operator_of(ops._index_put) or call.args[3] or len(call.operands) != 3:
        return False
    whole, index, row = call.operands
    if index.constant is None or len(whole.shape) != 1 or row.shape != (index.size,):
        return False
    is_small = 0 < row.size * _FEWEST_ROWS <= whole.size and index.shape == row.shape
    if not is_small or index.dtype != np.int64 or row.dtype != whole.dtype:
        return False
    return bool(len(np.unique(index.constant % whole.size)) == row.size)


class _Writes:
    """Rows that are written one after another to different places of a flat array."""

    def __init__(self, base: Value, recording: bool) -> None:
        self.base, self.recording, self.is_open = base, recording, True
        self.rows: list[Value] = []
        self.places: list[Any] = []
        self.owners: dict[int, tuple[int, int]] = {}  # by flat position: a row, and a place in it

    def add(self, row: Value, places: Any) -> None:
        self.owners.update((at, (len(self.rows), n)) for n, at in enumerate(places.tolist()))
        self.rows.append(row)
        self.places.append(places)


class _WriteMerger(Rewriter):
    """`_states` has the values that are an array after so many of its writes, in any shape."""

    def __init__(self, body: Body) -> None:
        super().__init__(body.inputs)
        self._states: dict[Value, tuple[_Writes, int]] = {}
        reshape, self._read_whole = operator_of(roles.reshape), set(body.outputs)
        for call in reversed(body.calls):
            if _is_row_write(call):
                self._read_whole.add(call.operands[2])
            elif call.results[0] in self._read_whole if call.op is reshape else not is_slice(call):
                self._read_whole.update(call.operands)
        for call in body.calls:
            state = self._states.get(call.operands[0]) if call.operands else None
            state = state if state and state[0].recording == call.recording else None
            if _is_row_write(call):
                self._write(call, state)
            elif state and call.op is reshape:
                self._states[call.results[0]] = state
            elif not (state and is_slice(call) and self._read(call, *state)):
                self.copy(call)

    def _write(self, call: Call, state: tuple[_Writes, int] | None) -> None:
        whole, index, row = call.operands
        places, (writes, count) = index.constant % whole.size, state or (None, 0)
        is_last = writes is not None and writes.is_open and count == len(writes.rows)
        if not (writes and is_last and writes.owners.keys().isdisjoint(places.tolist())):
            writes = _Writes(self.value(whole), call.recording)
        writes.add(self.value(row), places)
        writes.is_open = call.results[0] not in self._read_whole
        self._states[call.results[0]] = writes, len(writes.rows)

    def _read(self, call: Call, writes: _Writes, count: int) -> bool:
        """Take a slice from the one row that holds it, or from the base if none does."""
        [whole], [result] = call.operands, call.results
        places = positions_of(whole.shape, call.args[1]).ravel().tolist()
        owners = [writes.owners.get(at, (count, 0)) for at in places]
        numbers, inner = {min(n, count) for n, _ in owners}, [at for _, at in owners]
        if len(numbers) != 1:
            return False
        if (number := numbers.pop()) == count:
            source = self._reshaped(writes.base, whole.shape, call.recording)
            [self.found[result]] = self.add(call, [source], call.recording)
            return True
        row = writes.rows[number]
        if inner != [*range(row.size)]:
            index = np.array(inner)
            [row] = self.apply(lambda x: [roles.take(x, constant(index))], [row], call.recording)
        self.found[result] = self._reshaped(row, result.shape, call.recording)
        return True

    def _reshaped(self, value: Value, shape: Shape, recording: bool) -> Value:
        like = Value(0, shape, value.dtype)
        op = operator_of(roles.reshape)
        return self.graph.add_call(op, [value, shape], recording, [(like, False)])[0]

    def value(self, old: Value) -> Value:
        if old in self._states and old not in self.found:
            writes, count = self._states[old]
            writes.is_open, pairs = False, zip(writes.rows[:count], writes.places, strict=False)
            whole = _placed(self, writes.base, [*pairs], writes.recording, accumulate=False)
            self.found[old] = self._reshaped(whole, old.shape, writes.recording)
        return super().value(old)


def _with_sums_merged(body: Body) -> Body:
    """The gradient of many slices is a sum of arrays that are zero but for one slice each."""
    unslice, add = operator_of(ops._unslice), operator_of(roles.add)
    uses = collections.Counter([*body.outputs, *(x for call in body.calls for x in call.operands)])
    sums: dict[Value, list[Call]] = {}  # each with all the calls that it alone is made of
    for call in body.calls:
        result = call.results[0]
        if call.op is unslice:
            sums[result] = [call]
        elif call.op is add and _is_plain_sum(call):
            own = [x for x in call.operands if x in sums and uses[x] == 1]
            parts = [sums.pop(x) for x in own if sums[x][-1].recording == call.recording]
            if parts:
                sums[result] = max(parts, key=len)
                sums[result] += [*(x for p in parts if p is not sums[result] for x in p), call]
    merged = {
        result: calls
        for result, calls in sums.items()
        if len({repr(x.args[2]) for x in calls if x.op is unslice}) >= _FEWEST_ROWS
    }
    if not merged:
        return body
    new, inside = Rewriter(body.inputs), {call for calls in merged.values() for call in calls}
    zeros: set[Value] = set()  # what is left of a sum without its slices
    for call in body.calls:
        result, left = call.results[0], [x for x in call.operands if x not in zeros]
        if call not in inside or (call.op is add and len(left) == 2):
            new.copy(call)
        elif call.op is add and left:
            new.found[result] = new.value(left[0])
        else:
            zeros.add(result)
        if result in merged:
            if result in zeros:
                new.found[result] = new.graph.add_constant(np.zeros(result.shape, result.dtype))
            slices = [each.args for each in merged[result] if each.op is unslice]
            rows = [(new.value(row), positions_of(shape, key)) for row, shape, key in slices]
            total = new.found[result]
            new.found[result] = _placed(new, total, rows, call.recording, accumulate=True)
            zeros.discard(result)
    return new.body(body.outputs)


def _is_plain_sum(call: Call) -> bool:
    [result] = call.results
    return all((x.shape, x.dtype) == (result.shape, result.dtype) for x in call.operands)


def _placed(
    new: Rewriter,
    whole: Value,
    rows: Sequence[tuple[Value, Any]],
    recording: bool,
    *,
    accumulate: bool,
) -> Value:
    """`whole` with each row at its flat positions, by one call for all the rows of a shape."""
    groups = collections.defaultdict(list)
    for row, places in rows:
        groups[row.shape].append((row, places))
    for group in groups.values():
        index = np.stack([places for _, places in group])

        def put(whole: Tensor, values: Tensor, index: Any = index) -> list[Tensor]:
            return [roles.put(whole, constant(index), values, accumulate)]

        [whole] = new.apply(put, [whole, new.stacked([row for row, _ in group])], recording)
    return whole
