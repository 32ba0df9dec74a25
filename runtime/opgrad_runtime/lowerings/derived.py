"""Derived kernels and their derivatives, whose programs are written into the graph's own."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.program import (
    ZERO,
    Atom,
    Block,
    Load,
    Renaming,
    Statement,
    Store,
    blocks_in,
    cloned,
    constant,
    region_of,
)
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.arrays.policy import SERIAL_SIZE
from opgrad_runtime.base.backends import Spec
from opgrad_runtime.derived.calls import LoopCall
from opgrad_runtime.lowerings.context import Context, atoms, shape_of


def kernel(c: Context, *args: Any) -> Any:
    """A derived operator's own call."""
    operands: list[Lazy] = []

    def spec(arg: Any) -> Any:
        if isinstance(arg, Lazy):
            operands.append(arg)
            return Spec(shape_of(arg), np.dtype(arg.element.value))
        return [*map(spec, arg)] if type(arg) is list else arg

    call = c.operator.derivative.kernel.bind([*map(spec, args)], tuple(c.result_shapes))
    if _is_for_threads(call):
        return None
    kinds = [region_of(each).element for each in call.kernel.program(call.variant).outputs]
    pairs = zip(c.result_shapes, kinds, strict=True)
    made = [arrays.unfilled(c, atoms(shape), kind) for shape, kind in pairs if kind]
    _inline(c, call, operands, made)
    return made if made[1:] else made[0]


def packed(c: Context, operands: list[Lazy], call: LoopCall, dtype: Any) -> Any:
    if _is_for_threads(call):
        return None
    zero = constant(0, c.result_element)
    made = c.copied(Lazy(atoms(c.result_shapes[0]), c.result_element, lambda _: zero, ()))
    outputs = [
        Array(made.buffer, constant(at), made.shape, made.strides) for at in call.bounds[:-1]
    ]
    _inline(c, call, operands, outputs)
    return made


def _is_for_threads(call: LoopCall) -> bool:
    return (
        bool(call.leading)
        and math.prod(call.leading) * sum(map(math.prod, call.operands)) > SERIAL_SIZE
    )


def _inline(c: Context, call: LoopCall, operands: Sequence[Lazy], outputs: Sequence[Array]) -> None:
    program, count = call.kernel.program(call.variant), len(call.inputs)
    given = []
    for operand, core in zip(operands, call.operands, strict=True):
        array = c.dense_array(operand)
        missing = len(call.leading) + len(core) - len(array.shape)
        steps = [
            ZERO if n == constant(1) else s for n, s in zip(array.shape, array.strides, strict=True)
        ]
        given.append(Array(array.buffer, array.offset, (), (*[ZERO] * missing, *steps)))
    params = [
        *(program.inputs[n] for n in call.kernel.slots),
        *program.inputs[count:],
        *program.outputs,
    ]
    names: Renaming = {}
    for param, value in zip(program.inputs, call.inputs, strict=False):
        if isinstance(value, np.ndarray):
            names[param] = c.table(value)
        elif value is not None:
            names[param] = constant(value, param.type)

    def sample(at: Indices) -> list[Atom]:
        offsets = {}
        for param, array in zip(params, (*given, *outputs), strict=True):
            terms = [c.apply("multiply", *pair) for pair in zip(at, array.strides, strict=False)]
            offsets[param] = array.buffer, c.total("add", array.offset, terms)
        body = Block([], [cloned(each, names) for each in program.body.statements])
        for block in blocks_in(body):
            block.statements = [
                *itertools.chain(*(_moved(c, s, offsets) for s in block.statements))
            ]
        c.block.statements += body.statements
        return []

    def nest(shape: Indices, outer: Indices = ()) -> list[Atom]:
        if not shape:
            return sample(outer)
        return c.loop(shape[0], [], lambda index: nest(shape[1:], (*outer, index)), frees_tape=True)

    with c.unrolling(1):
        nest(atoms(call.leading))


def _moved(
    c: Context, statement: Statement, offsets: dict[Any, tuple[Atom, Atom]]
) -> list[Statement]:
    """An access to one of the program's buffers, as one to a sample's part of the graph's."""
    if not isinstance(statement, Load | Store) or statement.args[0] not in offsets:
        return [statement]
    buffer, offset = offsets[statement.args[0]]
    with c.inside(Block()) as before:
        statement.args[:2] = buffer, c.apply("add", offset, statement.args[1])
    return [*before.statements, statement]
