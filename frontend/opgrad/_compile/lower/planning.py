"""Which calls of a graph become machine code, and which stay calls of their kernels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from opgrad._compile.graph.ir import Call
from opgrad._compile.lower.operators import SCALARS, element_functions, has_loops
from opgrad._compile.regions.region import Region
from opgrad_runtime.arrays.policy import (
    FUSED_CALLS,
    FUSED_SIZE,
    MOST_FUSED_CALLS,
    compiles,
    is_forced,
)


def is_lowerable(call: Call) -> bool:
    """A region is if all inside it are. Any other loops in Python, around compiled bodies."""
    if not isinstance(call.op, Region):
        return has_loops(call)
    values = [x for body in call.op.bodies for x in (*body.inputs, *body.outputs)]
    inside = [each for body in call.op.bodies for each in body.calls]
    fits = all(each.dtype in SCALARS and each.size for each in values)
    return fits and len(inside) <= MOST_FUSED_CALLS and all(map(is_lowerable, inside))


def native_calls(calls: Sequence[Call]) -> set[Call]:
    """Entering machine code costs as much as a few small kernels, so short runs stay kernels."""
    chosen: set[Call] = set()
    if not compiles():
        return chosen
    if len(calls) > MOST_FUSED_CALLS:  # LLVM would take longer than it ever saves
        return {call for call in calls if isinstance(call.op, Region) and is_lowerable(call)}
    for lowerable, group in itertools.groupby(calls, is_lowerable):
        run = list(group) if lowerable else []
        regions = [call for call in run if isinstance(call.op, Region)]
        work = [call for call in run if not call.op.is_view]
        large = [x for x in work if x.results[0].size >= FUSED_SIZE and x not in regions]
        if regions or is_forced() or len(work) >= FUSED_CALLS or len(large) > 1:
            chosen.update(run)
    return chosen


def recomputed(calls: Sequence[Call]) -> set[Call]:
    """Those of a forward pass that its backward pass makes again, in place of saving them."""
    return {
        call
        for call in native_calls(calls)
        if not isinstance(call.op, Region)
        and (call.op.is_view or element_functions(call) is not None or _is_small(call))
    }


def _is_small(call: Call) -> bool:
    return sum(each.size for each in call.operands) < 256
