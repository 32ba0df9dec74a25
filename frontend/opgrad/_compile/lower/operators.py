"""How one call becomes loops, if it can."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Call, Value, map_args
from opgrad_loops.form import program
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.elements import ElementBuilder
from opgrad_loops.form.program import BOOL, FLOAT, INT, SINGLE, Apply, Atom, Region, Scalar
from opgrad_loops.parse import arrays
from opgrad_loops.parse.values import Lazy
from opgrad_ops import _formulas
from opgrad_runtime.base.scalar_functions import MASK, REAL
from opgrad_runtime.lowerings.context import Context, atoms

SCALARS = {np.dtype(each.value): each for each in Scalar}
# A formula for reals is right on integers too if it uses only these, and whole literals.
_EXACT = frozenset(
    """add subtract multiply negative absolute where minimum maximum less less_equal greater
    greater_equal equal not_equal logical_and logical_or logical_xor logical_not""".split()  # noqa: SIM905
)


def on_elements(builder: Builder, call: Call, elements: Sequence[Atom]) -> Atom:
    """A pointwise call's result, from an element of each operand."""
    given, function = iter(elements), call.op.loop
    args = map_args(lambda _: next(given), Value, call.args)
    pairs = zip(function.arguments.values(), args, strict=True)
    real = next(arg.type for kind, arg in pairs if kind == REAL and arg is not None)
    writer = ElementBuilder(real, builder, bakes_numbers=True)
    return writer.atom(function(writer.apply, *args))


def element_functions(call: Call) -> Sequence[Any] | None:
    """The scalar functions of a pointwise call, or None if it has no such form in its dtypes."""
    if call.op.loop is None or len(call.results) > 1:
        return None
    if "functions" not in vars(call):
        vars(call)["functions"] = _remembered(_element_functions, call)
    return vars(call)["functions"]  # type: ignore[no-any-return]


def _element_functions(call: Call) -> Sequence[Any] | None:
    pairs = list(zip(call.op.loop.arguments.values(), call.args, strict=True))
    types = {
        kind: {SCALARS[arg.dtype] for each, arg in pairs if each == kind and arg is not None}
        for kind in (REAL, MASK)
    }
    if len(types[REAL]) != 1 or BOOL in types[REAL] or types[MASK] - {BOOL}:
        return None
    builder = Builder()
    try:
        found = on_elements(builder, call, [program.Value(SCALARS[x.dtype]) for x in call.operands])
    except (ArithmeticError, TypeError, ValueError):  # the kernel raises it, or knows better
        return None
    functions = [each.function for each in builder.block.statements if isinstance(each, Apply)]
    if INT in types[REAL]:
        has_fractions = any(isinstance(arg, float) for arg in call.args)
        if has_fractions or not call.op.builtin or not _EXACT.issuperset(functions):
            return None
    return functions if found.type is SCALARS[call.results[0].dtype] else None


def widened(c: Context, value: Lazy) -> Lazy:
    """As lowerings take it."""
    if value.element is not SINGLE:
        return value
    found = Lazy(value.shape, FLOAT, lambda at: c.cast(value.at(at), FLOAT), ())
    c.cheap.update([found] * (value in c.cheap))
    return found


def by_lowering(c: Context, call: Call, operands: Sequence[Lazy]) -> Sequence[Any] | None:
    """The results from the operator's `lowering`."""
    given = iter(operands)
    c.operator, c.result_shapes = call.op, [each.shape for each in call.results]
    c.result_element = FLOAT if call.results[0].is_inexact else SCALARS[call.results[0].dtype]
    args = map_args(lambda _: widened(c, next(given)), Value, call.args)
    found = _lowering(call.op.lowering)(c, *args)
    del c.operator, c.result_shapes, c.result_element  # a late reader would get another call's
    return found if found is None or len(call.results) > 1 else [found]


@functools.cache
def _lowering(name: str) -> Callable[..., Any]:
    topic, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"opgrad_runtime.lowerings.{topic}"), function)  # type: ignore[no-any-return]


def has_loops(call: Call) -> bool:
    """Whether an operator's call can be machine code."""
    values = (*call.operands, *call.results)
    if (
        call.op.random
        or call.op.is_overridden
        or any(x.dtype not in SCALARS or not x.size for x in values)
    ):
        return False
    if element_functions(call) is not None:
        return True
    return call.op.lowering is not None and _remembered(_is_accepted, call)


def _is_accepted(call: Call) -> bool:
    c = Context(_formulas)
    buffers = [program.Value(Region(SCALARS[each.dtype])) for each in call.operands]
    pairs = zip(buffers, call.operands, strict=True)
    operands = [arrays.lazy(c, c.dense(buffer, atoms(x.shape))) for buffer, x in pairs]
    c.cheap.update(operands)
    return by_lowering(c, call, operands) is not None


_answers: dict[Any, Any] = {}
_MOST_ANSWERS = 4096


def _remembered(question: Callable[[Call], Any], call: Call) -> Any:
    """Calls repeat, with other values of the same shapes."""
    args = map_args(lambda value: (value.shape, value.dtype.char), Value, call.args)
    key = question, call.op, repr(args)
    if key not in _answers:
        if len(_answers) >= _MOST_ANSWERS:
            _answers.clear()
        _answers[key] = question(call)
    return _answers.get(key)
