"""Small systems and factorisations, by inlining the kernels of `small_matrices`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opgrad_loops.form.program import FLOAT, constant
from opgrad_loops.parse import arrays
from opgrad_loops.parse.arrays import Indices
from opgrad_loops.parse.sources import Sources
from opgrad_loops.parse.statements import Call
from opgrad_loops.parse.values import Array, Lazy
from opgrad_runtime.arrays.policy import LOWERED_ORDER, LOWERED_PRODUCT
from opgrad_runtime.lowerings import views
from opgrad_runtime.lowerings.context import Context, atoms, shape_of


@functools.cache
def _kernels() -> tuple[Sources, Any]:
    sources = Sources(Path(__file__).parent)
    return sources, sources.module(Path(__file__).with_name("small_matrices"))


def _each(
    c: Context, name: str, matrices: Sequence[Lazy], *options: bool, numbers: int = 0
) -> list[Array] | None:
    """Run a kernel on copies of each sample's matrices. Gives those, and the numbers it returns."""
    shapes = [shape_of(each) for each in matrices]
    leading = c.result_shapes[0][: None if numbers else -2]
    order, columns = shapes[0][-1], shapes[-1][-1]
    work = math.prod(leading) * order**2 * max(order, columns)
    if order > LOWERED_ORDER or work > 8 * LOWERED_PRODUCT or matrices[0].element is not FLOAT:
        return None
    pairs = zip(matrices, shapes, strict=True)
    copies = [c.copied(views.broadcast(c, x, (*leading, *shape[-2:]))) for x, shape in pairs]
    found = [arrays.unfilled(c, atoms(leading), FLOAT) for _ in range(numbers)]
    sources, module = _kernels()

    def sample(at: Indices) -> None:
        origins = [arrays.position(c, x, [*at, *atoms((0, 0))]) for x in copies]
        args = [
            Array(x.buffer, o, x.shape[-2:], x.strides[-2:])
            for x, o in zip(copies, origins, strict=True)
        ]
        function = sources.function(getattr(module, name))
        assert function is not None
        results = Call(c, sources, function).run([*args, *map(constant, options)], {})
        for number, array in enumerate(found):
            c.store(array.buffer, arrays.position(c, array, at), results[number])

    with c.unrolling(1):
        arrays.for_each(c, atoms(leading), sample)
    return copies + found


def solve(c: Context, A: Lazy, B: Lazy) -> Any:
    found = _each(c, "solve", [A, B])
    return found and found[1]


def inverse(c: Context, A: Lazy, strict: bool) -> Any:
    identity = Lazy(A.shape[-2:], FLOAT, lambda at: c.cast(c.apply("equal", *at), FLOAT), ())
    return solve(c, A, identity)


def solve_triangular(c: Context, A: Lazy, B: Lazy, upper: bool, unit: bool) -> Any:
    found = _each(c, "substitute", [A, B], bool(upper), bool(unit))
    return found and found[1]


def cholesky(c: Context, A: Lazy, strict: bool) -> Any:
    found = _each(c, "cholesky", [A])
    return found and found[0]


def slogdet(c: Context, A: Lazy) -> Any:
    found = _each(c, "slogdet", [A], numbers=2)
    return found and found[1:]


def det(c: Context, A: Lazy) -> Any:
    found = _each(c, "det", [A], numbers=1)
    return found and found[1]
