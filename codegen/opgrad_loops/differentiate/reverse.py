"""Reverse mode: one program that runs the forward sweep, and then undoes each statement.

A cotangent of a float is a value, and those of a buffer are in a twin buffer. A statement of the
reverse sweep reads the forward sweep's values as if they were all in scope, and `taping` then makes
that true. No tape outlives a call, and none is ever differentiated.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from opgrad_loops.differentiate.activity import Activity
from opgrad_loops.differentiate.independence import Independence, outer_buffers
from opgrad_loops.differentiate.partials import partials
from opgrad_loops.differentiate.taping import tape
from opgrad_loops.differentiate.twins import Twins
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import (
    FLOAT,
    INT,
    ONE,
    ZERO,
    Allocate,
    Apply,
    Atom,
    Block,
    Check,
    If,
    Load,
    Loop,
    Program,
    Region,
    Renaming,
    Statement,
    Store,
    Value,
    blocks_in,
    cloned,
    constant,
    copied,
    free_in,
    region_of,
    renamed,
    walk,
    written,
)
from opgrad_loops.passes.prune import prune

_NOTHING = constant(0.0)
_Cotangents: TypeAlias = dict[Atom, Atom]


def reverse(
    program: Program, wanted: Sequence[int], formulas: Formulas, *, with_value: bool = False
) -> Program:
    """It also takes a cotangent for each output, and gives the gradients of the `wanted` inputs.

    The outputs must be floats. `with_value` gives them too, after the gradients.
    """
    program, inputs = copied(program), [program.inputs[position] for position in wanted]
    sweep = _Sweep(program, inputs, formulas)
    seeds, gradients = ([*map(sweep.twins.make, each)] for each in (program.outputs, inputs))
    sweep.twins.extend(program.body, lambda _: [])
    body, last = program.body, list[Statement]()
    while body.statements and sweep.is_output(body.statements[-1]):
        last.insert(0, body.statements.pop())
    body.yields = [each.args[2] for each in last]
    builder = sweep.builder
    with builder.inside(Block()) as seeding:
        starts = [builder.load(sweep.twins[each.args[0]], each.args[1]) for each in last]
    body.statements += seeding.statements
    sweep.there_and_back(body, starts, {})
    for statement, value in zip(last, body.yields, strict=True):
        body.statements.append(Store([*statement.args[:2], value]))
    body.yields = []
    outputs = gradients + program.outputs * with_value
    return tape(prune(Program(program.inputs + seeds, outputs, body)))


class _Sweep:
    def __init__(self, program: Program, inputs: Sequence[Value], formulas: Formulas) -> None:
        self.builder, self._formulas = Builder(), formulas
        self._active, self._independence = Activity(program, inputs), Independence(program)
        self._outputs = set(program.outputs)
        self.twins = Twins(self._is_active_buffer, "grad_", zeroed=True)
        self._repeats: dict[
            Statement, Loop
        ] = {}  # loops that the reverse sweep runs again, in order

    def _is_active_buffer(self, atom: Atom) -> bool:
        return isinstance(atom.type, Region) and atom in self._active

    def _active_floats(self, atoms: Sequence[Atom]) -> list[Atom]:
        return [each for each in atoms if each.type is FLOAT and each in self._active]

    def is_output(self, statement: Statement) -> bool:
        return isinstance(statement, Store) and statement.args[0] in self._outputs

    def _add(self, cotangents: _Cotangents, atom: Atom, amount: Atom) -> None:
        if atom in self._active and amount != _NOTHING:
            earlier = cotangents.get(atom)
            cotangents[atom] = self.builder.apply("add", earlier, amount) if earlier else amount

    def there_and_back(self, block: Block, seeds: Sequence[Atom], cotangents: _Cotangents) -> None:
        """Append the block's reverse to it, given cotangents for what it yields.

        It then yields the sums that the reverse found again, so the first loops may turn out dead.
        """
        with self.builder.inside(Block()) as undoing:
            self._undo(block, seeds, cotangents, set())
        names: Renaming = {}
        for statement in block.statements:
            if isinstance(statement, Loop) and statement in self._repeats:
                statement.is_repeated = True
                names.update(zip(statement.results, self._repeats[statement].results, strict=False))
            elif isinstance(statement, Apply) and not names.keys().isdisjoint(statement.args):
                undoing.statements.append(cloned(statement, names))
        block.statements += undoing.statements
        block.yields = renamed(block.yields, names)

    def _undo(
        self, block: Block, seeds: Sequence[Atom], cotangents: _Cotangents, later: set[Region]
    ) -> None:
        """Write the block's reverse. `later` is what is overwritten between the two."""
        for atom, seed in zip(block.yields, seeds, strict=False):
            self._add(cotangents, atom, seed)
        self._undo_all(block, block.statements[:], cotangents, set(later))

    def _undo_all(
        self, block: Block, waiting: list[Statement], cotangents: _Cotangents, later: set[Region]
    ) -> None:
        while waiting:
            statement = waiting.pop()
            match statement:
                case Apply(_, [result]) if result in cotangents:
                    self._undo_apply(block, statement, cotangents)
                case Load([buffer, position], [result]):
                    statement.lasts = buffer.type not in later
                    if result in cotangents:
                        amount = cotangents.pop(result)
                        self.builder.store(self.twins[buffer], position, amount, adds=True)
                case Store([buffer, position, value]) if buffer in self._active:
                    self._add(cotangents, value, self.builder.load(self.twins[buffer], position))
                    if not statement.adds and buffer not in self._outputs:
                        self.builder.store(self.twins[buffer], position, _NOTHING)
                case If():
                    self._undo_if(block, statement, waiting, cotangents, later)
                case Loop():
                    self._undo_loop(block, statement, cotangents, later)
            later |= written([statement])

    def _undo_apply(self, block: Block, statement: Apply, cotangents: _Cotangents) -> None:
        beside = Builder()
        factors = partials(beside, statement, self._formulas)
        after = block.statements.index(statement) + 1
        block.statements[after:after] = beside.block.statements
        cotangent = cotangents.pop(statement.results[0])
        for arg, times in zip(statement.args, factors, strict=True):
            if arg in self._active:
                self._add(cotangents, arg, times(self.builder, cotangent))

    def _seeds(self, statement: Statement, cotangents: _Cotangents) -> list[Atom] | None:
        """The cotangents of its results, or None if there is nothing to undo."""
        seeds = [cotangents.pop(each, _NOTHING) for each in statement.results]
        stores = [each.args[0] for each in walk([statement]) if isinstance(each, Store)]
        is_idle = set(seeds) <= {_NOTHING} and not any(each in self._active for each in stores)
        return None if is_idle else seeds

    def _undo_if(
        self,
        block: Block,
        branch: If,
        waiting: list[Statement],
        cotangents: _Cotangents,
        later: set[Region],
    ) -> None:
        seeds = self._seeds(branch, cotangents)
        if seeds is None:
            return
        # What leads up to a test such as `if r < cutoff` is undone only where the test passed.
        leading: list[Statement] = []
        if sum(bool(side.statements) for side in branch.blocks) == 1:
            while waiting and _only_feeds(waiting[-1], cotangents):
                leading.insert(0, waiting.pop())
        found, sides = [dict(cotangents), dict(cotangents)], [Block(), Block()]
        for side, own, undoing in zip(branch.blocks, found, sides, strict=True):
            with self.builder.inside(undoing):
                self._undo(side, seeds, own, later)
                self._undo_all(block, leading[:], own, later | written([branch]))
        both = dict.fromkeys([*found[0], *found[1]])
        changed = [x for x in both if any(own.get(x) != cotangents.get(x) for own in found)]
        for undoing, own in zip(sides, found, strict=True):
            undoing.yields = [own.get(each, _NOTHING) for each in changed]
        results = [_cotangent_of(each) for each in changed]
        self.builder.emit(If(branch.args[:], results, sides, undoes=branch))
        cotangents.update(zip(changed, results, strict=True))

    def _undo_loop(
        self, block: Block, loop: Loop, cotangents: _Cotangents, later: set[Region]
    ) -> None:
        seeds = self._seeds(loop, cotangents)
        if seeds is None:
            return
        outer = self._active_floats(free_in(loop.body))
        starts = [cotangents.get(each, _NOTHING) for each in outer]
        totals = [*map(_cotangent_of, outer)]
        inner: _Cotangents = dict(zip(outer, totals, strict=True))
        snapshots = self._independence.snapshots(loop, later)
        if snapshots is None:
            undoing, seeds = self._taped(loop, seeds, inner, later)
        else:
            undoing = self._recomputed(block, loop, seeds, inner, snapshots)
        self.builder.emit(undoing)
        for value, start, total in zip(outer, starts, totals, strict=True):
            cotangents[value] = undoing.carry(start, total, inner[value])
        for start, seed in zip(loop.args[1:], seeds, strict=False):
            self._add(cotangents, start, seed)

    def _taped(
        self, loop: Loop, seeds: list[Atom], inner: _Cotangents, later: set[Region]
    ) -> tuple[Loop, list[Atom]]:
        """The reverse loop, and the cotangents that it leaves for the carried values' starts."""
        params = loop.body.params[1:]
        carried = {each: _cotangent_of(each) for each in self._active_floats(params)}
        with self.builder.inside(Block([Value(INT, loop.body.params[0].name)])) as body:
            own = [carried.get(each, _NOTHING) for each in params]
            self._undo(loop.body, own, inner, later | written([loop]))
        count = loop.args[0] if loop.is_counted else _count_iterations(loop)
        undoing = Loop([count], [], [body], descending=True, undoes=loop)
        return undoing, [
            undoing.carry(seed, carried[each], inner.get(each, _NOTHING))
            if each in carried
            else _NOTHING
            for each, seed in zip(params, seeds, strict=True)
        ]

    def _recomputed(
        self,
        block: Block,
        loop: Loop,
        seeds: list[Atom],
        inner: _Cotangents,
        snapshots: dict[Atom, tuple[Atom, ...]],
    ) -> Loop:
        """A loop that does and undoes each iteration. Every term of a sum has the sum's seed."""
        names = {buffer: self._snapshot(block, loop, buffer, n) for buffer, n in snapshots.items()}
        again = cloned(loop, names)
        self._independence.follow(names)
        for old, new in names.items():
            if old in self.twins:
                self.twins[new] = names.get(self.twins[old], self.twins[old])
            if old in self._active:
                self._active.add(new)
        done = {each.type for each in outer_buffers(loop)} & written([loop])
        self.there_and_back(again.body, seeds, inner)
        stores = {s for s in walk([again]) if isinstance(s, Store) and s.args[0].type in done}
        for each in blocks_in(again.body):
            each.statements = [
                statement for statement in each.statements if statement not in stores
            ]
        # The last of several stores to one element must be the first to be undone.
        replaced = [each.args[0] for each in stores if not each.adds]
        again.descending = any(each in self._active for each in replaced)
        again.frees_tape, again.is_repeated = True, False
        if not again.descending:
            self._repeats[loop] = again
        return again

    def _snapshot(self, block: Block, loop: Loop, buffer: Atom, shape: Sequence[Atom]) -> Atom:
        builder = Builder()
        copy = Value(Region(region_of(buffer).element), "snapshot")
        builder.emit(Allocate(list(shape), [copy], on_tape=True))
        size = builder.total("multiply", ONE, shape)
        builder.loop(size, [], lambda n: builder.store(copy, n, builder.load(buffer, n)))
        before = block.statements.index(loop)
        block.statements[before:before] = builder.block.statements
        return copy


def _cotangent_of(atom: Atom) -> Value:
    name = atom.name if isinstance(atom, Value) else ""
    return Value(FLOAT, name and f"grad_{name}")


def _only_feeds(statement: Statement, cotangents: _Cotangents) -> bool:
    """Whether it has no cotangent so far, and writes nothing."""
    is_simple = isinstance(statement, Apply | Load | Check)
    return is_simple and cotangents.keys().isdisjoint(statement.results)


def _count_iterations(loop: Loop) -> Value:
    builder = Builder()
    done = builder.apply("add", loop.body.params[0], 1)
    loop.body.statements += builder.block.statements
    return loop.carry(ZERO, Value(INT, "count"), done)
