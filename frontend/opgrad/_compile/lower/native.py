"""Small values in one buffer, and native code that runs whole stretches of a graph on it.

The code has one loop for each kind of step in the graph, and a table says which to run where. So
its compile time does not grow with the graph. Views, indexing and stacking only change the table.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Call, Value
from opgrad._compile.lower.lowering import Pointwise, Terms, as_pointwise, as_terms
from opgrad_runtime.arrays.jit import emitter, scalar
from opgrad_runtime.arrays.jit.loops import Loop
from opgrad_runtime.base.dtypes import BOOL, ArrayDType
from opgrad_runtime.base.programs import MASK, Straight

SMALL = 2048  # elements; above this, NumPy's cost per call no longer dominates
_WEIGHTED, _PAIRED = 0, 1
_HEAD = """def steps(first, last, table, at, numbers, buffer):
    zero = real(0)
    for step in range(first, last):
        kind, count, out = table[step, 0], table[step, 1], table[step, 2]
        places, constants = at[table[step, 3] :], numbers[table[step, 4] :]
        into = buffer[out:]
        if kind == 0:
            for i in range(count):
                total = 0.0
                for k in range(places[i], places[i + 1]):
                    total += constants[k] * buffer[places[count + 1 + k]]
                into[i] = total
        elif kind == 1:
            for i in range(count):
                total = 0.0
                for k in range(places[i], places[i + 1]):
                    total += buffer[places[count + 1 + 2 * k]] * buffer[places[count + 2 + 2 * k]]
                into[i] = total"""


class Machine:
    def __init__(self, dtype: ArrayDType) -> None:
        self.dtype = dtype
        self.homes: dict[Value, Any] = {}  # each element's position in the buffer
        self.size = 1  # position 0 holds zero
        self.table: list[tuple[int, ...]] = []
        self._at: list[Any] = []
        self._numbers: list[Any] = []
        self._used = [0, 0]  # of those two
        self._kinds: dict[Straight, int] = {}
        self._constants: list[tuple[Any, Any]] = [(np.zeros(1, np.intp), np.zeros(1))]

    def fits(self, value: Value) -> bool:
        return 0 < value.size <= SMALL and value.dtype in (self.dtype, BOOL)

    def lower(self, call: Call) -> Pointwise | Terms | None:
        if not all(map(self.fits, call.results)) or call.op.random or call.op.detour:
            return None
        lowered: Pointwise | Terms | None = as_pointwise(call)
        if lowered is None:
            inputs = [value for value in call.operands if value.constant is None]
            lowered = as_terms(call, self.dtype) if all(map(self.fits, inputs)) else None
            if lowered and call.results[0].dtype == BOOL:
                is_move = lowered.only_moves and all(v.dtype == BOOL for v in lowered.operands)
                return lowered if is_move else None
        return lowered if lowered and all(map(self.fits, lowered.operands)) else None

    def allocate(self, value: Value) -> slice:
        span = slice(self.size, self.size + value.size)
        self.homes[value] = np.arange(span.start, span.stop).reshape(value.shape)
        self.size = span.stop
        if value.constant is not None:
            self._constants.append((self.homes[value].ravel(), value.constant.ravel()))
        return span

    def add(self, lowered: Pointwise | Terms, result: Value) -> None:
        """Append the step that computes `result`. Its operands must have homes."""
        homes = [self.homes[value] for value in lowered.operands]
        if isinstance(lowered, Pointwise):
            kind = self._kinds.setdefault(lowered.code, 2 + len(self._kinds))
            spread = [np.broadcast_to(home, result.shape).ravel() for home in homes]
            self._step(kind, result, np.array(spread).T.ravel(), lowered.constants)
            return
        sources = np.concatenate([home.ravel() for home in homes])
        if lowered.only_moves:
            home = np.zeros(result.size, np.intp)
            home[np.diff(lowered.starts) > 0] = sources[lowered.first]
            self.homes[result] = home.reshape(result.shape)
        elif lowered.second is None:
            self._step(
                _WEIGHTED, result, [*lowered.starts, *sources[lowered.first]], lowered.weights
            )
        else:
            pairs = np.stack([sources[lowered.first], sources[lowered.second]], 1).ravel()
            self._step(_PAIRED, result, [*lowered.starts, *pairs], ())

    def _step(self, kind: int, result: Value, places: Any, numbers: Any) -> None:
        self.table.append((kind, result.size, self.allocate(result).start, *self._used))
        self._at.append(np.array(places, np.uint32))
        self._numbers.append(np.array(numbers, self.dtype))
        self._used = [self._used[0] + len(places), self._used[1] + len(numbers)]

    def source(self) -> str:
        loops = [line for code, kind in self._kinds.items() for line in _loop(code, kind)]
        return "\n".join([_HEAD, *loops])

    def build(self) -> tuple[Callable[[], Any], Callable[[int, int, Any], None]]:
        """A function that makes a buffer with the constants in it, and one that runs steps."""
        size, dtype = self.size, self.dtype
        places, constants = (np.concatenate(each) for each in zip(*self._constants, strict=True))
        constants = constants.astype(dtype)

        def start() -> Any:
            buffer = np.empty(size, dtype)
            buffer[places] = constants
            return buffer

        if not self.table:
            return start, lambda *_: None
        table = np.array(self.table)
        at, numbers = np.concatenate(self._at), np.concatenate(self._numbers)
        loop = _compiled(self.source(), dtype)
        return start, lambda first, last, buffer: loop(first, last, table, at, numbers, buffer)


def _loop(code: Straight, kind: int) -> Sequence[str]:
    count = len(code.inputs)
    body = []
    for n, input_kind in enumerate(code.inputs):
        element = f"buffer[places[{count} * i + {n}]]"
        body.append(f"x{n} = {element} != zero" if input_kind == MASK else f"x{n} = {element}")
    for n, (name, *args) in enumerate(code.steps):
        form = emitter.ANY_ANGLE_FORMS.get(name, f"np.{name}({{all}})")
        body.append(f"v{n} = {form.format(*args, all=', '.join(args))}")
    lines = [f"c{n} = constants[{n}]" for n in range(code.constants)]
    lines += ["for i in range(count):", *(f"    {line}" for line in body)]
    lines.append(f"    into[i] = {code.outputs[0]}")
    return [f"        elif kind == {kind}:", *(f"            {line}" for line in lines)]


@functools.cache
def _compiled(source: str, dtype: ArrayDType) -> Loop:
    from opgrad_runtime.arrays.jit.primitives import where

    scope = {"__name__": __name__, "math": math, "np": np, "scalar": scalar, "real": dtype.type}
    scope["where"] = where
    exec(source, scope)
    return Loop(scope["steps"], "compiled graph", flags=())
