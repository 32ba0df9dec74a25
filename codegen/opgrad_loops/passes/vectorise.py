"""Reshaping an innermost loop so that LLVM can run several of its iterations at once.

Additions to one buffer may come in any order. Those to a fixed element are summed in a register.
Those that overlap from one iteration to the next, as in a stencil's gradient, get a loop each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.program import (
    TAPE,
    ZERO,
    Allocate,
    Apply,
    Atom,
    Block,
    Check,
    Foreign,
    Load,
    Loop,
    Region,
    Renaming,
    Scalar,
    Store,
    blocks_in,
    cloned,
    constant,
    defined_in,
    walk,
)
from opgrad_loops.form.sums import carries_only_sums


def vectorise(builder: Builder, loop: Loop, steps: Mapping[Atom, int | None]) -> list[Atom]:
    """Write the loop, and return its results.

    `steps` has its affine values. Buffers from outside it overlap only if they are one value.
    """
    own = {value for block in blocks_in(loop.body) for value in defined_in(block)}
    accesses: dict[Atom, list[Load | Store]] = defaultdict(list)
    for statement in walk([loop]):
        if isinstance(statement, Load | Store):
            accesses[statement.args[0]].append(statement)
    if not own.isdisjoint(accesses):  # it chooses buffers as it goes, which might be any
        return builder.emit(loop)
    totals: dict[tuple[Atom, Atom], Atom] = {}
    deferred: list[Store] = []
    is_parallel = carries_only_sums(loop) and not any(map(_is_obstacle, walk([loop])))
    for buffer, group in accesses.items():
        stores = [each for each in group if isinstance(each, Store)]
        if not stores or buffer.type is TAPE:  # each iteration has its own cells there
            continue
        if len(stores) == len(group) and all(each.adds for each in stores):
            for store in [each for each in stores if each.args[1] not in own]:
                _add_in_register(builder, store, totals)
                stores.remove(store)
            is_parallel &= all(steps.get(each.args[1]) for each in stores)
            later = [each for each in stores if each.args[1] != stores[0].args[1]]
            is_parallel &= all(each in loop.body.statements for each in later)
            deferred += later
        else:
            positions = {each.args[1] for each in group}
            is_parallel &= len(positions) == 1 and bool(steps.get(positions.pop()))
    followers = []
    if is_parallel:
        loop.is_parallel, loop.descending = True, False
        followers = _split_off(builder, loop, deferred, steps)
    results = builder.emit(loop)
    builder.block.statements += followers
    for (buffer, position), cell in totals.items():
        _add_unless_zero(builder, buffer, position, builder.load(cell, ZERO))
    return results


def _is_obstacle(statement: object) -> bool:
    is_foreign = isinstance(statement, Apply) and isinstance(statement.function, Foreign)
    return is_foreign or isinstance(statement, Check | Allocate)


def _add_in_register(builder: Builder, store: Store, totals: dict[tuple[Atom, Atom], Atom]) -> None:
    """Add to a buffer of one element instead, which `scalarise` then makes a carried value."""
    buffer, position, value = store.args
    if (buffer, position) not in totals:
        assert isinstance(value.type, Scalar)
        cell = totals[buffer, position] = builder.allocate(Region(value.type), [])
        builder.store(cell, ZERO, constant(0, value.type))
    store.args = [totals[buffer, position], ZERO, value]


def _add_unless_zero(builder: Builder, buffer: Atom, position: Atom, total: Atom) -> None:
    """If the loop never added, nothing has shown that the position is in range."""
    builder.branch(
        builder.apply("not_equal", total, 0),
        lambda: builder.store(buffer, position, total, adds=True),
        lambda: None,
    )


def _split_off(
    builder: Builder, loop: Loop, stores: list[Store], steps: Mapping[Atom, int | None]
) -> list[Loop]:
    """Let the loop keep what `stores` would add, and return the loops that then add it."""
    body, count, followers = loop.body, loop.args[0], []
    indexing = [each for each in body.statements if each.results and each.results[0] in steps]
    rows: dict[Atom, Atom] = {}
    for store in stores:
        buffer, position, value = store.args
        body.statements.remove(store)
        if value not in rows:
            assert isinstance(value.type, Scalar)
            rows[value] = builder.allocate(Region(value.type), [count])
            body.statements.append(Store([rows[value], body.params[0], value]))
        with builder.inside(Block([body.params[0].fresh()])) as block:
            names: Renaming = {body.params[0]: block.params[0]}
            block.statements += [cloned(each, names) for each in indexing]
            builder.store(
                buffer, names[position], builder.load(rows[value], block.params[0]), adds=True
            )
        followers.append(Loop([count], [], [block], is_parallel=True))
    return followers
