"""What NumPy's and SciPy's functions do to one real element, in terms of scalar functions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgrad_codegen.specialise.terms import FUNCTIONS, ElementType, Term, Terms, Untranslatable
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL

_SYNONYMS = {
    "abs": "absolute",
    "fabs": "absolute",
    "true_divide": "divide",
    "pow": "power",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
_ON_MASKS = {
    "invert": "logical_not",
    **{f"bitwise_{n}": f"logical_{n}" for n in ("and", "or", "xor")},
}
_SPECIAL = {"erf": "erf", "erfc": "erfc", "expit": "sigmoid", "expm1": "expm1", "log1p": "log1p"}


def array_function(terms: Terms, path: str, args: Sequence[Term]) -> Term:
    module, _, name = path.rpartition(".")
    apply, number = terms.apply, terms.constant
    if module == "scipy.special":
        if name == "ndtr" and len(args) == 1:
            tail = apply("erfc", apply("multiply", args[0], number(-math.sqrt(0.5))))
            return apply("multiply", number(0.5), tail)
        if name in _SPECIAL:
            return apply(_SPECIAL[name], *args)
    if module not in ("xp", "np") and path != "abs":
        raise Untranslatable
    match _SYNONYMS.get(name, name), args:
        case "square", [x]:
            return apply("multiply", x, x)
        case "reciprocal", [x]:
            return apply("divide", number(1), x)
        case "remainder", [x, y]:
            return _remainder(terms, x, y)
        case "floor_divide", [x, y]:
            return _floor_divide(terms, x, y)
        case "logaddexp2", [x, y]:
            gap = apply("where", apply("equal", x, y), number(0), apply("subtract", x, y))
            excess = apply("log1p", apply("exp2", apply("negative", apply("absolute", gap))))
            return apply(
                "add", apply("maximum", x, y), apply("divide", excess, number(math.log(2)))
            )
        case "clip", [x, low, high]:
            return _clip(terms, x, low, high)
        case "conjugate" | "conj" | "real" | "positive" | "asarray", [x]:
            return terms.cast(x, REAL) if x.kind == NUMBER else x
        case "zeros_like" | "ones_like", [x, *options] if not any(
            o.value or o.args for o in options
        ):
            return terms.cast(number(int(name == "ones_like")), MASK if x.kind == MASK else REAL)
        case function, _ if function in _ON_MASKS and all(arg.kind == MASK for arg in args):
            return apply(_ON_MASKS[function], *args)
        case function, _ if function in FUNCTIONS:
            return apply(function, *args)
    raise Untranslatable


def array_method(terms: Terms, array: Term, name: str, args: Sequence[Term]) -> Term:
    match name, args:
        case "conjugate" | "conj", []:
            return array
        case "copy", [order] if order.value == "K":
            return array
        case "clip", [low, high]:
            return _clip(terms, array, low, high)
        case "astype", [dtype] if isinstance(dtype.value, ElementType):
            return terms.cast(array, REAL if dtype.value.kind == "f" else MASK)
        case "type", [x] if array.value == ElementType("f") and x.kind == NUMBER:
            return terms.cast(x, REAL)
    raise Untranslatable


def _clip(terms: Terms, x: Term, low: Term, high: Term) -> Term:
    for function, bound in (("maximum", low), ("minimum", high)):
        if bound is not terms.constant(None):
            x = terms.apply(function, x, bound)
    return x


def _truncated_rest(terms: Terms, x: Term, y: Term) -> tuple[Term, Term]:
    """fmod, and whether rounding the quotient down takes one `y` more than it did."""
    apply, zero = terms.apply, terms.constant(0)
    rest = apply("fmod", x, y)
    is_opposed = apply("logical_xor", apply("less", rest, zero), apply("less", y, zero))
    return rest, apply("logical_and", is_opposed, apply("not_equal", rest, zero))


def _remainder(terms: Terms, x: Term, y: Term) -> Term:
    rest, wraps = _truncated_rest(terms, x, y)
    wrapped = terms.apply("where", wraps, terms.apply("add", rest, y), rest)
    return terms.apply("copysign", wrapped, y)


def _floor_divide(terms: Terms, x: Term, y: Term) -> Term:
    apply, number = terms.apply, terms.constant
    (rest, wraps), ratio = _truncated_rest(terms, x, y), apply("divide", x, y)
    near = apply("divide", apply("subtract", x, rest), y)
    near = apply("where", wraps, apply("subtract", near, number(1)), near)
    whole = apply("floor", near)
    is_short = apply("greater", apply("subtract", near, whole), number(0.5))
    whole = apply("where", is_short, apply("add", whole, number(1)), whole)
    return apply("where", apply("equal", y, number(0)), ratio, apply("copysign", whole, ratio))
