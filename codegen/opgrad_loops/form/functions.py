"""The scalar functions of programs, each defined by Python code. Most are named as in NumPy.

All the arguments of a call have one type, but for a condition, which comes first.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.program import BOOL, FLOAT, INT, SINGLE, Foreign, Type, Vector, vector

LARGEST_INT = 2**63 - 1

ELEMENTARY = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh
    arcsinh arccosh arctanh power arctan2 hypot fmod nextafter
""".split()  # noqa: SIM905
ROUNDINGS = ("floor", "ceil", "trunc", "rint", "sign")
_OTHERS = ("maximum", "minimum", "fmax", "fmin", "copysign")
# Those whose partial derivatives come from `Formulas`.
DECLARED = (*ELEMENTARY, *_OTHERS, "absolute", "erf", "erfc", "sigmoid")

_GIVING_BOOL: dict[str, Callable[..., Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
    "logical_not": operator.not_,
    "isnan": math.isnan,
    "isinf": math.isinf,
    "isfinite": math.isfinite,
    "signbit": np.signbit,
    "in_range": lambda index, length: -length <= index < length,
    "product_fits": lambda a, b: abs(float(a) * float(b)) < LARGEST_INT,
    "differs": operator.is_not,  # of two buffers
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*ELEMENTARY, *ROUNDINGS, *_OTHERS)},
    **_GIVING_BOOL,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "where": lambda condition, chosen, other: chosen if condition else other,
    "erf": lambda x: type(x)(math.erf(x)),
    "erfc": lambda x: type(x)(math.erfc(x)),
    "gaussian": lambda x: np.exp(-(x * x)),  # only in parallel loops, and never differentiated
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    # Products in which a zero wins over infinity and NaN: the first factor's, or either's.
    "scale": lambda a, b: a * b if a else a,
    "mutual_scale": lambda a, b: a * b if a and b else np.float64(0),
    # On integers. The front end has checked the divisors and the shifts.
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "wrap": lambda index, length: index + length if index < 0 else index,
    "spread": lambda is_whole, index: index if is_whole else 0,  # 0 along a broadcast axis
    # Conversions. A float must fit in an integer.
    "to_int": int,
    "to_float": np.float64,
    "to_single": np.float32,
}
# They may trap, or give nonsense, unless a check has run first.
GUARDED = ("floor_divide", "remainder", "left_shift", "right_shift", "to_int")
_COSTLY = frozenset((*ELEMENTARY, "erf", "erfc", "sigmoid", "divide", "floor_divide", "remainder"))


def result_type(function: str | Foreign, types: Sequence[Type]) -> Type:
    if isinstance(function, Foreign) or function == "to_float":
        return FLOAT
    if function == "to_single":
        return SINGLE
    if function in _GIVING_BOOL:
        return vector(BOOL, last.lanes) if isinstance(last := types[-1], Vector) else BOOL
    return INT if function == "to_int" else types[-1]


def is_cheap(function: str | Foreign) -> bool:
    """Whether computing it again costs about as little as loading it."""
    return isinstance(function, str) and function not in _COSTLY
