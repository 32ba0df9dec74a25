"""An element as CUDA C, in the pieces that CuPy's elementwise kernels are made of."""

from __future__ import annotations

import math
from typing import NamedTuple

from opgrad_loops.form.elements import Element
from opgrad_loops.form.functions import ELEMENTARY
from opgrad_loops.form.program import BOOL, SINGLE, Atom, Constant, Scalar

C_TYPES = {"float32": "float", "float64": "double"}
# Arithmetic rounds as NumPy's does only if multiplies and adds stay apart.
OPTIONS = ("--fmad=false",)

_IN_C = (*ELEMENTARY, "floor", "ceil", "trunc", "rint", "erf", "erfc", "fmax", "fmin", "copysign")
_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<", "less_equal": "<=",
    "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!=", "logical_and": "&",
    "logical_or": "|", "logical_xor": "!=",
}  # fmt: skip
# `Real` is the dtype (CuPy's headers take `real`), and `{f}` the suffix of C's functions for it.
FORMS = {
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _OPERATORS.items()},
    **{name: f"{name.replace('arc', 'a')}{{f}}({{all}})" for name in _IN_C},
    "power": "pow{f}({all})",
    "negative": "-{0}",
    "absolute": "fabs{f}({0})",
    "sigmoid": "Real(1) / (Real(1) + exp{f}(-{0}))",
    "sign": "choose({0} > Real(0), Real(1), choose({0} < Real(0), Real(-1), fabs{f}({0})))",
    "maximum": "choose(({0} > {1}) | ({0} != {0}), {0}, {1})",
    "minimum": "choose(({0} < {1}) | ({0} != {0}), {0}, {1})",
    "isnan": "{0} != {0}",
    "isinf": "({0} == {0}) & ({0} - {0} != Real(0))",
    "isfinite": "{0} - {0} == Real(0)",
    "signbit": "copysign{f}(Real(1), {0}) < Real(0)",
    "logical_not": "{0} == false",
    "where": "choose({all})",
}
# NVRTC has no names for infinity and NaN, and warns of a literal zero as a divisor.
_HELPERS = """\
__device__ inline Real choose(bool test, Real yes, Real no) { return test ? yes : no; }
__device__ inline Real over_zero(Real x, Real zero = 0) { return x / zero; }
"""


class Source(NamedTuple):
    """The kernel takes the operands, the numbers and then the results."""

    in_params: str
    out_params: str
    operation: str
    preamble: str


def source(element: Element) -> Source:
    names, suffix = element.names(), "f" * (element.real is SINGLE)

    def spelt(atom: Atom) -> str:
        return _literal(atom) if isinstance(atom, Constant) else names[atom]

    lines = []
    for step in element.steps:
        [result], args = step.results, [*map(spelt, step.args)]
        call = FORMS[str(step.function)].format(*args, all=", ".join(args), f=suffix)
        lines.append(f"const {'bool' if result.type is BOOL else 'Real'} {names[result]} = {call};")
    lines += [f"y{n} = {spelt(each)};" for n, each in enumerate(element.results)]
    inputs = [*element.operands, *element.numbers]
    return Source(
        ", ".join(f"{Scalar(each.type).value} {names[each]}" for each in inputs),
        ", ".join(f"{Scalar(each.type).value} y{n}" for n, each in enumerate(element.results)),
        "\n".join(lines),
        f"typedef {C_TYPES[element.real.value]} Real;\n{_HELPERS}",
    )


def _literal(number: Constant) -> str:
    if number.type is BOOL:
        return number.spelling.lower()
    if math.isfinite(number.value):
        return f"Real({number.spelling})"
    return f"over_zero({(number.value > 0) - (number.value < 0)})"
