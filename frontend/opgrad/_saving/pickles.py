"""An interpreter of pickles that builds plain data, and calls only what it is handed.

`pickle.Unpickler` can restrict names, but it still lets a file set any attribute of what they
give, and allocate by numbers that it states.
"""

from __future__ import annotations

import collections
import dataclasses
import pickletools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from opgrad._saving.container import Unreadable

Program: TypeAlias = Sequence[tuple[str, Any]]

_LARGEST_KEY = 256  # items, since hashing a tuple recurses, and visits shared parts each time
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINSTRING", "SHORT_BINSTRING"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}


@dataclasses.dataclass(frozen=True)
class Name:
    """A class or function that a pickle names, and what stands for calling it, if anything."""

    text: str
    call: Callable[..., Any] | None = None


def parse(stream: Any) -> Program:
    return [(code.name, argument) for code, argument, _ in pickletools.genops(stream)]


def as_key(key: Any) -> Any:
    parts = [key]
    for part in parts:
        if isinstance(part, tuple | frozenset):
            if len(parts) + len(part) > _LARGEST_KEY:
                raise Unreadable(f"it has a key of more than {_LARGEST_KEY} items")
            parts.extend(part)
    return key


def keyed(pairs: Iterable[Any]) -> list[tuple[Any, Any]]:
    return [(as_key(key), value) for key, value in pairs]


class Interpreter:
    """By itself it refuses every name. A subclass says which are allowed, and what they build."""

    def find(self, name: str) -> Any:
        raise Unreadable(f"it is a pickle that names {name}, and not a file from torch.save")

    def call(self, name: Name, arguments: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def persistent(self, description: Any) -> Any:
        raise ValueError("a storage is out of place")

    def set_state(self, target: Any, state: Any) -> None:
        raise ValueError("a state is out of place")

    def run(self, program: Program) -> Any:
        stack: list[Any] = []
        outer: list[list[Any]] = []  # the stacks below each mark
        memo: dict[int, Any] = {}
        for code, argument in program:
            match code:
                case "PROTO" | "FRAME" | "STOP":
                    pass
                case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "BINGET" | "LONG_BINGET" | "GET":
                    stack.append(memo[argument])
                case _ if code in _LITERALS:
                    stack.append(argument)
                case _ if code in _CONSTANTS:
                    stack.append(_CONSTANTS[code])
                case _ if code in _EMPTY:
                    stack.append(_EMPTY[code]())
                case "MARK":
                    outer.append(stack)
                    stack = []
                case "TUPLE" | "FROZENSET":
                    items, stack = stack, outer.pop()
                    stack.append(tuple(items) if code == "TUPLE" else frozenset(map(as_key, items)))
                case "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(tuple(_popped(stack, int(code[-1]))))
                case "APPEND" | "SETITEM":
                    items = _popped(stack, 1 if code == "APPEND" else 2)
                    _add(stack[-1], items, code)
                case "APPENDS" | "SETITEMS" | "ADDITEMS":
                    items, stack = stack, outer.pop()
                    _add(stack[-1], items, code.removesuffix("S"))
                case "GLOBAL":
                    stack.append(self.find(argument.replace(" ", ".", 1)))
                case "STACK_GLOBAL":
                    stack.append(self.find(".".join(_popped(stack, 2))))
                case "REDUCE" | "NEWOBJ":
                    name, arguments = _popped(stack, 2)
                    if type(name) is not Name or type(arguments) is not tuple:
                        raise ValueError("it calls what is no function")
                    stack.append(self.call(name, arguments))
                case "BUILD":
                    state = stack.pop()
                    self.set_state(stack[-1], state)
                case "BINPERSID":
                    stack.append(self.persistent(stack.pop()))
                case _:
                    raise Unreadable(f"its pickle has the instruction {code}, which is not allowed")
        (result,) = stack
        return result


def _popped(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


def _add(target: Any, items: list[Any], code: str) -> None:
    if code == "APPEND" and type(target) is list:
        target.extend(items)
    elif code == "ADDITEM" and type(target) is set:
        target.update(map(as_key, items))
    elif code == "SETITEM" and type(target) in (dict, collections.OrderedDict):
        target.update(keyed(zip(items[::2], items[1::2], strict=True)))
    else:
        raise ValueError(f"it adds items to a {type(target).__name__}")
