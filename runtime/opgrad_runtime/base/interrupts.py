"""Context managers that restore their state wherever Ctrl-C strikes.

Python raises `KeyboardInterrupt` as a function starts, as a loop turns and after a call. So an
`__exit__` written in Python can be cut off before its first line. A `finally` of plain stores is
safe, as is an `__enter__` that ends with one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from operator import call
from typing import Any

# Built-in code that looks up a key in its first argument, ignores the others, and gives "".
_look_up = "{0[0]!s:.0}".format


class Exit:
    """Makes an `__exit__` from a method that lists its actions, and runs no Python before them.

    `with` calls that method before `__enter__`. Actions take no argument and return None.
    """

    def __init__(self, actions: Callable[[Any], Iterable[Callable[[], object]]]) -> None:
        self._actions = actions

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., None]:
        if instance is None:  # as `contextlib.ExitStack` asks for it
            return lambda instance, *error: self.__get__(instance)(*error)
        run = partial(any, map(call, self._actions(instance)))
        return partial(_look_up, defaultdict(run))  # type: ignore[return-value]


class Setting:
    """Sets an attribute of `scope`, such as a thread's state, for one block."""

    __slots__ = ("_fields", "_name", "_outer", "_scope", "_value")

    def __init__(self, scope: object, name: str, value: Any) -> None:
        self._scope, self._fields, self._name, self._value = scope, vars(scope), name, value
        self._outer: dict[str, Any] = {}

    def __enter__(self) -> None:
        self._outer[self._name] = getattr(self._scope, self._name)
        self._fields[self._name] = self._value

    @Exit
    def __exit__(self) -> Iterable[Callable[[], object]]:
        return (partial(self._fields.update, self._outer),)
