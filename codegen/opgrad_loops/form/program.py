"""Programs: scalar statements on flat buffers, in nested blocks.

Each value is assigned once. A loop or a branch hands values on through its blocks' parameters and
yields, so only buffers change.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar


class Scalar(enum.Enum):
    """The types of numbers, by the names of their NumPy dtypes."""

    BOOL = "bool"
    INT = "int64"
    SINGLE = "float32"
    FLOAT = "float64"

    __hash__ = object.__hash__  # an enum's own is Python code


BOOL, INT, SINGLE, FLOAT = Scalar


@dataclass(eq=False)
class Region:
    """The type of a buffer. Buffers of different regions never overlap."""

    element: Scalar | None  # None for the tape's frames, whose cells hold any value
    stored_as: str | None = None  # a narrower dtype, in which memory holds the elements


@dataclass(frozen=True, eq=False)
class Vector:
    """The type of several numbers in one register. Only built-in loops have them."""

    element: Scalar
    lanes: int


@functools.cache
def vector(element: Scalar, lanes: int) -> Vector:
    """Types are compared by identity."""
    return Vector(element, lanes)


TAPE = Region(None)
Type: TypeAlias = Scalar | Region | Vector


@dataclass(eq=False)
class Value:
    type: Type
    name: str = ""  # for people to read

    def fresh(self) -> Value:
        return Value(self.type, self.name)


@dataclass(frozen=True)
class Constant:
    """A number; or with another type, a buffer or a vector that is never read."""

    type: Type
    value: Any = field(compare=False)
    spelling: str  # unlike the value, it tells 0.0 from -0.0 and is equal for two NaNs


Atom: TypeAlias = Value | Constant
_CONVERT: dict[Type, Callable[[Any], Any]] = {BOOL: bool, INT: int, SINGLE: float, FLOAT: float}
_SMALL = [Constant(INT, n, repr(n)) for n in range(257)]


def constant(value: Any, kind: Type | None = None) -> Constant:
    if type(value) is int and kind in (None, INT) and 0 <= value < len(_SMALL):
        return _SMALL[value]
    kind = kind or {bool: BOOL, int: INT, float: FLOAT}[type(value)]
    value = _CONVERT[kind](value) if isinstance(kind, Scalar) else None
    return Constant(kind, value, repr(value))


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)


def region_of(buffer: Atom) -> Region:
    assert isinstance(buffer.type, Region)
    return buffer.type


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(frozen=True)
class Failure:
    """What a check raises. The message's pieces have the check's details between them."""

    error: type[Exception]
    pieces: tuple[str, ...]
    line: Line | None = None

    def exception(self, *details: Any) -> Exception:
        shown = zip(map(str, details), self.pieces[1:], strict=True)
        message = self.pieces[0] + "".join(detail + piece for detail, piece in shown)
        return self.error(f"{message} (at {self.line})" if self.line else message)


@dataclass(frozen=True)
class Foreign:
    """A function of floats with derivatives of its own, which `evaluate` computes in Python.

    Machine code calls that back, unless there is one of the other two.
    """

    name: str
    evaluate: Callable[..., float] = field(compare=False)
    formula: Callable[..., Any] | None = field(default=None, compare=False)  # (apply, *args)
    in_c: str | None = field(default=None, compare=False)  # a name in math or scipy.special


@dataclass(eq=False)
class Block:
    params: list[Value] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    yields: list[Atom] = field(default_factory=list)


@dataclass(eq=False)
class Statement:
    args: list[Atom]
    results: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Apply(Statement):
    """result = function(*args), for a name in `functions` or a foreign function."""

    function: str | Foreign


@dataclass(eq=False, kw_only=True)
class Load(Statement):
    """result = buffer[position], or the vector that starts there."""

    lasts: bool = False  # whether the element is still there in the reverse sweep


@dataclass(eq=False, kw_only=True)
class Store(Statement):
    """buffer[position] = value, or += if it `adds`."""

    adds: bool = False


@dataclass(eq=False, kw_only=True)
class Prefetch(Statement):
    """Start to fetch buffer[position], which will be written."""


@dataclass(eq=False, kw_only=True)
class Shuffle(Statement):
    """The result has these lanes of one or two vectors, end to end. A number has one lane."""

    picks: tuple[int, ...]


@dataclass(eq=False, kw_only=True)
class Allocate(Statement):
    """A buffer with as many elements as the product of the arguments.

    A `zeroed` one starts as zeros, and the program must leave it so, which lets it be reused.
    """

    zeroed: bool = False
    on_tape: bool = False  # it lasts into the reverse sweep, whoever holds it


@dataclass(eq=False, kw_only=True)
class Check(Statement):
    """Unless the first argument is true, raise with the others as details."""

    failure: Failure


@dataclass(eq=False, kw_only=True)
class If(Statement):
    """The results are what the first block yields if the argument is true, else the second."""

    undoes: Statement | None = None  # as for a loop


@dataclass(eq=False, kw_only=True)
class Loop(Statement):
    """The arguments are a limit and the carried values. The body takes an index and those values.

    An integer limit counts the iterations, and is not negative. A bool says whether to start, and
    the body then yields one more value, last, which says whether to go on.
    """

    descending: bool = False  # the index runs down to 0
    # In a reverse sweep: the statement whose values this reads, until `taping` has stored them.
    undoes: Statement | None = None
    is_repeated: bool = False  # it runs again later, so its checks alone do not keep it
    frees_tape: bool = False  # after each iteration
    is_parallel: bool = False  # iterations may overlap, and its sums may be reordered
    is_rare: bool = False  # not worth optimising
    is_kept: bool = False  # however short: it is quicker as vectors than unrolled
    interleave: int = 0  # for a long parallel loop: how many of the widest vectors to take at once
    checks_range: bool = False  # of its angles and quotients, so their functions may vectorise

    @property
    def body(self) -> Block:
        return self.blocks[0]

    @property
    def is_counted(self) -> bool:
        return self.args[0].type is INT

    def carried(self) -> Iterator[tuple[Atom, Value, Atom, Value]]:
        """For each carried value: its start, its parameter, its next value and its result."""
        body = self.body
        return zip(self.args[1:], body.params[1:], body.yields, self.results, strict=False)

    def carry(self, start: Atom, param: Value, following: Atom) -> Value:
        """Carry one more value, and return its result."""
        self.body.yields.insert(len(self.results), following)
        self.body.params.append(param)
        self.args.append(start)
        self.results.append(param.fresh())
        return self.results[-1]


@dataclass(eq=False)
class Program:
    """It reads its `inputs`, which are buffers or numbers, and fills its `outputs`.

    Each such buffer has a region to itself. An output that is added to arrives as zeros.
    """

    inputs: list[Value]
    outputs: list[Value]
    body: Block


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """These statements and all inside them, each before its own blocks."""
    for statement in statements:
        yield statement
        for block in statement.blocks:
            yield from walk(block.statements)


def blocks_in(block: Block) -> list[Block]:
    return [block, *(inner for each in walk(block.statements) for inner in each.blocks)]


def written(statements: Iterable[Statement]) -> set[Region]:
    return {region_of(each.args[0]) for each in walk(statements) if isinstance(each, Store)}


def defined_in(block: Block) -> list[Value]:
    """The values of the block itself, without those of the blocks inside it."""
    return [*block.params, *(value for each in block.statements for value in each.results)]


def free_in(block: Block) -> list[Value]:
    """The values that a block reads from outside it, in a repeatable order."""
    blocks = blocks_in(block)
    own = {value for each in blocks for value in defined_in(each)}
    read = [arg for each in walk(block.statements) for arg in each.args]
    read += [atom for each in blocks for atom in each.yields]
    return [atom for atom in dict.fromkeys(read) if isinstance(atom, Value) and atom not in own]


Renaming: TypeAlias = dict[Atom, Atom]
AnyStatement = TypeVar("AnyStatement", bound=Statement)


def renamed(atoms: Iterable[Atom], names: Renaming) -> list[Atom]:
    return [names.get(atom, atom) for atom in atoms]


def define(values: Iterable[Value], names: Renaming) -> list[Value]:
    """Fresh values, which `names` then gives for the old ones."""
    made = {value: value.fresh() for value in values}
    names.update(made.items())
    return list(made.values())


def cloned(statement: AnyStatement, names: Renaming) -> AnyStatement:
    args, blocks = renamed(statement.args, names), [_cloned(b, names) for b in statement.blocks]
    return replace(statement, args=args, blocks=blocks, results=define(statement.results, names))


def _cloned(block: Block, names: Renaming) -> Block:
    params = define(block.params, names)
    statements = [cloned(each, names) for each in block.statements]
    return Block(params, statements, renamed(block.yields, names))


def copied(program: Program) -> Program:
    """A program that a pass may change in place."""
    return Program(list(program.inputs), list(program.outputs), _cloned(program.body, {}))


def substitute(block: Block, names: Renaming) -> None:
    """Rename what the block reads, in place."""
    for each in blocks_in(block):
        each.yields = renamed(each.yields, names)
        for statement in each.statements:
            statement.args = renamed(statement.args, names)
