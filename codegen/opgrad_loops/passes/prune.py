"""Removing what neither an output nor a check depends on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from opgrad_loops.form.program import (
    Block,
    Check,
    If,
    Load,
    Loop,
    Prefetch,
    Program,
    Statement,
    Store,
    blocks_in,
)

Item = TypeVar("Item")


def prune(program: Program) -> Program:
    """Changes the program in place. The stores to a region stay if anything loads from it."""
    needs: dict[Any, list[Any]] = defaultdict(list)  # of each value, statement and region
    needs[program] += [each.type for each in program.outputs]
    _note(program.body, program, program, needs)
    live, waiting = set[Any]([program]), list[Any]([program])
    while waiting:
        new = set(needs[waiting.pop()]) - live
        live |= new
        waiting += new
    for block in blocks_in(program.body):
        block.statements = [each for each in block.statements if each in live]
        for statement in block.statements:
            _drop_results(statement, [each in live for each in statement.results])
    return program


def _note(block: Block, parent: Any, keeper: Any, needs: dict[Any, list[Any]]) -> None:
    """The block's checks stay if `keeper` does."""
    for statement in block.statements:
        needs[statement] += [parent, *(statement.args[:1] if statement.blocks else statement.args)]
        for result in statement.results:
            needs[result].append(statement)
        match statement:
            case Load([buffer, _]):
                needs[statement].append(buffer.type)
            case Store([buffer, _, _]):
                needs[buffer.type].append(statement)
            case Check() | Prefetch():
                needs[keeper].append(statement)
            case If(blocks=[chosen, other]):
                for result, *sides in zip(
                    statement.results, chosen.yields, other.yields, strict=True
                ):
                    needs[result] += sides
            case Loop():
                needs[statement] += statement.body.yields[len(statement.results) :]
                for start, param, following, result in statement.carried():
                    needs[result] += [param, start, following]
                    needs[param].append(result)
        is_repeated = isinstance(statement, Loop) and statement.is_repeated
        for inner in statement.blocks:
            _note(inner, statement, statement if is_repeated else keeper, needs)


def _drop_results(statement: Statement, kept: Sequence[bool]) -> None:
    def only_kept(items: list[Item], skipped: int = 0) -> list[Item]:
        flags = [True] * skipped + [*kept, True]  # a loop may yield its condition, last
        return [item for item, flag in zip(items, flags, strict=False) if flag]

    statement.results = only_kept(statement.results)
    for block in statement.blocks:
        block.yields, block.params = only_kept(block.yields), only_kept(block.params, 1)
    if isinstance(statement, Loop):
        statement.args = only_kept(statement.args, 1)
