"""What a pointwise formula does to one element, as Python that writes it for the loop compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

REAL, MASK, NUMBER = "real", "mask", "number"

# What NumPy's functions take, in passes of addition over an array that is in the cache. The first
# figure is for float32, and the second for float64, for which it has fewer vectorised loops.
_PASSES = {
    **dict.fromkeys(("divide", "sqrt"), (2, 2)),
    **dict.fromkeys(("where", "sign", "fmax", "fmin"), (6, 4)),
    **dict.fromkeys(("exp", "log", "tanh", "sigmoid"), (4, 8)),
    **dict.fromkeys(("exp2", "expm1", "log2", "log10", "log1p", "sinh", "cosh", "tan"), (8, 12)),
    **dict.fromkeys(("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"), (8, 12)),
    **dict.fromkeys(("power", "arctan2", "hypot", "fmod", "nextafter"), (12, 12)),
    **dict.fromkeys(("sin", "cos"), (6, 65)),
    **dict.fromkeys(("erf", "erfc"), (65, 65)),
}


def passes_saved(functions: Iterable[str], is_double: bool) -> int:
    """How many fewer passes one fused loop takes than NumPy, for these steps."""
    return sum([_PASSES.get(each, (1, 1))[is_double] for each in functions]) - 1


class ScalarFunction:
    """`arguments` gives each name's kind. Each of the `results` is `(apply, *arguments) -> atom`.

    `apply` is an `ElementBuilder`'s. A real or a mask is given as an atom, or None if it is absent.
    """

    def __init__(self, arguments: dict[str, str], *results: Callable[..., Any]) -> None:
        self.arguments, self.results = arguments, results
        self.written: dict[Any, Any] = {}  # for `arrays.elements`, by dtype and numbers
        self.plans: dict[Any, Any] = {}  # for `arrays.pointwise`, by layouts too

    def __call__(self, apply: Callable[..., Any], *arguments: Any) -> Any:
        """Write the first result into a program."""
        return self.results[0](apply, *arguments)
