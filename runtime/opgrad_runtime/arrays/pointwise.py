"""Running scalar functions over large arrays, each as one fused loop."""

from __future__ import annotations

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
    FUSED_EXP_FLOAT64,
    has_llvm,
    limits,
    runs,
)
from opgrad_runtime.arrays.threads import split_code
from opgrad_runtime.base.dtypes import FLOAT64
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.memory import address
from opgrad_runtime.base.patterns import broadcast_shapes
from opgrad_runtime.base.scalar_functions import REAL, ScalarFunction

if TYPE_CHECKING:
    from opgrad_loops.backends.llvm import fused, rows
    from opgrad_loops.form.elements import Element
    from opgrad_runtime.arrays import elements
else:  # the compiler loads with the first large call
    fused = LazyModule(globals(), "fused", "opgrad_loops.backends.llvm.fused")
    rows = LazyModule(globals(), "rows", "opgrad_loops.backends.llvm.rows")
    elements = LazyModule(globals(), "elements", "opgrad_runtime.arrays.elements")

_BLOCK = 64  # elements; threads take whole blocks, so that their vectors stay aligned
_ENOUGH = 3  # NumPy makes fewer passes than this over a mid-sized array before a loop has started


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
) -> list[Any] | None:
    """These of the function's results as arrays of `shape`, or None if NumPy would do better.

    `values` holds numbers, and arrays that broadcast to `shape`. With `may_alias`, a result that
    only repeats an input is that input.
    """

    def launch(element: Element, inputs: list[Any], numbers: Sequence[float]) -> list[Any] | None:
        inputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in inputs]
        cost = rows.cost(element)
        if cost is None or not all(type(x) is np.ndarray and x.flags.aligned for x in inputs):
            return None
        if (
            limits.large > 1 and math.prod(shape) * cost < _ENOUGH * limits.large
        ) or not has_llvm():
            return None
        return execute(name, element, inputs, numbers, shape)

    def is_whole(array: Any) -> bool:
        return type(array) is np.ndarray and array.shape == shape

    return elements.run(launch, function, values, results, is_whole if may_alias else None)


def execute(
    name: str,
    element: Element,
    inputs: Sequence[Any],
    numbers: Sequence[float],
    shape: tuple[int, ...],
) -> list[Any]:
    """A new array for each result. The inputs must be aligned, and of the operands' dtypes."""
    walk = Walk(shape, inputs)
    outputs = [walk.output(elements.DTYPES[each.type]) for each in element.results]
    words = [walk.length, *walk.axes(), *numbers]
    words += map(address, (*walk.inputs, *outputs))
    work = walk.size * min(rows.cost(element) or 1, 4) // 2
    for any_angle in (False, True):
        code, pack = fused.compiled(element, walk.moving, len(walk.outer), any_angle)
        if not split_code(code, pack(*words), walk.size, _BLOCK, work):
            break
    runs[name] += 1
    return outputs


def unfused(kernel: Callable[..., Any], shape: tuple[int, ...], payloads: Sequence[Any]) -> Any:
    """A pointwise kernel's result. NumPy is slow to repeat a short row, so that goes by columns."""
    if len(shape) < 2 or not 1 < shape[-1] <= FEW_COLUMNS < shape[-2]:
        return kernel(np, *payloads)
    arrays = [each for each in payloads if type(each) is np.ndarray]
    if not (
        any(x.shape[-1:] == shape[-1:] and x.shape[-2:-1] != shape[-2:-1] for x in arrays)
        and all(x.flags.c_contiguous and x.nbytes <= CACHED_BYTES for x in arrays)
    ):
        return kernel(np, *payloads)

    def column(at: int) -> Any:
        # A row's element keeps one dimension, as a kernel may take a 0-d array for a number.
        parts = [
            np.atleast_1d(x[..., at % x.shape[-1]]) if type(x) is np.ndarray and x.ndim else x
            for x in payloads
        ]
        return kernel(np, *parts)

    first = column(0)
    out = empty(shape, first.dtype)
    for at in range(shape[-1]):
        out[..., at] = column(at) if at else first
    return out


def shifted_exp(xp: Any, array: Any, shift: Any) -> Any:
    """exp(array - shift) as a new array, on any device. `shift` broadcasts to the array."""
    weight = FUSED_EXP_FLOAT64 if array.dtype is FLOAT64 else 1
    if xp is np and array.size * weight >= limits.large:
        values = {"a": array, "b": shift}
        if found := run("shifted_exp", _SHIFTED_EXP, values, _SHIFTED_EXP.results, array.shape):
            return found[0]
    terms = array - shift
    return xp.exp(terms, terms)


def arithmetic(function: Any, first: Any, second: Any) -> Any:
    """`operator.add`, `sub` or `mul` of two arrays of any size and device, which broadcast."""
    found, shape = None, broadcast_shapes(first.shape, second.shape)
    if math.prod(shape) >= limits.large:
        scalar = _ARITHMETIC[function]
        found = run(function.__name__, scalar, {"a": first, "b": second}, scalar.results, shape)
    return function(first, second) if found is None else found[0]
