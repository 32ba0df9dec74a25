"""Which of a loop's carried values are running sums, that the body adds to and never reads."""

from __future__ import annotations

from opgrad_loops.form.program import Apply, Atom, Block, If, Loop, Statement, free_in


def carries_only_sums(loop: Loop) -> bool:
    return all(sum_steps(loop, position) is not None for position in range(len(loop.results)))


def sum_steps(loop: Loop, position: int) -> list[Apply] | None:
    """The additions that lead from a carried value to its next one, or None if it is no sum."""
    steps: list[Apply] = []
    found = _follow(loop.body, loop.body.params[1 + position], steps)
    return steps if found == position else None


def _follow(block: Block, total: Atom, steps: list[Apply]) -> int | None:
    """The position at which the block yields the sum, if it does nothing else with it."""
    seen = {total}
    for statement in block.statements:
        inside = [value for each in statement.blocks for value in free_in(each)]
        uses = [atom for atom in (*statement.args, *inside) if atom in seen]
        if uses:
            following = _step(statement, total, steps) if set(uses) == {total} else None
            if following is None:
                return None
            total = following
            seen.add(total)
    positions = [position for position, atom in enumerate(block.yields) if atom in seen]
    return positions[0] if len(positions) == 1 and block.yields[positions[0]] == total else None


def _step(statement: Statement, total: Atom, steps: list[Apply]) -> Atom | None:
    args = statement.args
    match statement:
        case Apply(function="add" | "subtract") if args.count(total) == 1:
            if statement.function == "add" or args[0] == total:
                steps.append(statement)
                return statement.results[0]
        case If() if total not in args:
            first, second = (_follow(block, total, steps) for block in statement.blocks)
            if first is not None and first == second:
                return statement.results[first]
        case Loop() if args[0] != total and args.count(total) == 1:
            position = args.index(total) - 1
            inner = None if total in free_in(statement.body) else sum_steps(statement, position)
            if inner is not None:
                steps += inner
                return statement.results[position]
    return None
