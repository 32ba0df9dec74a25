"""Running scalar functions on the GPU, each as one fused kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opgrad_loops.backends import cuda
from opgrad_loops.form.elements import Element
from opgrad_runtime.arrays import elements
from opgrad_runtime.arrays.policy import runs
from opgrad_runtime.base.scalar_functions import ScalarFunction


@functools.cache
def _kernel(xp: Any, element: Element) -> Any:
    *parts, preamble = cuda.source(element)
    return xp.ElementwiseKernel(*parts, "opgrad_fused", preamble=preamble, options=cuda.OPTIONS)


def run(
    xp: Any,
    name: str,
    function: ScalarFunction,
    values: Mapping[str, Any],
    results: Sequence[Callable[..., Any]],
    shape: tuple[int, ...],
    *,
    may_alias: bool = False,
) -> list[Any] | None:
    """The results as device arrays of `shape`, or None if the function does not cover the input.

    `values` holds numbers, device arrays that broadcast to `shape`, and 0-d host arrays, which
    travel with the launch. With `may_alias`, a result that only repeats an input is that input.
    """

    def is_whole(array: Any) -> bool:
        return type(array) is xp.ndarray and array.shape == shape

    call = elements.call_for(function, values, results, is_whole if may_alias else None)
    if call is None or (element := call.element) is None:
        return call and call.results((), values)
    outputs = [xp.empty(shape, elements.DTYPES[each.type]) for each in element.results]
    inputs = [values[each] for each in call.names]
    operands = [each[()] if type(each) is np.ndarray else each for each in inputs]
    with np.errstate(over="ignore"):
        typed = [*map(elements.DTYPES[element.real].type, call.numbers)]
    _kernel(xp, element)(*operands, *typed, *outputs)
    runs[f"{name} on cuda"] += 1
    return call.results(outputs, values)
