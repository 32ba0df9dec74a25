"""Running scalar programs on the GPU, each as one fused kernel."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.arrays.policy import FLOATS, runs
from opgrad_runtime.base.programs import MASK, OPERATOR_FORMS, Program, Straight

_BOOL = np.dtype(bool)
C_TYPES = {"float32": "float", "float64": "double"}
# Arithmetic rounds as NumPy's does only if multiplies and adds stay apart.
OPTIONS = ("--fmad=false",)

_SAME_NAME = """sqrt cbrt floor ceil trunc rint exp exp2 expm1 log log2 log10 log1p sin cos tan sinh
    cosh tanh erf erfc"""
# `Real` is the dtype (CuPy's headers take `real`), and `{f}` the suffix of C's functions for it.
FORMS = {
    **OPERATOR_FORMS,
    **{name: f"{name}{{f}}({{0}})" for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}{{f}}({{0}})" for name in ("sin", "cos", "tan")},
    **{f"arc{name}": f"a{name}{{f}}({{0}})" for name in ("sinh", "cosh", "tanh")},
    **{name: f"{name}{{f}}({{0}}, {{1}})" for name in ("fmax", "fmin", "copysign", "hypot")},
    **{name: f"{name}{{f}}({{0}}, {{1}})" for name in ("fmod", "nextafter")},
    "arctan2": "atan2{f}({0}, {1})",
    "power": "pow{f}({0}, {1})",
    "absolute": "fabs{f}({0})",
    "sigmoid": "Real(1) / (Real(1) + exp{f}(-{0}))",
    "sign": "choose({0} > Real(0), Real(1), choose({0} < Real(0), Real(-1), fabs{f}({0})))",
    "maximum": "choose(({0} > {1}) | ({0} != {0}), {0}, {1})",
    "minimum": "choose(({0} < {1}) | ({0} != {0}), {0}, {1})",
    "isinf": "({0} == {0}) & ({0} - {0} != Real(0))",
    "isfinite": "{0} - {0} == Real(0)",
    "signbit": "copysign{f}(Real(1), {0}) < Real(0)",
    "logical_xor": "{0} != {1}",
    "logical_not": "{0} == false",
    "where": "choose({0}, {1}, {2})",
}


class Source(NamedTuple):
    """What `cupy.ElementwiseKernel` makes a kernel of."""

    in_params: str
    out_params: str
    operation: str
    preamble: str


def source(code: Straight, dtype: np.dtype[Any]) -> Source:
    def parameter(name: str, value: str) -> str:
        return f"{'bool' if code.kind(value) == MASK else dtype.name} {name}"

    inputs = [f"x{i}" for i in range(len(code.inputs))] + [f"c{i}" for i in range(code.constants)]
    suffix = "f" * (dtype.itemsize == 4)
    lines = [
        f"const {'bool' if code.kind(f'v{i}') == MASK else 'Real'} v{i} = "
        f"{FORMS[function].format(*operands, f=suffix)};"
        for i, (function, *operands) in enumerate(code.steps)
    ]
    lines += [f"y{i} = {value};" for i, value in enumerate(code.outputs)]
    return Source(
        ", ".join(parameter(name, name) for name in inputs),
        ", ".join(parameter(f"y{i}", value) for i, value in enumerate(code.outputs)),
        "\n".join(lines),
        f"typedef {C_TYPES[dtype.name]} Real;\n"
        "__device__ inline Real choose(bool test, Real yes, Real no) { return test ? yes : no; }\n",
    )


@functools.cache
def _kernel(xp: Any, code: Straight, dtype: np.dtype[Any]) -> Any:
    *parts, preamble = source(code, dtype)
    return xp.ElementwiseKernel(*parts, "opgrad_fused", preamble=preamble, options=OPTIONS)


def run(
    xp: Any,
    name: str,
    program: Program,
    values: Mapping[str, Any],
    results: Sequence[str],
    shape: tuple[int, ...],
    *,
    may_alias: bool = False,
) -> list[Any] | None:
    """The results as device arrays of `shape`, or None if the program does not cover the input.

    `values` holds numbers, device arrays that broadcast to `shape`, and 0-d host arrays, which
    travel with the launch. With `may_alias`, a result that only repeats an input is that input.
    """
    try:
        code, names, constants = program.specialise(values, results)
    except (ArithmeticError, RecursionError, TypeError, ValueError):
        return None  # the plain call raises it with its line, or knows better
    inputs = [values[each] for each in names]
    reals = {each.dtype for kind, each in zip(code.inputs, inputs, strict=True) if kind != MASK}
    masks = {each.dtype for kind, each in zip(code.inputs, inputs, strict=True) if kind == MASK}
    if len(reals) != 1 or not reals <= FLOATS or not masks <= {_BOOL}:
        return None
    [dtype] = reals
    found = {
        f"x{i}": each
        for i, each in enumerate(inputs)
        if may_alias and type(each) is xp.ndarray and each.shape == shape
    }
    if wanted := tuple(dict.fromkeys([each for each in code.outputs if each not in found])):
        outputs = [xp.empty(shape, _BOOL if code.kind(each) == MASK else dtype) for each in wanted]
        operands = [each[()] if type(each) is np.ndarray else each for each in inputs]
        with np.errstate(over="ignore"):
            numbers = [dtype.type(each) for each in constants]
        _kernel(xp, code._replace(outputs=wanted), dtype)(*operands, *numbers, *outputs)
        runs[f"{name} on cuda"] += 1
        found.update(zip(wanted, outputs, strict=True))
    return [found[each] for each in code.outputs]
