"""Making a graph from another, call by call."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import opgrad_ops as ops
from opgrad._compile.graph.ir import Body, Call, Graph, Value, map_args
from opgrad._compile.graph.staging import operator_of, staged
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, wrap


def is_slice(call: Call | None) -> bool:
    return call is not None and call.op is operator_of(roles.slice)


def key_in(call: Call) -> Any:
    """The index of a slice, or of the gradient of one. None for any other call."""
    return call.args[-1] if is_slice(call) or call.op is operator_of(ops._unslice) else None


def positions_of(shape: Sequence[int], key: Sequence[Any]) -> Any:
    """The flat positions that a basic index takes, at a cost that does not grow with `shape`."""
    whole = np.empty(shape, np.int8)
    part = whole[tuple(key) if ... in key else (*key, ...)]
    found = np.full(part.shape, part.ctypes.data - whole.ctypes.data, np.int64)
    indices: Any = np.indices(part.shape, sparse=True)
    for index, stride in zip(indices, part.strides, strict=True):
        found += index * stride
    return found


def constant(array: Any) -> Tensor:
    tensor = wrap(array)
    tensor._is_constant = True
    return tensor


class Rewriter:
    """`found` has the new value for each old one."""

    def __init__(self, inputs: Sequence[Value] = ()) -> None:
        self.graph = Graph()
        self.found = {each: self.graph.add_input(each, False) for each in inputs}

    def value(self, old: Value) -> Value:
        if old not in self.found:
            self.found[old] = self.graph.add_constant(old.constant)
        return self.found[old]

    def body(self, outputs: Sequence[Value]) -> Body:
        return Body(self.graph.inputs, [*map(self.value, outputs)])

    def add(self, call: Call, operands: Sequence[Value], recording: bool) -> list[Value]:
        """The same call on these new values."""
        given = iter(operands)
        args = map_args(lambda _: next(given), Value, call.args)
        return self.graph.add_call(call.op, args, recording, [(x, False) for x in call.results])

    def copy(self, call: Call, recording: bool | None = None) -> None:
        recording = call.recording if recording is None else recording
        made = self.add(call, [*map(self.value, call.operands)], recording)
        self.found.update(zip(call.results, made, strict=True))

    def apply(
        self, function: Callable[..., Any], values: Sequence[Value], recording: bool = True
    ) -> list[Value]:
        """The calls that a function from tensors to a list of tensors makes on these new values."""
        body = staged(function, values)
        found = dict(zip(body.inputs, values, strict=True))

        def value(own: Value) -> Value:
            return found.get(own) or self.graph.add_constant(own.constant)

        for call in body.calls:
            made = self.add(call, [*map(value, call.operands)], recording and call.recording)
            found.update(zip(call.results, made, strict=True))
        return [*map(value, body.outputs)]

    def row(self, whole: Value, index: int, like: Value) -> Value:
        args = [whole, (index, ...)]
        return self.graph.add_call(operator_of(roles.slice), args, True, [(like, False)])[0]

    def stacked(self, values: Sequence[Value]) -> Value:
        """The stack of these new values. Slices of one array are taken from it in one call."""
        if all(each.constant is not None for each in values):
            return self.graph.add_constant(np.stack([each.constant for each in values]))
        groups = collections.defaultdict(list)
        for position, each in enumerate(values):
            call = each.call
            source = (call.args[0], call.recording) if call and is_slice(call) else None
            groups[source].append(position)
        for source in [x for x, members in groups.items() if x and len(members) < 4]:
            groups[None] += groups.pop(source)
        parts, order = [], list[int]()
        for source, members in sorted(groups.items(), key=lambda pair: min(pair[1])):
            order += sorted(members)
            chosen = [values[n] for n in sorted(members)]
            if source is None:
                parts += self.apply(lambda *x: [roles.stack(x)], chosen)
            else:
                parts.append(self._taken(*source, [each.call.args[1] for each in chosen]))  # type: ignore[union-attr]

        def joined(*tensors: Tensor) -> list[Tensor]:
            whole = ops.cat(tensors) if len(tensors) > 1 else tensors[0]
            is_sorted = order == sorted(order)
            return [whole if is_sorted else whole.index_select(0, constant(np.argsort(order)))]

        return self.apply(joined, parts)[0]

    def _taken(self, whole: Value, recording: bool, keys: Sequence[Any]) -> Value:
        if all(type(key[0]) is int and key[1:] == (...,) for key in keys):
            rows = [key[0] % whole.shape[0] for key in keys]
            step = rows[1] - rows[0]
            if step and rows == [*range(rows[0], rows[-1] + step, step)]:
                stop = rows[-1] + step
                key = slice(rows[0], stop if stop >= 0 else None, step), ...
                return self.apply(lambda x: [roles.slice(x, key)], [whole], recording)[0]
        positions = np.stack([positions_of(whole.shape, key) for key in keys])
        return self.apply(lambda x: [roles.take(x, constant(positions))], [whole], recording)[0]
