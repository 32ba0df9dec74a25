"""Running scalar programs over large arrays, each as one fused loop."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays.iteration import Walk
from opgrad_runtime.arrays.jit import emitter
from opgrad_runtime.arrays.policy import FLOATS, available, limits, runs
from opgrad_runtime.arrays.threads import split
from opgrad_runtime.base.patterns import broadcast_shapes
from opgrad_runtime.base.programs import MASK, REAL, Program, Straight

_BOOL = np.dtype(bool)
_ARITHMETIC = {
    function: Program({"a": REAL, "b": REAL}, ("result",), f"result = a {sign} b")
    for function, sign in ((operator.add, "+"), (operator.sub, "-"), (operator.mul, "*"))
}
_BLOCK = 64  # elements; threads take whole blocks, so that their vectors stay aligned
_SLOW_STEP = 8  # the cost of an elementary function, in additions
_ENOUGH = 3  # NumPy makes fewer passes than this over a mid-sized array before a loop has started


def run(
    name: str,
    program: Program,
    values: Mapping[str, Any],
    results: Sequence[str],
    shape: tuple[int, ...],
    *,
    may_alias: bool = False,
) -> list[Any] | None:
    """The results as arrays of `shape`, or None if this is better left to NumPy.

    `values` holds numbers, and arrays that broadcast to `shape`. With `may_alias`, a result that
    only repeats an input is that input.
    """
    try:
        code, names, constants = program.specialise(values, results)
    except (ArithmeticError, RecursionError, TypeError, ValueError):
        return None  # the plain call raises it with its line, or knows better
    inputs = [values[each] for each in names]
    inputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in inputs]
    dtype, cost = _common_dtype(code, inputs), _cost(code)
    if dtype is None or cost is None:
        return None
    found = {f"x{i}": each for i, each in enumerate(inputs) if may_alias and each.shape == shape}
    wanted = tuple(dict.fromkeys([each for each in code.outputs if each not in found]))
    if not wanted:
        return [found[each] for each in code.outputs]
    size = math.prod(shape)
    if (limits.large > 1 and size * cost < _ENOUGH * limits.large) or not available():
        return None
    outputs = execute(name, code._replace(outputs=wanted), inputs, constants, shape, dtype)
    found.update(zip(wanted, outputs, strict=True))
    return [found[each] for each in code.outputs]


def execute(
    name: str,
    code: Straight,
    inputs: Sequence[Any],
    constants: Sequence[float],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> list[Any]:
    """A new array for each output of `code`, whose steps must all be in `emitter.FORMS`."""
    walk, size = Walk(shape, inputs), math.prod(shape)
    outputs = [walk.output(_BOOL if code.kind(each) == MASK else dtype) for each in code.outputs]
    arguments = walk.table(outputs), np.array(constants, dtype), walk, outputs
    work = size * min(_cost(code) or 1, 4) // 2
    for any_angle in (False, True):
        loop = emitter.loop_for(code, walk.moving, dtype, any_angle)
        if not any(split(_run_part, -(-size // _BLOCK), loop.native, *arguments, work=work)):
            break
    runs[name] += 1
    return outputs


def arithmetic(function: Any, first: Any, second: Any) -> Any:
    """`operator.add`, `sub` or `mul` of two arrays of any size and device, which broadcast."""
    found, shape = None, broadcast_shapes(first.shape, second.shape)
    if math.prod(shape) >= limits.large:
        values = {"a": first, "b": second}
        found = run(function.__name__, _ARITHMETIC[function], values, ("result",), shape)
    return function(first, second) if found is None else found[0]


def _run_part(
    start: int, stop: int, native: Any, table: Any, constants: Any, walk: Walk, _outputs: Any
) -> Any:
    """Holding the arrays keeps the table's addresses valid, even if the caller is interrupted."""
    return native(start * _BLOCK, min(stop * _BLOCK, walk.size), table, constants)


def _common_dtype(code: Straight, inputs: Sequence[Any]) -> np.dtype[Any] | None:
    dtype = None
    for kind, each in zip(code.inputs, inputs, strict=True):
        if type(each) is not np.ndarray or not each.flags.aligned:
            return None
        if kind != MASK and dtype is None:
            dtype = each.dtype
        if each.dtype != (_BOOL if kind == MASK else dtype):
            return None
    return dtype if dtype in FLOATS else None


@functools.cache
def _cost(code: Straight) -> int | None:
    """Roughly in additions per element, or None if some step would not vectorise."""
    forms = [emitter.FORMS.get(step[0]) for step in code.steps]
    if None in forms:
        return None
    return (
        sum(_SLOW_STEP if str(form).startswith(("scalar", "where")) else 1 for form in forms) or 1
    )
