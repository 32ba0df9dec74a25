"""From a straight scalar program to a loop for Numba."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays.jit import scalar
from opgrad_runtime.arrays.jit.loops import Loop
from opgrad_runtime.base.programs import FUNCTIONS, MASK, OPERATOR_FORMS, Straight

# Only what vectorises is here. For any other function NumPy's own loop is faster.
FORMS = {
    **OPERATOR_FORMS,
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
    "isinf": "abs({0}) == real(math.inf)",
    "isfinite": "abs({0}) < real(math.inf)",
    "signbit": "math.copysign(real(1), {0}) < zero",
    "logical_xor": "{0} ^ {1}",
    "logical_not": "not {0}",
    "where": "where({0}, {1}, {2})",
}


# Slower, but right for angles and quotients of any size.
ANY_ANGLE_FORMS = {
    **FORMS,
    **{name: f"np.{name}({{0}})" for name in scalar.PERIODIC},
    "fmod": "np.fmod({0}, {1})",
}


def source(code: Straight, moving: tuple[bool, ...], any_angle: bool = False) -> str:
    """A function over elements `start` to `stop` of a `Walk`, whose table it takes.

    An input that is not `moving` stays the same along a row. The function returns whether it met
    an angle or a quotient too large for `scalar`, which voids its results.
    """
    inputs, arrays = range(len(code.inputs)), len(code.inputs) + len(code.outputs)
    axes = 2 + arrays  # where their entries begin
    per_row, per_element = _loads(code, moving)
    per_element += _steps(code, ANY_ANGLE_FORMS if any_angle else FORMS)
    for i, value in enumerate(code.outputs):
        per_row.append(f"y{i} = pointer(table[{2 + len(inputs) + i}], {_element(code, value)})")
        per_element.append(f"y{i}[start + i] = {value}")
    lines = [
        "def fused(start, stop, table, constants):",
        f"    zero, length, rank, rows = real(0), table[0], table[1], table[{axes}]",
        *(f"    c{i} = constants[{i}]" for i in range(code.constants)),
        "    is_void = False",
        "    while start < stop:",
        # Dividing costs as much as a short row, so it is done once for a run of rows.
        "        rest, first = divmod(start, length)",
        "        end = min(stop, start - first + (rows - rest % rows) * length)",
        *(f"        at_x{i} = table[{2 + i}]" for i in inputs),
        "        for axis in range(rank):",
        f"            entry = {axes} + axis * {1 + len(inputs)}",
        "            rest, index = divmod(rest, table[entry])",
        *(f"            at_x{i} += index * table[entry + {1 + i}]" for i in inputs),
        "        while start < end:",
        "            count = min(length - first, end - start)",
        *(f"            {line}" for line in per_row),
        "            for i in range(count):",
        *(f"                {line}" for line in per_element),
        *(f"            at_x{i} += table[{axes + 1 + i}]" for i in inputs),
        "            start, first = start + count, 0",
        "    return is_void",
    ]
    return "\n".join(lines)


def _element(code: Straight, value: str) -> str:
    return "np.uint8" if code.kind(value) == MASK else "real"


def _loads(code: Straight, moving: tuple[bool, ...]) -> tuple[list[str], list[str]]:
    """The lines that read the inputs: those for each row, and those for each element."""
    per_row, per_element = [], list[str]()
    for i, (kind, moves) in enumerate(zip(code.inputs, moving, strict=True)):
        per_row.append(f"from_x{i} = pointer(at_x{i}, {_element(code, f'x{i}')})")
        load = f"x{i} = from_x{i}[{'first + i' if moves else '0'}]{' != 0' * (kind == MASK)}"
        (per_element if moves else per_row).append(load)
    return per_row, per_element


def _steps(code: Straight, forms: dict[str, str]) -> list[str]:
    lines = [f"v{i} = {_expression(code, step, forms)}" for i, step in enumerate(code.steps)]
    for x, y in [step[1:] for step in code.steps if step[0] == "fmod"]:
        is_huge = f"abs({x}) > abs({y}) * real(scalar.LARGEST_QUOTIENT)"
        lines.append(f"is_void |= ({is_huge}) & ({y} != zero)")
    angles = dict.fromkeys(step[1] for step in code.steps if step[0] in scalar.PERIODIC)
    return lines + [f"is_void |= abs({angle}) > real(scalar.LARGEST_ANGLE)" for angle in angles]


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
    from opgrad_runtime.arrays.jit.primitives import pointer, where

    scope = {"__name__": __name__, "math": math, "np": np, "scalar": scalar, "real": dtype.type}
    scope.update(pointer=pointer, where=where)
    exec(source(code, moving, any_angle), scope)
    # An elementary function is one long chain of dependent steps, which leaves the processor idle.
    calls = [_expression(code, step, FORMS) for step in code.steps if step[0] in scalar.__all__]
    chains = sum(not call.startswith("scalar.gaussian") for call in calls)
    interleave = 0 if not chains else 4 if chains == 1 else 2
    # No contraction, so that arithmetic rounds as NumPy's does: x * x - y * y is 0 if x is y.
    return Loop(scope["fused"], None, flags=(), interleave=interleave)
