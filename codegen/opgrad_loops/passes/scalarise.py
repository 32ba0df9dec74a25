"""Small buffers that are only indexed by constants become one value for each element.

Besides saving memory traffic, this shows that a work array which every iteration overwrites carries
nothing from one to the next.
"""

from __future__ import annotations

import math
from typing import TypeAlias

from opgrad_loops.form.program import (
    Allocate,
    Apply,
    Atom,
    Block,
    Constant,
    Load,
    Loop,
    Program,
    Renaming,
    Statement,
    Store,
    Value,
    blocks_in,
    constant,
    region_of,
    substitute,
    walk,
)

_MOST_ELEMENTS = 36
_Elements: TypeAlias = dict[tuple[Atom, Atom], Atom]  # by buffer and position


def scalarise(program: Program) -> Program:
    """Changes the program in place."""
    sizes, names = _candidates(program), Renaming()
    if sizes:
        _rewrite(program.body, sizes, {}, names)
        substitute(program.body, names)
    return program


def _candidates(program: Program) -> dict[Atom, int]:
    sizes: dict[Atom, int] = {}
    for statement in walk(program.body.statements):
        args = statement.args
        known = [each.value for each in args if isinstance(each, Constant)]
        if isinstance(statement, Allocate) and not statement.on_tape:
            if len(known) == len(args) and math.prod(known) <= _MOST_ELEMENTS:
                sizes[statement.results[0]] = math.prod(known)
        elif isinstance(statement, Load | Store) and isinstance(args[1], Constant):
            args = args[2:] if 0 <= args[1].value < sizes.get(args[0], 0) else args
        for arg in args:
            sizes.pop(arg, None)
    handed_on = {atom for block in blocks_in(program.body) for atom in block.yields}
    return {buffer: size for buffer, size in sizes.items() if buffer not in handed_on}


def _rewrite(block: Block, sizes: dict[Atom, int], elements: _Elements, names: Renaming) -> None:
    kept: list[Statement] = []
    for statement in block.statements:
        match statement:
            case Allocate(results=[buffer]) if buffer in sizes:
                zero = constant(0, region_of(buffer).element)
                elements.update({(buffer, constant(n)): zero for n in range(sizes[buffer])})
            case Load([buffer, position], [result]) if buffer in sizes:
                names[result] = elements[buffer, position]
            case Store([buffer, position, value]) if buffer in sizes:
                if statement.adds:
                    total = Value(value.type)
                    kept.append(Apply([elements[buffer, position], value], [total], function="add"))
                    value = total
                elements[buffer, position] = names.get(value, value)
            case _:
                if statement.blocks:
                    _thread(statement, sizes, elements, names)
                kept.append(statement)
    block.statements = kept


def _thread(
    statement: Statement, sizes: dict[Atom, int], elements: _Elements, names: Renaming
) -> None:
    """Hand the elements that a loop or a branch stores through its blocks."""
    stores = [(each.args[0], each.args[1]) for each in walk([statement]) if isinstance(each, Store)]
    changed = [key for key in dict.fromkeys(stores) if key in elements]
    if isinstance(statement, Loop):
        params = {key: Value(elements[key].type) for key in changed}
        inner: _Elements = {**elements, **params}
        _rewrite(statement.body, sizes, inner, names)
        for key, param in params.items():
            elements[key] = statement.carry(elements[key], param, inner[key])
        return
    for block in statement.blocks:
        _rewrite(block, sizes, inner := dict(elements), names)
        block.yields += [inner[key] for key in changed]
    for key in changed:
        statement.results.append(Value(elements[key].type))
        elements[key] = statement.results[-1]
