"""What a frame is doing when C code calls back, as `math.sin(x)` calls `x.__float__()`."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Literal

_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX", "PRECALL")
_BOOKKEEPING = ("PUSH_NULL", "EXTENDED_ARG", "KW_NAMES", "NOT_TAKEN", "PRECALL")
_FUNCTION_SLOTS = 2  # on the stack, under the arguments: the function, and `self` or NULL


@dataclass
class Site:
    """One instruction. A call's function is known only if it is written as a dotted name."""

    action: Literal["store", "format", "call", "unknown"]
    path: tuple[str, ...] = ()
    is_global: bool = False
    has_warned: bool = False

    def function(self, frame: FrameType) -> Any:
        """What the call calls, or None. Finding it runs none of the program's code."""
        if not self.path:
            return None
        first, *attributes = self.path
        scopes = (frame.f_globals, frame.f_builtins)
        for scope in scopes if self.is_global else (frame.f_locals, *scopes):
            if first in scope:
                found = scope[first]
                for name in attributes:
                    found = inspect.getattr_static(found, name, None)
                return found
        return None


def site_of(frame: FrameType) -> Site:
    return _site(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=1024)
def _site(code: CodeType, offset: int) -> Site:
    steps = [each for each in dis.get_instructions(code) if each.offset <= offset]
    running = steps[-1]
    if running.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return Site("store")
    if running.opname == "BINARY_OP" and running.argrepr in ("%", "%="):
        return Site("format")
    if running.opname not in _CALLS:
        return Site("unknown")
    operands = [
        (each, depth) for each, depth in _expression(steps) if each.opname not in _BOOKKEEPING
    ]
    if not operands or not _is_load(first := operands[0][0]):
        return Site("unknown")
    attributes = [*itertools.takewhile(lambda pair: pair[0].opname in _ATTRIBUTES, operands[1:])]
    for each, depth in operands[1 + len(attributes) : -1]:
        changes_function = depth <= _FUNCTION_SLOTS and not each.opname.startswith("POP_")
        # In `math.fsum(map(float, losses))`, it is `float` that converts.
        if changes_function or (_is_load(each) and each.argval == "float"):
            return Site("unknown")
    path = (first.argval, *(each.argval for each, _ in attributes))
    return Site("call", path, is_global=first.opname == "LOAD_GLOBAL")


def _expression(steps: list[dis.Instruction]) -> list[tuple[dis.Instruction, int]]:
    """The instructions of the call that ends `steps`, each with the stack's depth after it."""
    # Python 3.11 may run a call in either of two instructions, and pops a slot in the second.
    depth = _FUNCTION_SLOTS if steps[-1].opname == "PRECALL" else 1
    found: list[tuple[dis.Instruction, int]] = []
    depths: dict[int, int] = {}  # before each instruction, by offset
    for each in reversed(steps):
        jumps = each.opcode in dis.hasjrel and each.argval in depths
        depth = depths[each.argval] if jumps else depth
        found.append((each, depth))
        depth -= dis.stack_effect(each.opcode, each.arg, jump=jumps)
        depths[each.offset] = depth
        if depth == 0:
            return found[::-1]
    return []


def _is_load(instruction: dis.Instruction) -> bool:
    return instruction.opname.startswith(_LOADS) and isinstance(instruction.argval, str)
