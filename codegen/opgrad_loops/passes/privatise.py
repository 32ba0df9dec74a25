"""Moving a work vector into the loop that refills it before each use.

Kernels often allocate one outside their loops to save time. Moved inside, it plainly carries
nothing from one iteration to the next, and the loop needs no tape. It costs no more there.
"""

from __future__ import annotations

from opgrad_loops.form.program import (
    ZERO,
    Allocate,
    Apply,
    Atom,
    Block,
    Load,
    Loop,
    Program,
    Statement,
    Store,
    blocks_in,
    walk,
)


def privatise(program: Program) -> Program:
    """Changes the program in place."""
    statements = list(walk(program.body.statements))
    renamed = {atom for block in blocks_in(program.body) for atom in block.yields}
    renamed |= {arg for each in statements if each.blocks for arg in each.args}
    for block in blocks_in(program.body):
        for allocation in [each for each in block.statements if isinstance(each, Allocate)]:
            if len(allocation.args) == 1 and allocation.results[0] not in renamed:
                counts = _counts_equal_to(allocation.args[0], statements)
                _move(block, allocation, counts)
    return program


def _counts_equal_to(length: Atom, statements: list[Statement]) -> set[Atom]:
    """`range(n)` counts to max(n, 0), and a length has been checked not to be negative."""
    bounds = [s for s in statements if isinstance(s, Apply) and s.function == "maximum"]
    return {length, *(each.results[0] for each in bounds if each.args == [length, ZERO])}


def _accesses(statement: Statement, buffer: Atom) -> list[Statement]:
    return [s for s in walk([statement]) if isinstance(s, Load | Store) and s.args[0] == buffer]


def _move(block: Block, allocation: Allocate, counts: set[Atom]) -> None:
    [buffer] = allocation.results
    users = [each for each in block.statements if _accesses(each, buffer)]
    early = [access for each in users[:-1] for access in _accesses(each, buffer)]
    if not users or any(isinstance(each, Load) for each in early):
        return
    holder = users[-1]
    while (
        len(homes := [b for b in holder.blocks if any(_accesses(s, buffer) for s in b.statements)])
        == 1
    ):
        first, *others = (each for each in homes[0].statements if _accesses(each, buffer))
        if _fills(first, buffer, counts):
            for each in blocks_in(block):
                each.statements = [s for s in each.statements if s not in (allocation, *early)]
            homes[0].statements.insert(homes[0].statements.index(first), allocation)
            return
        if others:
            return
        holder = first


def _fills(statement: Statement, buffer: Atom, counts: set[Atom]) -> bool:
    """Whether it stores to every element, and reads none."""
    if not (isinstance(statement, Loop) and statement.args[0] in counts):
        return False
    [store, *others] = _accesses(statement, buffer)
    is_plain = isinstance(store, Store) and not store.adds and store in statement.body.statements
    return is_plain and not others and store.args[1] == statement.body.params[0]
