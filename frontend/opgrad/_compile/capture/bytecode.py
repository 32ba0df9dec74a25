"""What each line of a code object can read or write, and which lines are inside a `try`."""

from __future__ import annotations

import dis
import functools
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType

_ATTRIBUTE_BUILTINS = ("getattr", "hasattr", "setattr", "delattr")
_REFLECTIVE = ("__dict__", "__getattribute__", "__getstate__", "format", "format_map")
_COMPARING = frozenset({"count", "eq", "format", "index", "ne", "repr", "str"})
# The instructions after `getattr` in a call such as `getattr(self.config, "name", None)`.
_LITERAL_NAME = re.compile(
    r"LOAD_(FAST\w*|DEREF|GLOBAL) (LOAD_ATTR )*LOAD_CONST (LOAD_\w+ )?(PRE)?CALL "
)


@dataclass
class Line:
    globals: set[str] = field(default_factory=set)
    cells: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)  # the attributes that need not exist
    imports: set[tuple[str, int]] = field(default_factory=set)  # each with its leading dots
    reflects: bool = False  # whether it can use an attribute that it does not name
    compares: bool = False  # whether it can compare or print an object as a whole
    catches: bool = False  # whether an `except` clause covers it
    enters_with: bool = False


@functools.lru_cache(maxsize=4096)
def _lines(code: CodeType, _: bytes) -> dict[int | None, Line]:
    bytecode = dis.Bytecode(code)
    instructions = [each for each in bytecode if each.opname != "EXTENDED_ARG"]
    covered = _covered_by_except(bytecode, instructions)
    lines: dict[int | None, Line] = defaultdict(Line)
    for i, each in enumerate(instructions):
        line, kind, name = lines[each.positions and each.positions.lineno], each.opname, each.argval
        line.catches |= each.offset in covered
        if kind.endswith(("_GLOBAL", "_NAME", "_GLOBALS")) and kind != "IMPORT_NAME":
            following = "".join(f"{later.opname} " for later in instructions[i + 1 : i + 12])
            if name not in _ATTRIBUTE_BUILTINS or not _LITERAL_NAME.match(following):
                line.globals.add(name)
            else:
                line.probed.add(
                    next(c.argval for c in instructions[i:] if c.opname == "LOAD_CONST")
                )
        elif kind.endswith("DEREF"):
            line.cells.add(name)
        elif kind.endswith(("_ATTR", "LOAD_METHOD", "IMPORT_FROM")):
            line.attributes.add(name)
            if line.catches or kind == "STORE_ATTR":
                line.probed.add(name)
            line.reflects |= name in _REFLECTIVE
        elif kind == "LOAD_CONST" and type(name) is str and name.isidentifier():
            line.attributes.add(name)
        elif kind == "IMPORT_NAME":
            line.imports.add((name, instructions[i - 2].argval))
        elif kind in ("COMPARE_OP", "CONTAINS_OP"):
            line.compares |= instructions[i - 1].opname != "LOAD_CONST"
        elif kind.startswith("FORMAT_"):
            line.compares = True
        elif kind == "MATCH_CLASS":
            line.reflects = True
        elif kind == "WITH_EXCEPT_START":
            line.enters_with = True
    for line in lines.values():
        line.compares |= not _COMPARING.isdisjoint(line.globals | line.attributes)
    return dict(lines)


def lines_of(code: CodeType) -> dict[int | None, Line]:
    return _lines(code, code.co_exceptiontable)  # which code objects do not compare


def _covered_by_except(bytecode: dis.Bytecode, instructions: list[dis.Instruction]) -> set[int]:
    """The offsets from which an error reaches an `except`, perhaps through `with` or `finally`."""
    handlers = {
        offset: entry.target
        for entry in bytecode.exception_entries  # type: ignore[attr-defined]
        for offset in range(entry.start, entry.end)
    }

    @functools.cache
    def catches(target: int) -> bool:
        rest = (each.opname for each in instructions if each.offset >= target)
        kinds = list(itertools.takewhile(lambda k: k not in ("RERAISE", "WITH_EXCEPT_START"), rest))
        is_bare = kinds[:2] == ["PUSH_EXC_INFO", "POP_TOP"]
        if is_bare or "CHECK_EXC_MATCH" in kinds or "CHECK_EG_MATCH" in kinds:
            return True
        return handlers.get(target, target) != target and catches(handlers[target])

    return {offset for offset, target in handlers.items() if catches(target)}
