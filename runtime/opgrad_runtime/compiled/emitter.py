"""From a straight scalar program to a loop for Numba."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from opgrad_runtime.compiled import scalar
from opgrad_runtime.compiled.loops import Loop
from opgrad_runtime.programs import FUNCTIONS, MASK, Straight

# Only what vectorises is here. For any other function NumPy's own loop is faster.
FORMS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "abs({0})",
    "sign": "where({0} > zero, real(1), where({0} < zero, real(-1), abs({0})))",
    "maximum": "where(({0} > {1}) | ({0} != {0}), {0}, {1})",
    "minimum": "where(({0} < {1}) | ({0} != {0}), {0}, {1})",
    "fmax": "where(({0} > {1}) | ({1} != {1}), {0}, {1})",
    "fmin": "where(({0} < {1}) | ({1} != {1}), {0}, {1})",
    "copysign": "math.copysign({0}, {1})",
    "sqrt": "math.sqrt({0})",
    **{name: f"np.{name}({{0}})" for name in ("floor", "ceil", "trunc", "rint")},
    **{
        name: f"scalar.{name}({'{0}, {1}' if len(FUNCTIONS[name][0]) == 2 else '{0}'})"
        for name in scalar.__all__
        if name in FUNCTIONS
    },
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "isnan": "{0} != {0}",
    "isinf": "abs({0}) == real(math.inf)",
    "isfinite": "abs({0}) < real(math.inf)",
    "signbit": "math.copysign(real(1), {0}) < zero",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} ^ {1}",
    "logical_not": "not {0}",
    "where": "where({0}, {1}, {2})",
}


# Slower, but right for angles and quotients of any size.
ANY_ANGLE_FORMS = FORMS | {"sin": "np.sin({0})", "cos": "np.cos({0})", "fmod": "np.fmod({0}, {1})"}


def source(code: Straight, moving: tuple[bool, ...], any_angle: bool = False) -> str:
    """A function over elements `start` to `stop` of a `Walk`, whose table it takes.

    An input that is not `moving` stays the same along a row. The function returns whether it met
    an angle or a quotient too large for `scalar`, which voids its results.
    """
    inputs = [f"x{i}" for i in range(len(code.inputs))]
    outputs = [f"y{i}" for i in range(len(code.outputs))]
    kinds = [code.kind(value) for value in (*inputs, *code.outputs)]
    elements = ["np.uint8" if kind == MASK else "real" for kind in kinds]
    lines = [
        "def fused(start, stop, table, constants):",
        "    zero, length, rank = real(0), table[0], table[1]",
        *(f"    c{i} = constants[{i}]" for i in range(code.constants)),
        "    is_void = False",
        "    while start < stop:",
        "        rest = start // length",
        "        first = start - rest * length",
        "        count = min(length - first, stop - start)",
        *(f"        at_{x} = table[{2 + i}]" for i, x in enumerate(inputs)),
        "        for axis in range(rank):",
        f"            entry = {2 + len(kinds)} + axis * {1 + len(inputs)}",
        "            index = rest % table[entry]",
        "            rest //= table[entry]",
        *(f"            at_{x} += index * table[entry + {1 + i}]" for i, x in enumerate(inputs)),
    ]
    body = []
    for x, kind, element, moves in zip(inputs, kinds, elements, moving, strict=False):
        lines.append(f"        from_{x} = pointer(at_{x}, {element})")
        load = f"{x} = from_{x}[{'first + i' if moves else '0'}]{' != 0' * (kind == MASK)}"
        body += [load] * moves
        lines += [f"        {load}"] * (not moves)
    forms = ANY_ANGLE_FORMS if any_angle else FORMS
    body += [f"v{i} = {_expression(code, step, forms)}" for i, step in enumerate(code.steps)]
    body += [
        f"is_void |= (abs({x}) > abs({y}) * real(scalar.LARGEST_QUOTIENT)) & ({y} != zero)"
        for x, y in [step[1:] for step in code.steps if step[0] == "fmod"]
    ]
    angles = dict.fromkeys(step[1] for step in code.steps if step[0] in ("sin", "cos"))
    body += [f"is_void |= abs({angle}) > real(scalar.LARGEST_ANGLE)" for angle in angles]
    for i, (y, value) in enumerate(zip(outputs, code.outputs, strict=True), len(inputs)):
        lines.append(f"        {y} = pointer(table[{2 + i}], {elements[i]})")
        body.append(f"{y}[start + i] = {value}")
    lines += ["        for i in range(count):", *(f"            {line}" for line in body)]
    return "\n".join([*lines, "        start += count", "    return is_void"])


def _expression(code: Straight, step: tuple[str, ...], forms: dict[str, str]) -> str:
    def origin(value: str) -> tuple[str, ...]:
        return code.steps[int(value[1:])] if value[0] == "v" else (value,)

    if step[0] == "exp" and (negation := origin(step[1]))[0] == "negative":
        match origin(negation[1]):
            case ("multiply", x, y) if x == y and ("erfc", x) in code.steps:
                return f"scalar.gaussian({x})"
    return forms[step[0]].format(*step[1:])


@functools.cache
def loop_for(
    code: Straight, moving: tuple[bool, ...], dtype: np.dtype[Any], any_angle: bool = False
) -> Loop:
    from opgrad_runtime.compiled.primitives import pointer, where

    scope = {"__name__": __name__, "math": math, "np": np, "scalar": scalar, "real": dtype.type}
    scope.update(pointer=pointer, where=where)
    exec(source(code, moving, any_angle), scope)
    # An elementary function is one long chain of dependent steps, which leaves the processor idle.
    calls = [_expression(code, step, FORMS) for step in code.steps if step[0] in scalar.__all__]
    chains = sum(not call.startswith("scalar.gaussian") for call in calls)
    interleave = 0 if not chains else 4 if chains == 1 else 2
    # No contraction, so that arithmetic rounds as NumPy's does: x * x - y * y is 0 if x is y.
    return Loop(scope["fused"], None, flags=(), interleave=interleave)
