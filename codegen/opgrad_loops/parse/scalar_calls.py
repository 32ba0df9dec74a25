"""Python's builtins, and the functions of `math` and NumPy that work element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opgrad_loops.form import functions
from opgrad_loops.form.program import BOOL, FALSE, FLOAT, INT, ONE, ZERO, Atom, Constant, constant
from opgrad_loops.parse import arrays, indexing
from opgrad_loops.parse.arithmetic import OPERATORS, converted, integer, number, operate, selected
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.registry import FUNCTIONS, stands_for
from opgrad_loops.parse.values import ATOMS, NONE, List, Series, Static, describe

_CONVERSIONS = {BOOL: (bool, np.bool_), INT: (int, np.int64), FLOAT: (np.float64,)}
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
_ON_FLOATS = (*functions.ELEMENTARY, *_TESTS, "copysign", "fmax", "fmin", "erf", "erfc")


def on_elements(function: Callable[..., Atom], count: int) -> Callable[..., Any]:
    """A handler for `function(context, *numbers)`, which takes `count` of them."""

    def handler(c: Context, *args: Any) -> Any:
        if len(args) != count:
            c.refuse(
                f"in a derived kernel this function's arguments must be {count}, not {len(args)}"
            )
        return arrays.elementwise(c, functools.partial(function, c), *args)

    return handler


def _on_floats(name: str) -> Callable[..., Atom]:
    def applied(c: Context, *args: Atom) -> Atom:
        kind = c.real(*(each.type for each in args))
        return c.apply(name, *(c.cast(each, kind) for each in args))

    return applied


def _operator(name: str) -> Callable[..., Atom]:
    return lambda c, *args: operate(c, name, *args)


def _logical(name: str) -> Callable[..., Atom]:
    return lambda c, *args: c.apply(name, *(c.cast(each, BOOL) for each in args))


def _rounding(name: str, *, to_int: bool) -> Callable[..., Atom]:
    def rounded(c: Context, x: Atom) -> Atom:
        real = c.real(x.type)
        found = c.apply(name, c.cast(x, real)) if x.type is real or name == "sign" else x
        return converted(c, found, INT) if to_int or x.type is INT else found

    return rounded


def _register_families() -> None:
    for name in _ON_FLOATS:
        count = getattr(np, name).nin if hasattr(np, name) else 1
        in_math = "pow" if name == "power" else name.replace("arc", "a")
        for function in filter(None, (getattr(np, name, None), getattr(math, in_math, None))):
            FUNCTIONS[function] = on_elements(_on_floats(name), count)
    for name in (*OPERATORS.values(), "absolute", "minimum", "maximum"):
        FUNCTIONS[getattr(np, name)] = on_elements(_operator(name), getattr(np, name).nin)
    for name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
        FUNCTIONS[getattr(np, name)] = on_elements(_logical(name), getattr(np, name).nin)
    for name in functions.ROUNDINGS:
        FUNCTIONS[getattr(np, name)] = on_elements(_rounding(name, to_int=False), 1)
        if hasattr(math, name):
            FUNCTIONS[getattr(math, name)] = on_elements(_rounding(name, to_int=True), 1)
    FUNCTIONS[abs], FUNCTIONS[pow] = FUNCTIONS[np.absolute], FUNCTIONS[np.power]
    FUNCTIONS[math.fabs] = FUNCTIONS[np.fabs] = on_elements(_on_floats("absolute"), 1)
    FUNCTIONS[round] = on_elements(_rounding("rint", to_int=True), 1)
    FUNCTIONS[np.round] = FUNCTIONS[np.rint]
    FUNCTIONS[np.square] = on_elements(lambda c, x: operate(c, "multiply", x, x), 1)
    FUNCTIONS[np.float32] = on_elements(lambda c, x: c.cast(x, c.single), 1)
    for kind, classes in _CONVERSIONS.items():
        FUNCTIONS.update(
            dict.fromkeys(classes, on_elements(functools.partial(converted, kind=kind), 1))
        )


_register_families()


def declared(c: Context, called: object) -> Callable[..., Any] | None:
    """A handler for a function that a built-in operator stands for."""
    formula = c.formulas.value(called)
    if formula is None:
        return None

    def element(c: Context, *args: Atom) -> Atom:
        found = formula(c.formula, *(c.cast(each, FLOAT) for each in args))
        return c.formula("multiply", found, 1) if isinstance(found, int | float) else found

    return on_elements(element, formula.__code__.co_argcount - 1)


@stands_for(float)
def _float(c: Context, x: Any, /) -> Atom:
    if not (isinstance(x, Static) and isinstance(x.object, str)):
        return c.cast(number(c, x), FLOAT)
    try:
        return constant(float(x.object))
    except ValueError:
        c.refuse(f"{x.object!r} is not a number")


@stands_for(np.int32)
def _int32(c: Context, x: Any, /) -> Any:
    def element(x: Atom) -> Atom:
        found = converted(c, x, INT)
        c.require(c.apply("in_range", found, 2**31), OverflowError, "{} is no int32", found)
        return found

    return arrays.elementwise(c, element, x)


@stands_for(np.finfo, np.iinfo)
def _limits(c: Context, dtype: Any, /) -> Static:
    if not isinstance(dtype, Static):
        c.mistyped(f"{describe(dtype)} is not a dtype")
    is_float = c.element_type(dtype.object) is FLOAT
    return Static((np.finfo if is_float else np.iinfo)(np.dtype(dtype.object)))


@stands_for(isinstance)
def _isinstance(c: Context, value: Any, classes: Any, /) -> Atom:
    """A number counts as Python's, and as NumPy's of 64 bits."""
    if isinstance(classes, tuple):
        return c.total("logical_or", FALSE, [_isinstance(c, value, each) for each in classes])
    if not isinstance(wanted := getattr(classes, "object", None), type):
        c.refuse("`isinstance` takes a class, or a tuple of them")
    if isinstance(value, ATOMS):
        kind = np.dtype(arrays.lazy(c, value).element.value).type
        return constant(issubclass(kind, wanted) or isinstance(kind().item(), wanted))
    if isinstance(value, Static):
        return constant(isinstance(value.object, wanted))
    if type(value) in (tuple, List):
        return constant(issubclass(list if isinstance(value, List) else tuple, wanted))
    if not isinstance(value, arrays.ARRAYS):
        c.refuse(f"`isinstance` cannot be given {describe(value)}")
    return constant(issubclass(np.ndarray, wanted))


@stands_for(np.where)
def _where(c: Context, condition: Any, /, *choices: Any) -> Any:
    return (
        on_elements(selected, 3)(c, condition, *choices)
        if choices
        else indexing.nonzero(c, condition)
    )


@stands_for(slice)
def _slice(c: Context, first: Any, /, *others: Any) -> indexing.Slice:
    if len(others) > 2:
        c.refuse("slice takes one to three arguments")
    return indexing.Slice(first, *others) if others else indexing.Slice(stop=first)


@stands_for(tuple)
def _tuple(c: Context, items: Any, /) -> tuple[Any, ...]:
    return tuple(indexing.listed(c, items, "`tuple`"))


@stands_for(math.log)
def _log(c: Context, x: Any, base: Any = NONE, /) -> Atom:
    logs = [
        c.apply("log", c.cast(number(c, each), FLOAT)) for each in (x, base) if each is not NONE
    ]
    return c.total("divide", logs[0], logs[1:])


@stands_for(math.hypot)
def _hypot(c: Context, first: Any, /, *others: Any) -> Atom:
    start, *rest = (c.cast(number(c, each), FLOAT) for each in (first, *others))
    return c.total("hypot", start if rest else c.apply("absolute", start), rest)


@stands_for(np.clip, method="clip")
def _clip(
    c: Context, a: Any, a_min: Any = NONE, a_max: Any = NONE, *, min: Any = NONE, max: Any = NONE
) -> Any:
    def clipped(bound: Any, beyond: str) -> Any:
        def element(x: Atom, limit: Atom) -> Atom:
            return selected(c, operate(c, beyond, x, limit), limit, x)

        return a if bound is NONE else arrays.elementwise(c, element, a, bound)

    a = clipped(min if a_min is NONE else a_min, "less")
    return clipped(max if a_max is NONE else a_max, "greater")


@stands_for(divmod)
def _divmod(c: Context, a: Any, b: Any, /) -> tuple[Atom, ...]:
    return tuple(operate(c, f, number(c, a), number(c, b)) for f in ("floor_divide", "remainder"))


def _extreme(beats: str, c: Context, first: Any, /, *others: Any) -> Atom:
    """Python's, in which the first of equals wins, and has the whole derivative."""

    def better(best: Atom, item: Any) -> Atom:
        item = number(c, item)
        if best.type is INT and item.type is INT:
            return operate(c, "minimum" if beats == "less" else "maximum", best, item)
        return selected(c, operate(c, beats, item, best), item, best)

    if others or (isinstance(first, tuple) and first):
        items = (first, *others) if others else first
        return functools.reduce(better, items[1:], number(c, items[0]))
    series = indexing.series(c, first)
    c.require(c.apply("greater", series.count, 0), ValueError, "there is nothing to choose from")
    start = number(c, series.item(ZERO))
    return c.loop(series.count, [start], lambda i, best: [better(best, series.item(i))])[0]


FUNCTIONS.update(
    {min: functools.partial(_extreme, "less"), max: functools.partial(_extreme, "greater")}
)


@stands_for(len)
def _len(c: Context, value: Any, /) -> Atom:
    return value.shape[0] if isinstance(value, arrays.ARRAYS) else indexing.series(c, value).count


@stands_for(range)
def _range(c: Context, first: Any, second: Any = NONE, step: Any = ONE, /) -> Series:
    given = (ZERO, first, step) if second is NONE else (first, second, step)
    start, stop, step = (integer(c, each, "an argument of range") for each in given)

    def item(index: Atom) -> Atom:
        c.bounded.add(found := c.apply("add", start, c.apply("multiply", index, step)))
        return found

    return Series(indexing.steps_between(c, start, stop, step), item)


@stands_for(reversed)
def _reversed(c: Context, items: Any, /) -> Series:
    inner = indexing.series(c, items)
    last = c.apply("subtract", inner.count, 1)
    return replace(inner, item=lambda index: inner.item(c.apply("subtract", last, index)))


@stands_for(enumerate)
def _enumerate(c: Context, iterable: Any, start: Any = ZERO) -> Series:
    inner, first = indexing.series(c, iterable), integer(c, start, "the start")
    return replace(inner, item=lambda i: (operate(c, "add", i, first), inner.item(i)))


@stands_for(zip)
def _zip(c: Context, first: Any, /, *others: Any, strict: Any = FALSE) -> Series:
    head, *rest = inner = [indexing.series(c, each) for each in (first, *others)]
    if not isinstance(strict, Constant):
        c.refuse("`strict` must be True or False")
    for each in rest if strict.value else ():
        arrays.require_equal(c, [head.count], [each.count], "zip was given the lengths")
    count = c.total("minimum", head.count, [each.count for each in rest])
    is_unrolled = isinstance(count, Constant) and any(each.is_unrolled for each in inner)
    return Series(count, lambda index: tuple(each.item(index) for each in inner), is_unrolled)
