"""Pointwise operators that have no scalar program."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from opgrad_loops.form.program import BOOL, Atom, constant
from opgrad_loops.parse.arithmetic import converted
from opgrad_loops.parse.values import Lazy
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import Context, atoms


def _mapped(c: Context, function: Callable[..., Atom], *operands: Lazy) -> Any:
    [shape] = c.result_shapes
    spread = [views.broadcast(c, each, shape) for each in operands]
    return Lazy(
        atoms(shape), c.result_element, lambda at: function(*(x.at(at) for x in spread)), ()
    )


def cast(c: Context, input: Lazy, dtype: Any) -> Any:
    element = c.result_element
    return _mapped(c, lambda x: converted(c, x, element), input)


def _bitwise(name: str) -> Callable[..., Any]:
    def lowering(c: Context, input: Lazy, other: Lazy) -> Any:
        function = f"{'logical' if input.element is BOOL else 'bitwise'}_{name}"
        return _mapped(c, lambda a, b: c.apply(function, a, b), input, other)

    return lowering


bitwise_and, bitwise_or, bitwise_xor = map(_bitwise, ("and", "or", "xor"))


def bitwise_not(c: Context, input: Lazy) -> Any:
    if input.element is BOOL:
        return _mapped(c, lambda x: c.apply("logical_not", x), input)
    return _mapped(c, lambda x: c.apply("subtract", -1, x), input)


def _special(name: str) -> Callable[..., Any]:
    """As a derived kernel would call this function of `scipy.special`."""

    def lowering(c: Context, input: Lazy) -> Any:
        import scipy.special

        formula = c.formulas.value(getattr(scipy.special, name))
        assert formula is not None
        is_small = math.prod(c.result_shapes[0]) <= 4096  # else the kernel's own loop is as quick
        return _mapped(c, lambda x: formula(c.formula, x), input) if is_small else None  # type: ignore[arg-type,return-value]

    return lowering


lgamma, digamma = _special("gammaln"), _special("digamma")


def identity(c: Context, n: int, m: int, *_: Any) -> Any:
    one, zero = constant(1, c.result_element), constant(0, c.result_element)

    def element(at: Any) -> Any:
        return c.apply("where", c.apply("equal", *at), one, zero)

    return Lazy(atoms((n, m)), c.result_element, element, ())


def full(c: Context, size: Any, value: Any, *_: Any) -> Any:
    number = constant(value, c.result_element)
    return Lazy(atoms(size), c.result_element, lambda _: number, ())
