"""A program as an LLVM module.

Its function is `int64 run(start, stop, int64 *arguments, workspace, workspace_size)`, and runs the
program for each sample from `start` to `stop`. The arguments are the address of each buffer with
its step from sample to sample, each number, and then the address of each foreign function. It
returns 0, or a status with details at the start of the workspace.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

from opgrad_loops.backends.llvm import foreign
from opgrad_loops.backends.llvm.elementary import LIMITED
from opgrad_loops.backends.llvm.instructions import (
    DOUBLE,
    I1,
    I8,
    I32,
    I64,
    applied,
    prefetch,
    shuffled,
)
from opgrad_loops.backends.llvm.memory import CELL, POINTER, Memory
from opgrad_loops.backends.llvm.workspace import FOREIGN_FAILED, HEADER, NEEDS_MEMORY
from opgrad_loops.form.program import (
    BOOL,
    FLOAT,
    INT,
    SINGLE,
    TAPE,
    Allocate,
    Apply,
    Atom,
    Block,
    Check,
    Constant,
    Foreign,
    If,
    Load,
    Loop,
    Prefetch,
    Program,
    Region,
    Shuffle,
    Statement,
    Store,
    Type,
    Value,
    Vector,
    region_of,
    walk,
)
from opgrad_loops.form.sums import sum_steps

_SCALARS: dict[Type, Any] = {BOOL: I1, INT: I64, SINGLE: ir.FloatType(), FLOAT: DOUBLE}
_NARROW = {"int32": I32, "uint32": I32, "float16": ir.HalfType()}


def _type(kind: Type) -> Any:
    if isinstance(kind, Vector):
        return ir.VectorType(_SCALARS[kind.element], kind.lanes)
    return _SCALARS.get(kind, POINTER)


def _alignment(kind: Type) -> int | None:
    """LLVM would take a vector to start at a multiple of its whole size."""
    return 4 if isinstance(kind, Vector) else None


class Lowering:
    """A built-in loop `inlines` every elementary function, and most let products be `fused`."""

    def __init__(self, program: Program, *, inlines: bool = False, fused: bool = False) -> None:
        self.module = ir.Module()
        self._inlines, self._flags = inlines, ("contract",) * fused
        self.checks: list[Check] = []
        self.foreign = {  # each with its number of arguments
            each.function: len(each.args)
            for each in walk(program.body.statements)
            if isinstance(each, Apply)
            and isinstance(each.function, Foreign)
            and not foreign.in_libm(each.function)
        }
        allocations = [each for each in walk(program.body.statements) if isinstance(each, Allocate)]
        self._on_tape = {each.results[0].type for each in allocations if each.on_tape}
        self._values: dict[Value | Foreign, Any] = {}
        self._tags: dict[Region, Any] = {}
        self._loops: list[Loop] = []  # those around the present statement
        self._sums: set[Statement] = set()
        self._function(program)

    def _function(self, program: Program) -> None:
        signature = ir.FunctionType(I64, [I64, I64, I64.as_pointer(), POINTER, I64])
        function = ir.Function(self.module, signature, "run")
        function.attributes.add("nounwind")
        if self._inlines:  # their copies are short, and a call would cost more
            set.update(function.attributes, ['"no-builtin-memcpy"', '"no-builtin-memmove"'])
        start, stop, arguments, self._workspace, size = function.args
        entry = self._entry = ir.IRBuilder(function.append_basic_block())
        b = self._b = ir.IRBuilder(first := function.append_basic_block())
        ends = [entry.gep(self._workspace, [each]) for each in (I64(HEADER), size)]
        self._memory = Memory(entry, b, ends[0], ends[1], self._require_memory)
        words = (entry.load(entry.gep(arguments, [I64(n)])) for n in range(2**31))
        buffers = {}
        for param in (*program.inputs, *program.outputs):
            if isinstance(param.type, Region):
                buffers[param] = entry.inttoptr(next(words), POINTER), next(words)
            else:
                self._values[param] = self._from_word(entry, next(words), param.type)
        self._values.update(zip(self.foreign, words, strict=False))
        for sample, _ in self._repeat(b.sub(stop, start), [], [], {}):
            for param, (address, step) in buffers.items():
                self._values[param] = b.gep(address, [b.mul(b.add(start, sample), step)])
            b.store(ends[0], self._memory.tape)
            self._block(program.body)
        b.ret(I64(0))
        entry.branch(first)

    def _value(self, atom: Atom) -> Any:
        return _type(atom.type)(atom.value) if isinstance(atom, Constant) else self._values[atom]

    def _block(self, block: Block) -> list[Any]:
        for statement in block.statements:
            results = self._statement(statement, [*map(self._value, statement.args)])
            self._values.update(zip(statement.results, results, strict=True))
        return [*map(self._value, block.yields)]

    def _statement(self, statement: Statement, args: list[Any]) -> Sequence[Any]:
        b = self._b
        match statement:
            case Apply(function=Foreign() as function):
                return [self._call_foreign(function, args)]
            case Apply(function=str(name)):
                inline = bool(self._loops) and self._loops[-1].is_parallel
                inline = inline and (name not in LIMITED or self._loops[-1].checks_range)
                flags = ("reassoc", "nsz") * (statement in self._sums) + self._flags
                return [applied(b, name, args, inline=inline or self._inlines, flags=flags)]
            case Shuffle(picks=picks, results=[result]):
                return [shuffled(b, args, picks, _type(result.type))]
            case Prefetch([buffer, _]):
                region = region_of(buffer)
                prefetch(b, self._place(region, *args, kind=region.element or INT)[0])
            case Load([buffer, _], [result]):
                return [self._load(region_of(buffer), *args, kind=result.type)]
            case Store([buffer, _, stored], adds=adds):
                value = args[2]
                if adds:
                    earlier = self._load(region_of(buffer), *args[:2], kind=stored.type)
                    value = applied(b, "add", [earlier, value], inline=False)
                self._store(region_of(buffer), value, *args[:2], kind=stored.type)
            case Allocate(results=[result]):
                carried = [param for loop in self._loops for param in loop.body.params]
                held = [self._values[each] for each in carried if each.type is result.type]
                return [self._memory.allocate(statement, args, held)]
            case Check():
                self.checks.append(statement)
                self._require(args[0], len(self.checks), args[1:])
            case If():
                return self._if(statement, args[0])
            case Loop():
                return self._loop(statement, args[0], args[1:])
        return ()

    # Memory

    def _place(self, region: Region, buffer: Any, position: Any, *, kind: Type) -> tuple[Any, Any]:
        """The address of an element or a vector, and the type that memory holds it in."""
        b = self._b
        if isinstance(kind, Vector):
            first, _ = self._place(region, buffer, position, kind=kind.element)
            return b.bitcast(first, _type(kind).as_pointer()), _type(kind)
        cell = _type(kind) if kind is not BOOL else I8 if region.element else I64
        cell = _NARROW[region.stored_as] if region.stored_as else cell
        return b.gep(b.bitcast(buffer, cell.as_pointer()), [position], inbounds=True), cell

    def _load(self, region: Region, *address: Any, kind: Type) -> Any:
        b, (place, cell) = self._b, self._place(region, *address, kind=kind)
        found = self._tagged(b.load(place, align=_alignment(kind)), region)
        if region.stored_as:
            widen = {"f": b.fpext, "i": b.sext, "u": b.zext}[region.stored_as[0]]
            return widen(found, _type(kind))
        return b.icmp_unsigned("!=", found, cell(0)) if kind is BOOL else found

    def _store(self, region: Region, value: Any, *address: Any, kind: Type) -> None:
        b, (place, cell) = self._b, self._place(region, *address, kind=kind)
        if value.type != cell:
            value = (b.zext if kind is BOOL else b.trunc if kind is INT else b.fptrunc)(value, cell)
        self._tagged(b.store(value, place, _alignment(kind)), region)

    def _tagged(self, access: Any, region: Region) -> Any:
        """To LLVM each region is a type of its own, so it knows that they never overlap."""
        region = TAPE if region in self._on_tape else region  # whose memory is used again
        if region not in self._tags:
            node = self.module.add_metadata
            kind = node([f"region {len(self._tags)}", node(["regions"]), I64(0)])
            self._tags[region] = node([kind, kind, I64(0)])
        access.set_metadata("tbaa", self._tags[region])
        return access

    # Leaving early

    def _require(self, holds: Any, status: int, details: Sequence[Any]) -> None:
        b = self._b
        with b.if_then(b.not_(holds), likely=False):
            for position, detail in enumerate(details[: HEADER // CELL]):
                detail = b.zext(detail, I64) if detail.type == I1 else detail
                place = b.gep(self._workspace, [I64(position * CELL)])
                b.store(detail, b.bitcast(place, detail.type.as_pointer()))
            b.ret(I64(status))

    def _require_memory(self, fits: Any, missing: Any) -> None:
        self._require(fits, NEEDS_MEMORY, [missing])

    @staticmethod
    def _from_word(b: Any, word: Any, kind: Type) -> Any:
        """Floats of either width travel as float64."""
        if kind in (BOOL, INT):
            return b.trunc(word, _type(kind))
        return b.fptrunc(b.bitcast(word, DOUBLE), _type(kind))

    def _call_foreign(self, function: Foreign, args: Sequence[Any]) -> Any:
        b = self._b
        if name := foreign.in_libm(function):
            return applied(b, name, args, inline=False)
        if foreign.in_scipy(function, len(args)):
            kind = ir.FunctionType(DOUBLE, [DOUBLE] * len(args) + [I32])
            return b.call(b.inttoptr(self._values[function], kind.as_pointer()), [*args, I32(0)])
        # A callback takes cells: a flag that it sets on success, the result, the arguments.
        cells = self._entry.alloca(DOUBLE, 2 + len(args))
        for position, value in enumerate((DOUBLE(0), DOUBLE(0), *args)):
            b.store(value, b.gep(cells, [I64(position)]))
        kind = ir.FunctionType(ir.VoidType(), [cells.type])
        b.call(b.inttoptr(self._values[function], kind.as_pointer()), [cells])
        self._require(b.fcmp_ordered("==", b.load(cells), DOUBLE(1)), FOREIGN_FAILED, [])
        return b.load(b.gep(cells, [I64(1)]))

    # Control flow

    def _if(self, statement: If, condition: Any) -> list[Any]:
        b, ends = self._b, []
        with b.if_else(condition) as sides:
            for side, block in zip(sides, statement.blocks, strict=True):
                with side:
                    ends.append((self._block(block), b.block))
        joined = [b.phi(_type(each.type)) for each in statement.results]
        for values, end in ends:
            for phi, value in zip(joined, values, strict=True):
                phi.add_incoming(value, end)
        return joined

    def _loop(self, loop: Loop, limit: Any, starts: list[Any]) -> list[Any]:
        b, following, results = self._b, list[Any](), list[Any]()
        hints = {"vectorize.width": 1} if loop.is_rare else {}
        if loop.interleave:
            hints["interleave.count"] = loop.interleave
        if loop.interleave or self._inlines:
            # LLVM stops at 256 bits on Intel unless asked. llvmlite's own `add` refuses this name.
            set.add(b.function.attributes, '"prefer-vector-width"="512"')
        if loop.is_parallel:
            for position in range(len(loop.results)):
                self._sums.update(sum_steps(loop, position) or ())
        self._loops.append(loop)
        for index, results in self._repeat(limit, starts, following, hints):
            if loop.descending:
                index = b.sub(b.sub(limit, I64(1)), index)
            self._values.update(zip(loop.body.params, (index, *results), strict=True))
            tape = b.load(self._memory.tape)
            following += self._block(loop.body)
            if loop.frees_tape:
                b.store(tape, self._memory.tape)
        self._loops.pop()
        return results

    def _repeat(
        self, limit: Any, starts: Sequence[Any], following: Sequence[Any], hints: dict[str, int]
    ) -> Iterator[tuple[Any, list[Any]]]:
        """Yields the index and the carried values once, for the caller to fill `following`."""
        b, before = self._b, self._b.block
        header, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(header)
        b.position_at_end(header)
        is_counted = limit.type == I64
        starts = [I64(0), *starts] + [limit] * (not is_counted)
        index, *carried = phis = [b.phi(each.type) for each in starts]
        b.cbranch(b.icmp_signed("<", index, limit) if is_counted else carried.pop(), body, after)
        b.position_at_end(body)
        yield index, carried
        following = [b.add(index, I64(1), flags=("nsw",)), *following]
        for phi, start, value in zip(phis, starts, following, strict=True):
            phi.add_incoming(start, before)
            phi.add_incoming(value, b.block)
        b.branch(header).set_metadata("llvm.loop", self._hints(hints))
        b.position_at_end(after)

    def _hints(self, counts: dict[str, int]) -> Any:
        hints = [self.module.add_metadata(["llvm.loop.unroll.disable"])]
        hints += [self.module.add_metadata([f"llvm.loop.{k}", I32(n)]) for k, n in counts.items()]
        node = ir.MDValue(self.module, hints, str(len(self.module.metadata)))
        node.operands = node, *hints  # a loop's metadata begins with itself
        return node
