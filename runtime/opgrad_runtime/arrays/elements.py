"""Preparing a scalar function for one call on any device. Importing this loads the compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad_loops.form.elements import Element, ElementBuilder, element_of
from opgrad_loops.form.program import BOOL, Scalar, Value
from opgrad_runtime.arrays.policy import FLOATS
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL, ScalarFunction

DTYPES: dict[Any, np.dtype[Any]] = {each: np.dtype(each.value) for each in Scalar}
_MOST_REMEMBERED = 64


class Written(NamedTuple):
    element: Element
    names: list[str]  # the argument behind each operand
    dtypes: list[np.dtype[Any]]  # of the operands
    numbers: list[float]
    places: list[int]  # of each wanted result among the element's, as equal ones are one
    repeats: dict[int, int]  # for a result that is only an operand, which one


def written(
    function: ScalarFunction, values: Mapping[str, Any], results: Sequence[Callable[..., Any]]
) -> Written | None:
    """None for other dtypes, and for numbers on which the plain call raises or knows better."""
    known, dtype = {}, None
    for name, kind in function.arguments.items():
        value = values[name]
        if kind == NUMBER or value is None:
            known[name] = value
        elif kind == REAL and dtype is None:
            dtype = getattr(value, "dtype", None)
    if dtype is None or dtype not in FLOATS:
        return None
    key = dtype, repr(known), *results  # the spelling tells 0.0 from -0.0
    found: Written | None = function.written.get(key)
    if found is None:
        try:
            found = _write(function, known, results, Scalar(dtype.name))
        except (ArithmeticError, TypeError, ValueError):
            return None
        if len(function.written) >= _MOST_REMEMBERED:
            function.written.clear()
        function.written[key] = found
    fits = [getattr(values[name], "dtype", object) for name in found.names] == found.dtypes
    return found if fits and found.names else None


def _write(
    function: ScalarFunction,
    known: Mapping[str, Any],
    results: Sequence[Callable[..., Any]],
    real: Scalar,
) -> Written:
    builder, kinds = ElementBuilder(real), function.arguments.items()
    operands = {n: Value(BOOL if kind == MASK else real, n) for n, kind in kinds if n not in known}
    args = [operands.get(name, known.get(name)) for name in function.arguments]
    atoms = [builder.atom(write(builder.apply, *args)) for write in results]
    distinct = list(dict.fromkeys(atoms))
    element = builder.element([*operands.values()], distinct)
    return Written(
        element,
        [each.name for each in element.operands],
        [DTYPES[each.type] for each in element.operands],
        [builder.numbers[each] for each in element.numbers],
        [distinct.index(each) for each in atoms],
        {distinct.index(each): n for n, each in enumerate(element.operands) if each in distinct},
    )


class Call(NamedTuple):
    element: Element | None  # None if there is nothing to compute
    names: list[str]  # the argument behind each operand
    numbers: list[float]
    places: list[int | str]  # each wanted result's among the element's, or the argument that it is

    def results(self, made: Sequence[Any], values: Mapping[str, Any]) -> list[Any]:
        return [made[place] if isinstance(place, int) else values[place] for place in self.places]


def call_for(
    function: ScalarFunction,
    values: Mapping[str, Any],
    results: Sequence[Callable[..., Any]],
    may_stand: Callable[[Any], bool] | None,
) -> Call | None:
    """A result that only repeats an operand is that operand, if it `may_stand` for one."""
    found = written(function, values, results)
    if found is None:
        return None
    names = {place: found.names[n] for place, n in found.repeats.items()}
    standing = {place: n for place, n in names.items() if may_stand and may_stand(values[n])}
    wanted = [place for place in range(len(found.element.results)) if place not in standing]
    places = [standing.get(place) or wanted.index(place) for place in found.places]
    if not standing:
        return Call(found.element, found.names, found.numbers, places)
    element, kept = _with_results(found.element, *wanted) if wanted else (None, [])
    return Call(element, [found.names[n] for n in kept], found.numbers, places)


@functools.cache
def _with_results(whole: Element, *places: int) -> tuple[Element, list[int]]:
    """Also gives the positions of the operands that it still reads."""
    results = [whole.results[place] for place in places]
    part = element_of(whole.real, whole.operands, whole.numbers, whole.steps, results)
    return part, [whole.operands.index(each) for each in part.operands]
