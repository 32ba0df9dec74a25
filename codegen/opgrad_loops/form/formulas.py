"""What the compiler is told about elementary and special functions.

It knows arithmetic alone. The rest comes from the declarations of the built-in operators, as
functions that take `Builder.apply` and floats, and write a formula with it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from opgrad_loops.form.builder import Operand
from opgrad_loops.form.program import Foreign


class Formulas(Protocol):
    def value(self, called: object) -> Callable[..., Operand] | None:
        """`(apply, *args)` for a function such as `numpy.sin`, if an operator stands for it."""

    def partials(self, function: str | Foreign) -> Callable[..., Sequence[Operand]]:
        """`(apply, *args, result)`, giving a partial derivative for each argument."""
