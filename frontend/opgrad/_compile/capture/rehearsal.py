"""Running a traced call once more, with symbols for the floats and arrays that vary.

The real call has shown that the function has no effects on these values, and has given the guards.
So a rehearsal that goes wrong is thrown away, and the values stay fixed by their guards.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from opgrad._compile.capture.guards import Guards
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.recorder import Recorder
from opgrad._compile.capture.substitution import Substitution, replaced
from opgrad._compile.capture.symbols import Symbol, Symbols
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import Unstageable, filled_with_input
from opgrad._compile.regions.region import calls_within
from opgrad_runtime.base.dtypes import FLOAT16
from opgrad_runtime.base.tracing import settled
from opgrad_runtime.tensor.generators import Generator
from opgrad_runtime.tensor.tensor import Tensor

_Found = TypeVar("_Found")


class Relaxed(NamedTuple):
    """The guards that take the place of some variables' own, and make the tensors for them."""

    guards: Guards
    inputs: dict[int, str]  # by the id of each such tensor, its name in the guards
    arrays: set[int]  # the ids of those that lie on NumPy arrays
    variables: set[int]  # positions among those of the reach


class Rehearser(Recorder):
    """It leaves the generators as they were."""

    def call(
        self, op: Any, args: Sequence[Any], shape: Any, dtype: Any, run: Callable[..., Any]
    ) -> Any:
        def drawing(given: Sequence[Any]) -> Any:
            pairs = zip(op.schema.arguments, given, strict=True)
            return run([Generator() if each.kind == "Generator" else arg for each, arg in pairs])

        if (filled := filled_with_input(op, args, shape, dtype)) is not None:
            return filled
        return super().call(op, settled(args), shape, dtype, drawing if op.random else run)


def rehearse(
    reach: Reach,
    varying: set[int],
    start: Callable[[], tuple[Callable[[Tensor], Any], Callable[..., tuple[Body, _Found]]]],
) -> tuple[_Found, Relaxed] | None:
    """Run with symbols for as many as can be followed of the values whose ids are `varying`.

    `start` prepares a run. It gives what admits a tensor as an input, and what takes `args` and
    `kwargs` and gives a body with whatever else it has found.
    """
    values = {id(x.value): x.value for x in reach.variables if id(x.value) in varying}
    while values and not reach.tells_types:
        admit, run = start()
        symbols = Symbols(reach.guards.continued(), admit)
        sources = {key: symbols.source(value) for key, value in values.items()}
        found = _substituted(reach, symbols, sources, run)
        if symbols.pinned & values.keys():
            values = {key: value for key, value in values.items() if key not in symbols.pinned}
            continue
        if found is None or _has_halves(found[1]):  # beside which a number's size matters
            return None
        chosen = {n: each for n, each in enumerate(found[0]) if isinstance(each, Symbol)}
        guards, named = reach.guards.continued(), set()
        for position, symbol in chosen.items():
            expression, name = reach.variables[position].expression, symbol._name
            if name in named:
                guards.require(f"(now := {expression}) is {name} or equal(now, {name})")
            else:
                guards.assign(name, expression)
            named.add(name)
        if len(named) == len(values):
            guards.extend(symbols.guards)
            return found[2], Relaxed(guards, symbols.inputs, symbols.arrays, set(chosen))
        values = {key: value for key, value in values.items() if sources[key]._name in named}
    return None


def _substituted(
    reach: Reach,
    symbols: Symbols,
    sources: dict[int, Symbol],
    run: Callable[..., tuple[Body, _Found]],
) -> tuple[list[Any], Body, _Found] | None:
    """What each variable holds during the run, and the run's own results."""

    def replace(thing: Any) -> Any:
        return sources.get(id(thing), thing)

    args, kwargs = replaced(reach.args, replace), dict(reach.kwargs)
    holders = Substitution([*reach.holders.values(), kwargs])
    try:
        holders.apply(replace)
        held = reach.variables.read(args, kwargs, reach.arguments)
        if held is not None:
            holders.apply(symbols.following)
            found = held, *run(args, kwargs)
    except (Unstageable, Exception):
        held = None
    finally:
        symbols.close()
        is_intact = holders.undo()
    return found if held is not None and is_intact else None


def _has_halves(body: Body) -> bool:
    values = [x for call in calls_within(body.calls) for x in (*call.operands, *call.results)]
    return any(each.dtype == FLOAT16 for each in values)
