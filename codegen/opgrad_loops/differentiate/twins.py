"""A second value beside each active one: a tangent, or in reverse mode a buffer of cotangents."""

from __future__ import annotations

from collections.abc import Callable

from opgrad_loops.form.program import (
    Allocate,
    Atom,
    Block,
    If,
    Loop,
    Region,
    Statement,
    Type,
    Value,
    constant,
)


class Twins:
    """Allocates, carries and yields each twin as its value is. `wanted` says which have one."""

    def __init__(self, wanted: Callable[[Atom], bool], prefix: str, *, zeroed: bool) -> None:
        self.wanted, self._prefix, self._zeroed = wanted, prefix, zeroed
        self._twins: dict[Atom, Atom] = {}
        self._regions: dict[Type, Region] = {}

    def __getitem__(self, atom: Atom) -> Atom:
        """Zero for a value that has none."""
        return self._twins.get(atom) or constant(0, self._type(atom))

    def __setitem__(self, atom: Atom, twin: Atom) -> None:
        self._twins[atom] = twin

    def __contains__(self, atom: Atom) -> bool:
        return atom in self._twins

    def _type(self, atom: Atom) -> Type:
        if isinstance(atom.type, Region):
            return self._regions.setdefault(atom.type, Region(atom.type.element))
        return atom.type

    def make(self, value: Value) -> Value:
        twin = self._twins[value] = Value(
            self._type(value), value.name and self._prefix + value.name
        )
        return twin

    def extend(self, block: Block, rule: Callable[[Statement], list[Statement]]) -> None:
        """Change the block in place. `rule` gives what follows any other kind of statement."""
        statements: list[Statement] = []
        for statement in block.statements:
            statements.append(statement)
            positions = [n for n, each in enumerate(statement.results) if self.wanted(each)]
            match statement:
                case Allocate(lengths, [buffer]) if positions:
                    statements.append(
                        Allocate(lengths[:], [self.make(buffer)], zeroed=self._zeroed)
                    )
                case If():
                    for side in statement.blocks:
                        self.extend(side, rule)
                        side.yields += [self[side.yields[n]] for n in positions]
                    statement.results += [self.make(statement.results[n]) for n in positions]
                case Loop():
                    carried = [each for each in statement.carried() if self.wanted(each[1])]
                    params = [self.make(param) for _, param, _, _ in carried]
                    self.extend(statement.body, rule)
                    for (start, _, following, result), param in zip(carried, params, strict=True):
                        self[result] = statement.carry(self[start], param, self[following])
                case _:
                    statements += rule(statement)
        block.statements = statements
