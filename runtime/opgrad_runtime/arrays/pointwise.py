"""Running scalar functions over large arrays, each as one fused loop."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.iteration import Walk
from opgrad_runtime.arrays.policy import (
    CACHED_BYTES,
    FEW_COLUMNS,
    SHORT_ROW,
    SHORT_ROW_PASSES,
    has_llvm,
    limits,
    runs,
)
from opgrad_runtime.arrays.threads import most_parts, split_code
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.memory import address
from opgrad_runtime.base.patterns import broadcast_shapes
from opgrad_runtime.base.scalar_functions import NUMBER, REAL, ScalarFunction, passes_saved

if TYPE_CHECKING:
    from opgrad_loops.backends.llvm import fused, rows, workspace
    from opgrad_runtime.arrays import elements
    from opgrad_runtime.arrays.elements import Call
else:  # the compiler loads with the first large call
    fused = LazyModule(globals(), "fused", "opgrad_loops.backends.llvm.fused")
    rows = LazyModule(globals(), "rows", "opgrad_loops.backends.llvm.rows")
    workspace = LazyModule(globals(), "workspace", "opgrad_loops.backends.llvm.workspace")
    elements = LazyModule(globals(), "elements", "opgrad_runtime.arrays.elements")

_BLOCK = 64  # steps; threads take whole blocks, so that their vectors stay aligned
_MOST_WRITTEN_OUT = 48  # additions, in a step that covers a short last axis
_MOST_PLANS = 256  # for one function
_ndarray, _asarray = np.ndarray, np.asarray


def _binary(name: str) -> ScalarFunction:
    return ScalarFunction({"a": REAL, "b": REAL}, lambda apply, a, b: apply(name, a, b))


_ARITHMETIC = {
    operator.add: _binary("add"),
    operator.sub: _binary("subtract"),
    operator.mul: _binary("multiply"),
}
_SHIFTED_EXP = ScalarFunction(
    {"a": REAL, "b": REAL}, lambda apply, a, b: apply("exp", apply("subtract", a, b))
)


def run(
    name: str,
    function: ScalarFunction,
    values: Mapping[str, Any],
    results: Sequence[Callable[..., Any]],
    shape: tuple[int, ...],
    *,
    may_alias: bool = False,
    into: Any = None,
) -> list[Any] | None:
    """These of the function's results as arrays of `shape`, or None if NumPy would do better.

    `values` holds numbers, and arrays that broadcast to `shape`. With `may_alias`, a result that
    only repeats an input is that input. `into` is a row-major array for the only result. It may be
    an input, but must not otherwise overlap one.
    """
    facts = [shape, limits.large, may_alias, into is None or into.dtype, *results]
    for value in values.values():
        if type(value) is _ndarray:
            facts += value.dtype, value.shape, value.strides, value.flags.aligned
        else:  # the spelling tells 0.0 from -0.0
            facts.append(type(value) if hasattr(value, "dtype") else repr(value))
    try:
        plan = function.plans[key := tuple(facts)]
    except KeyError:
        if len(function.plans) >= _MOST_PLANS:
            function.plans.clear()
        plan = function.plans[key] = _plan(function, values, results, shape, may_alias, into)
    if plan is None:
        return None
    if plan.call.element is None:
        return plan.call.results((), values)  # type: ignore[no-any-return]
    runs[name] += 1
    return plan.run(values, into)  # type: ignore[no-any-return]


class _Plan:
    """All of a call that follows from its arguments' layouts, so that the next one is quick."""

    def __init__(self, call: Call, inputs: Sequence[Any], shape: tuple[int, ...]) -> None:
        self.call = call
        if (element := call.element) is not None:
            cost = rows.cost(element) or 1
            self.walk = walk = Walk(shape, inputs, max(FEW_COLUMNS, _MOST_WRITTEN_OUT // cost))
            self._layout = rows.Layout(walk.moving, walk.wide, walk.width, len(walk.outer))
            self._words = [walk.length, *itertools.chain(*walk.outer), *call.numbers]
            self.dtypes = [elements.DTYPES[each.type] for each in element.results]
            self._makers, self._code = [*map(walk.maker, self.dtypes)], None
            self._is_in_order = call.places == [*range(len(self.dtypes))]
            self._work = math.prod(shape) * min(cost, 4) // 2
            self._is_shared = most_parts(self._work) > 1

    def run(self, values: Mapping[str, Any], into: Any) -> list[Any]:
        # Loops, as a comprehension is a call, and this is most of the time of a mid-sized operator.
        call, walk, inputs = self.call, self.walk, []
        if self._code is None:
            code, self._pack = fused.compiled(call.element, self._layout, False)
            self._code = code  # last, for other threads
        for name in call.names:
            inputs.append(_asarray(values[name]))
        for position in walk.copied:
            inputs[position] = walk.dense(inputs[position])
        outputs = [*map(operator.call, self._makers)] if into is None else [into]
        arguments = self._pack(*self._words, *map(address, inputs + outputs))
        if self._is_shared:
            failed = split_code(self._code, arguments, walk.steps, _BLOCK, self._work)
        else:
            failed = workspace.fails(self._code, walk.steps, arguments)
        if failed:
            code, _ = fused.compiled(call.element, self._layout, True)
            split_code(code, arguments, walk.steps, _BLOCK, self._work)
        return outputs if self._is_in_order else call.results(outputs, values)


def _plan(
    function: ScalarFunction,
    values: Mapping[str, Any],
    results: Sequence[Callable[..., Any]],
    shape: tuple[int, ...],
    may_alias: bool,
    into: Any,
) -> _Plan | None:
    def is_whole(array: Any) -> bool:
        return type(array) is np.ndarray and array.shape == shape

    # A NumPy scalar is known by its type alone, so it must not be a number of the program.
    if any(hasattr(values[n], "dtype") for n, kind in function.arguments.items() if kind == NUMBER):
        return None
    call = elements.call_for(function, values, results, is_whole if may_alias else None)
    if call is None or (element := call.element) is None:
        return call and _Plan(call, (), shape)
    inputs = [values[name] for name in call.names]
    inputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in inputs]
    if rows.cost(element) is None or not all(map(_is_aligned_array, inputs)):
        return None
    plan, steps = _Plan(call, inputs, shape), [str(step.function) for step in element.steps]
    if into is not None and (
        plan.walk.order or plan.dtypes != [into.dtype] or rows.may_fail(element)
    ):
        return None
    saved = passes_saved(steps, element.real.value == "float64")
    saved += SHORT_ROW_PASSES * plan.walk.has_short_rows
    pays = limits.large == 1 or math.prod(shape) * max(saved, 1) >= limits.large
    return plan if pays and has_llvm() else None


def _is_aligned_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.flags.aligned


@functools.lru_cache(maxsize=1024)
def broadcast_passes(shape: tuple[int, ...]) -> int:
    """The size of a broadcast result, weighted for NumPy's slow start of each short row."""
    return math.prod(shape) * (SHORT_ROW_PASSES if shape[1:] and shape[-1] < SHORT_ROW else 1)


def unfused(kernel: Callable[..., Any], shape: tuple[int, ...], payloads: Sequence[Any]) -> Any:
    """A pointwise kernel's result. NumPy is slow to repeat a short row, so that goes by columns."""
    if len(shape) < 2 or not 1 < shape[-1] <= FEW_COLUMNS < shape[-2]:
        return kernel(*payloads)
    arrays = [each for each in payloads if type(each) is np.ndarray]
    if not (
        any(x.shape[-1:] == shape[-1:] and x.shape[-2:-1] != shape[-2:-1] for x in arrays)
        and all(x.flags.c_contiguous and x.nbytes <= CACHED_BYTES for x in arrays)
    ):
        return kernel(*payloads)

    def column(at: int) -> Any:
        # A row's element keeps one dimension, as a kernel may take a 0-d array for a number.
        parts = [
            np.atleast_1d(x[..., at % x.shape[-1]]) if type(x) is np.ndarray and x.ndim else x
            for x in payloads
        ]
        return kernel(*parts)

    first = column(0)
    out = empty(shape, first.dtype)
    for at in range(shape[-1]):
        out[..., at] = column(at) if at else first
    return out


def shifted_exp(xp: Any, array: Any, shift: Any) -> Any:
    """exp(array - shift) as a new array, on any device. `shift` broadcasts to the array."""
    if xp is np and array.size >= limits.large_operands:
        values = {"a": array, "b": shift}
        if found := run("shifted_exp", _SHIFTED_EXP, values, _SHIFTED_EXP.results, array.shape):
            return found[0]
    terms = array - shift
    return xp.exp(terms, terms)


def arithmetic(function: Any, first: Any, second: Any) -> Any:
    """`operator.add`, `sub` or `mul` of two arrays of any size and device, which broadcast."""
    if first.size * second.size < limits.large:  # which the result's size cannot exceed
        return function(first, second)
    found, shape = None, broadcast_shapes(first.shape, second.shape)
    if math.prod(shape) >= limits.large:
        scalar = _ARITHMETIC[function]
        found = run(function.__name__, scalar, {"a": first, "b": second}, scalar.results, shape)
    return function(first, second) if found is None else found[0]
