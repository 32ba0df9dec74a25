"""The order of the passes."""

from __future__ import annotations

from opgrad_loops.form.program import Program
from opgrad_loops.passes.hoist import hoist
from opgrad_loops.passes.scalarise import scalarise
from opgrad_loops.passes.simplify import simplify


def tidied(program: Program) -> Program:
    """For every program, and before it is differentiated."""
    return simplify(scalarise(simplify(program)))


def tuned(program: Program) -> Program:
    """For machine code. The result must not be differentiated."""
    return tidied(hoist(simplify(program, expands=True)))
