"""Finding what a loop carries, and with which types.

The body is read on a guess: that the numbers it assigns change and keep their types, and that its
arrays keep their shapes. Where it shows otherwise, the guess is widened and the body read again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgrad_loops.form.program import INT, Atom, Block, Loop, Value
from opgrad_loops.parse.context import Context
from opgrad_loops.parse.values import Array, Conflict, mapped, merged

Variables = dict[str, Any]


def write_loop(
    c: Context,
    limit: Atom,
    starts: Variables,
    iteration: Callable[[Atom, Variables], tuple[Variables, Atom | None]],
    *,
    is_rare: bool,
) -> Variables:
    """`iteration` writes the body, and gives the variables after it and whether to go on."""
    loop = _Guess(c, limit, starts, is_rare)
    c.loops += 1
    try:
        while not loop.holds(iteration):
            pass
    finally:
        c.loops -= 1
    return loop.finish()


class _Guess:
    def __init__(self, c: Context, limit: Atom, starts: Variables, is_rare: bool) -> None:
        self._c, self._starts = c, starts
        self._loop = Loop([limit], [], [Block([Value(INT)])], is_rare=is_rare)
        self._params: set[Atom] = set()
        self._following: dict[Atom, Atom] = {}
        self._values = {name: self._varying(name, value) for name, value in starts.items()}
        c.bounded.add(index := self._loop.body.params[0])
        if limit.type is INT:
            c.counts[index] = limit

    def _param(self, kind: Any, name: str = "") -> Atom:
        self._params.add(param := self._c.claim(Value(kind, name), self._loop.body))
        return param

    def _varying(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return type(value)(self._varying(name, each) for each in value)
        if isinstance(value, Array):  # `a += b` assigns the same array
            return value
        return mapped(value, lambda atom: self._param(atom.type, name))

    def holds(self, iteration: Callable[..., Any]) -> bool:
        c, body, known = self._c, self._loop.body, (len(self._params), self._conflicts())
        body.statements, self._following = [], {}
        with c.inside(body):
            after, goes_on = iteration(body.params[0], self._values)
            body.yields = [] if goes_on is None else [goes_on]
            for name, value in self._values.items():
                try:
                    self._values[name] = merged(value, after[name], self._join, self._outer)
                except Conflict as conflict:
                    self._values[name] = conflict
        return known == (len(self._params), self._conflicts())

    def _conflicts(self) -> int:
        return sum(isinstance(each, Conflict) for each in self._values.values())

    def _outer(self, atom: Atom) -> Atom:
        return self._c.blank(atom, self._loop.body)

    def _join(self, guessed: Atom, following: Atom) -> Atom:
        kind = self._c.common(guessed.type, following.type)
        if guessed not in self._params or self._c.region(guessed.type) is not kind:
            return self._param(kind, getattr(following, "name", ""))
        self._following[guessed] = self._c.cast(following, kind)
        return guessed

    def finish(self) -> Variables:
        c, results = self._c, dict[Atom, Atom]()

        def start(param: Any, first: Atom) -> Atom:
            c.common(param.type, first.type)
            following = self._following.get(param, param)
            results[param] = self._loop.carry(c.cast(first, param.type), param, following)
            return first

        values = {name: x for name, x in self._values.items() if not isinstance(x, Conflict)}
        for name, value in values.items():
            merged(value, self._starts[name], start, c.blank)
        c.emit(self._loop)
        return self._values | {
            name: mapped(x, lambda a: results.get(a, a)) for name, x in values.items()
        }
