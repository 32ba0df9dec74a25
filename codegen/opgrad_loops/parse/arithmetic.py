"""Python's operators on numbers.

Floats follow IEEE, as NumPy's do. Integers have 64 bits, and raise where Python's would grow.
"""

from __future__ import annotations

import ast
import functools
from typing import Any

from opgrad_loops.form.functions import LARGEST_INT
from opgrad_loops.form.program import (
    BOOL,
    FLOAT,
    INT,
    ONE,
    SINGLE,
    Atom,
    Constant,
    Vector,
    constant,
)
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.values import ATOMS, describe

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide",
    ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power",
    ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift", ast.RShift: "right_shift", ast.Lt: "less", ast.LtE: "less_equal",
    ast.Gt: "greater", ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal",
    ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert",
}  # fmt: skip
_TOO_LARGE = "an integer would need more than 64 bits; use a float"
_MOST_MULTIPLIED = 16  # a higher power is quicker, and more accurate, from libm


def number(c: Context, value: Any, what: str = "this") -> Atom:
    value = c.present(value)
    if not isinstance(value, ATOMS):
        c.mistyped(f"{what} must be a number, and is {describe(value)}")
    return value


def integer(c: Context, value: Any, what: str) -> Atom:
    if (atom := number(c, value, what)).type not in (INT, BOOL):
        c.mistyped(f"{what} must be an integer, and is a float; use int() or //")
    return c.cast(atom, INT)


def converted(c: Context, atom: Atom, kind: Any) -> Atom:
    if kind is INT and atom.type in (FLOAT, SINGLE):
        c.require(c.apply("equal", atom, atom), ValueError, "NaN cannot become an integer")
        fits = c.apply("less", c.apply("absolute", atom), float(LARGEST_INT))
        c.require(fits, OverflowError, "{} cannot become an integer of 64 bits", atom)
    return c.cast(atom, kind)


def operate(c: Context, name: str, *args: Atom) -> Atom:
    """`name` is one of the `OPERATORS`, `absolute`, `minimum` or `maximum`."""
    kind = c.common(*[each.type for each in args])
    if name.startswith(("bitwise", "invert")) or name.endswith("shift"):
        if kind is FLOAT:
            c.mistyped("this operator takes integers or bools, and not floats")
        if kind is BOOL and not name.endswith("shift"):
            return c.apply(
                name.replace("bitwise", "logical").replace("invert", "logical_not"), *args
            )
    if name == "power":
        return _power(c, *args)
    kind = c.real(kind) if name == "divide" else INT if kind is BOOL else kind
    if kind is INT:
        c.bounded.update(c.cast(each, INT) for each in args if each.type is BOOL)
    args = tuple([c.cast(each, kind) for each in args])
    if name == "positive":
        return args[0]
    if kind is INT:
        return _on_integers(c, name, *args)
    return (
        _float_divmod(c, name, *args)
        if name in ("floor_divide", "remainder")
        else c.apply(name, *args)
    )


def _is_bounded(c: Context, atom: Atom) -> bool:
    return abs(atom.value) < 2**40 if isinstance(atom, Constant) else atom in c.bounded


def _on_integers(c: Context, name: str, *args: Atom) -> Atom:
    if not c.guards_integers and name != "invert":
        return c.apply(name, *args)
    bounded = [_is_bounded(c, each) for each in args]
    match name:
        case "invert":
            return c.apply("subtract", -1, *args)
        case "add" | "subtract" if not any(bounded):
            rough = c.apply(name, *(c.cast(each, FLOAT) for each in args))
            fits = c.apply("less", c.apply("absolute", rough), float(LARGEST_INT))
            c.require(fits, OverflowError, _TOO_LARGE)
        case "multiply":
            c.require(c.apply("product_fits", *args), OverflowError, _TOO_LARGE)
        case "floor_divide" | "remainder":
            is_nonzero = c.apply("not_equal", args[1], 0)
            c.require(is_nonzero, ZeroDivisionError, "an integer is divided by zero")
        case "left_shift" | "right_shift":
            c.require(c.apply("greater_equal", args[1], 0), ValueError, "a shift is negative")
            if name == "right_shift":
                return c.apply(name, args[0], c.apply("minimum", args[1], 63))
            c.require(c.apply("less", args[1], 63), OverflowError, _TOO_LARGE)
            return _on_integers(c, "multiply", args[0], c.apply(name, ONE, args[1]))
    result = c.apply(name, *args)
    if all(bounded):
        c.bounded.add(result)
    return result


def _float_divmod(c: Context, name: str, x: Atom, y: Atom) -> Atom:
    apply, rest = c.apply, c.apply("fmod", x, y)
    is_opposed = apply("logical_xor", apply("less", rest, 0), apply("less", y, 0))
    wraps = apply("logical_and", is_opposed, apply("not_equal", rest, 0))
    if name == "remainder":
        return apply("add", rest, apply("where", wraps, y, 0))
    near = apply("subtract", apply("divide", apply("subtract", x, rest), y), c.cast(wraps, FLOAT))
    return apply(
        "where", apply("equal", y, 0), apply("floor", apply("divide", x, y)), apply("rint", near)
    )


def _power(c: Context, base: Atom, exponent: Atom) -> Atom:
    known = exponent.value if isinstance(exponent, Constant) else None
    if c.common(base.type, exponent.type) in (INT, BOOL) and (known is None or known >= 0):
        base, exponent = c.cast(base, INT), c.cast(exponent, INT)
        text = "an integer's power of {} is no integer; make the base a float"
        c.require(c.apply("greater_equal", exponent, 0), ValueError, text, exponent)
        # From 64 on, only 0, 1 and -1 do not overflow, and for those the parity is enough.
        count = c.apply(
            "minimum", exponent, c.apply("add", c.apply("bitwise_and", exponent, 1), 64)
        )
        return c.loop(count, [ONE], lambda _, product: [operate(c, "multiply", product, base)])[0]
    base = c.cast(base, FLOAT)
    if known in range(-_MOST_MULTIPLIED, _MOST_MULTIPLIED + 1):
        assert known is not None
        product = _multiplied(c, base, abs(int(known)))
        return product if known >= 0 else c.apply("divide", 1, product)
    if known == 0.5:
        return c.apply("sqrt", base)
    return c.apply("power", base, c.cast(exponent, FLOAT))


def _multiplied(c: Context, base: Atom, count: int) -> Atom:
    if count < 2:
        return base if count else constant(1.0)
    half = _multiplied(c, base, count // 2)
    return functools.reduce(
        functools.partial(c.apply, "multiply"), [half, half] + [base] * (count % 2)
    )


def selected(c: Context, condition: Atom, chosen: Atom, other: Atom) -> Atom:
    kind = c.common(chosen.type, other.type)
    condition = condition if isinstance(condition.type, Vector) else c.cast(condition, BOOL)
    return c.apply("where", condition, c.cast(chosen, kind), c.cast(other, kind))
