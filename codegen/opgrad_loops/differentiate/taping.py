"""Getting values from the forward sweep's blocks to the reverse blocks that read them.

What is cheap is computed again. The rest leaves a branch as one more result, and a loop in a frame
on the tape. Results and frames are values of the enclosing block, and travel on in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.functions import is_cheap
from opgrad_loops.form.program import (
    TAPE,
    Allocate,
    Apply,
    Atom,
    Block,
    If,
    Load,
    Loop,
    Program,
    Renaming,
    Statement,
    Value,
    blocks_in,
    cloned,
    constant,
    defined_in,
    free_in,
    substitute,
    walk,
)


def tape(program: Program) -> Program:
    """Changes the program in place."""
    homes = {each: block for block in blocks_in(program.body) for each in block.statements}
    for statement in reversed(list(walk(program.body.statements))):  # the innermost first
        match statement:
            case If(undoes=If() as original):
                _through_results(original, statement)
                statement.undoes = None
            case Loop(undoes=Loop() as original):
                _through_frames(original, statement, homes.get(original))
                statement.undoes = None
    return program


def _plan(forward: Block, reverse: Block) -> tuple[list[Value], list[Statement]]:
    """Of the values that `reverse` needs: those to keep, and the statements that give the rest."""
    needed, index = set(free_in(reverse)), forward.params[:1]
    missing = {each for each in defined_in(forward) if each not in index}
    wanted = needed | _sole_sources(forward, needed, missing)
    kept = [each for each in forward.params if each in wanted and each in missing]
    missing -= set(kept)
    again = []
    for statement in forward.statements:
        if _is_repeatable(statement) and missing.isdisjoint(statement.args):
            again.append(statement)
            missing -= set(statement.results)
        else:
            kept += [each for each in statement.results if each in wanted]
            missing -= wanted.intersection(statement.results)
    useful = []
    for statement in reversed(again):
        if not needed.isdisjoint(statement.results):
            useful.append(statement)
            needed.update(each for each in statement.args if isinstance(each, Value))
    return kept, useful[::-1]


def _sole_sources(forward: Block, needed: set[Value], missing: set[Value]) -> set[Value]:
    """Values from which alone a needed one follows. Keeping one instead may serve several."""
    sources: dict[Atom, set[Value]] = {each: {each} for each in missing}
    for statement in filter(_is_repeatable, forward.statements):
        behind = [sources.get(arg, set()) for arg in statement.args]
        sources[statement.results[0]] = set[Value]().union(*behind)
    return {x for each in needed & missing if len(sources[each]) == 1 for x in sources[each]}


def _is_repeatable(statement: Statement) -> bool:
    if isinstance(statement, Load):
        return statement.lasts
    return isinstance(statement, Apply) and is_cheap(statement.function)


def _restore(
    reverse: Block, first: list[Statement], again: list[Statement], names: Renaming
) -> None:
    repeated = [cloned(each, names) for each in again]
    substitute(reverse, names)
    reverse.statements[:0] = first + repeated


def _through_results(original: If, undoing: If) -> None:
    for forward, reverse in zip(original.blocks, undoing.blocks, strict=True):
        kept, again = _plan(forward, reverse)
        results = [each.fresh() for each in kept]
        original.results += results
        for side in original.blocks:
            side.yields += kept if side is forward else [constant(0, each.type) for each in kept]
        _restore(reverse, [], again, dict(zip(kept, results, strict=True)))


def _through_frames(original: Loop, undoing: Loop, home: Block | None) -> None:
    """`home` holds the original, unless all that it computed is dead."""
    forward, reverse = original.body, undoing.body
    kept, again = _plan(forward, reverse)
    names: Renaming = {forward.params[0]: reverse.params[0]}
    reader = Builder()
    if kept:
        assert home is not None
        frames = _one_frame if original.is_counted else _linked_frames
        frame, cells = frames(original, undoing, home, kept, reader)
        for value, cell in zip(kept, cells, strict=True):
            names[value] = value.fresh()
            reader.emit(Load([frame, cell], [names[value]]))  # type: ignore[list-item]
    _restore(reverse, reader.block.statements, again, names)


def _one_frame(
    original: Loop, undoing: Loop, home: Block, kept: Sequence[Value], reader: Builder
) -> tuple[Atom, list[Atom]]:
    """A row for each value where the loop may vectorise, and else a row for each iteration."""
    count, frame, writer = original.args[0], Value(TAPE, "tape"), Builder()
    allocation = Allocate([count, constant(len(kept))], [frame], on_tape=True)
    home.statements.insert(home.statements.index(original), allocation)
    may_vectorise = not original.results and not any(s.blocks for s in original.body.statements)

    def cells(builder: Builder, index: Atom) -> list[Atom]:
        apply, numbers = builder.apply, range(len(kept))
        if may_vectorise:
            return [apply("add", apply("multiply", count, n), index) for n in numbers]
        return [apply("add", apply("multiply", index, len(kept)), n) for n in numbers]

    for value, cell in zip(kept, cells(writer, original.body.params[0]), strict=True):
        writer.store(frame, cell, value)
    original.body.statements += writer.block.statements
    return frame, cells(reader, undoing.body.params[0])


def _linked_frames(
    original: Loop, undoing: Loop, _: Block, kept: Sequence[Value], reader: Builder
) -> tuple[Atom, list[Atom]]:
    """The count is not known beforehand, so each iteration's frame points to the one before."""
    previous, frame, present = (Value(TAPE, "tape") for _ in range(3))
    *cells, link = (constant(n) for n in range(len(kept) + 1))
    writer = Builder()
    writer.emit(Allocate([constant(len(kept) + 1)], [frame], on_tape=True))
    for value, cell in zip((*kept, previous), (*cells, link), strict=True):
        writer.store(frame, cell, value)
    original.body.statements += writer.block.statements
    last = original.carry(constant(0, TAPE), previous, frame)
    undoing.carry(last, present, reader.load(present, link, TAPE))
    return present, list(cells)
