"""Multiplying by a partial derivative, which is one step of either mode.

A tangent or cotangent of zero gives zero, even where the partial is infinite or NaN. So a value
that is not used, or that does not vary, adds nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from opgrad_loops.form.builder import Builder, Operand
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import Apply, Atom

Times: TypeAlias = Callable[[Builder, Atom], Atom]


def partials(builder: Builder, statement: Apply, formulas: Formulas) -> list[Times]:
    """Write the partials with `builder`, and return what multiplies by each argument's."""
    args, [result], apply = statement.args, statement.results, builder.apply
    match statement.function:
        case "add":
            return [_by(1), _by(1)]
        case "subtract":
            return [_by(1), _by(-1)]
        case "negative":
            return [_by(-1)]
        case "multiply":
            return [_by(args[1]), _by(args[0])]
        case "scale":
            return [_by(args[1]), _by(args[0], "mutual_scale")]
        case "mutual_scale":
            return [_by(args[1], "mutual_scale"), _by(args[0], "mutual_scale")]
        case "divide":
            inverse = apply("divide", 1, args[1])
            return [_by(inverse), _by(apply("negative", apply("multiply", result, inverse)))]
        case "where":
            return [
                _by(0),
                lambda b, change: b.apply("where", args[0], change, 0),
                lambda b, change: b.apply("where", args[0], 0, change),
            ]
    return [*map(_by, formulas.partials(statement.function)(apply, *args, result))]


def _by(partial: Operand, product: str = "scale") -> Times:
    return lambda builder, change: builder.apply(product, change, partial)
