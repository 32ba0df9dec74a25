"""Where a function finds its captured tensors and its modules' modes, so as to look again."""

from __future__ import annotations

import contextlib
import functools
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import getitem
from typing import Any, NamedTuple

from opgrad_runtime.tensor import Tensor

_MOST_OBJECTS = 50_000
_MOST_ITEMS = 2_000  # a longer container is data, and not a model
SIMPLE = (bool, int, float, complex, str, type(None))


class Link(NamedTuple):
    """`read(holder, key)` gave `found` when the function was traced."""

    read: Callable[[Any, Any], Any]
    holder: Any
    key: Any
    found: Any


def _links(owner: Any) -> Iterator[Link]:
    if isinstance(owner, dict) and len(owner) <= _MOST_ITEMS:
        yield from (Link(dict.get, owner, key, item) for key, item in list(owner.items()))
    elif isinstance(owner, list | tuple) and len(owner) <= _MOST_ITEMS:
        yield from (Link(getitem, owner, i, item) for i, item in enumerate(owner))
    elif isinstance(owner, types.FunctionType):
        for cell in owner.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is not yet assigned
                yield Link(getattr, cell, "cell_contents", cell.cell_contents)
        if not owner.__globals__.get("__name__", "").startswith("opgrad"):
            scope = owner.__globals__
            yield from (
                Link(dict.get, scope, n, scope[n]) for n in _names(owner.__code__) if n in scope
            )
        yield from _attributes(owner, "__defaults__", "__kwdefaults__")
    elif isinstance(owner, types.MethodType):
        yield from _attributes(owner, "__self__", "__func__")
    elif isinstance(owner, functools.partial):
        yield from _attributes(owner, "func", "args", "keywords")
    elif not isinstance(owner, type | types.ModuleType) and hasattr(owner, "__dict__"):
        yield from _links(vars(owner))
        if not type(owner).__module__.startswith("opgrad"):
            methods = vars(type(owner)).items()
            yield from (
                Link(getattr, type(owner), n, m)
                for n, m in methods
                if type(m) is types.FunctionType
            )


def _attributes(owner: Any, *names: str) -> Iterator[Link]:
    return (Link(getattr, owner, name, getattr(owner, name)) for name in names)


def _names(code: types.CodeType) -> set[str]:
    nested = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*map(_names, nested))


class Guards:
    """The places where `tensors` can be reached from the function and from its arguments."""

    def __init__(self, function: Any, arguments: Iterable[Any], tensors: Sequence[Tensor]) -> None:
        positions = {id(tensor): i for i, tensor in enumerate(tensors)}
        self.slots: list[list[Link]] = [[] for _ in tensors]
        self.fixed: list[Link] = []  # each must still give what it gave
        arguments = [each for each in arguments if not isinstance(each, (Tensor, *SIMPLE))]
        given = {id(each) for each in arguments}
        routes: dict[int, list[tuple[Link, Any]]] = {
            id(each): [] for each in (function, *arguments)
        }
        queue, leads = deque([function, *arguments]), []
        while queue and len(routes) < _MOST_OBJECTS:
            owner = queue.popleft()
            for link in _links(owner):
                if isinstance(link.found, Tensor):
                    if id(link.found) in positions:
                        self.slots[positions[id(link.found)]].append(link)
                        leads.append(owner)
                elif isinstance(link.found, SIMPLE):
                    if id(owner) in given or (type(link.key) is str and link.key == "training"):
                        self.fixed.append(link)
                        leads.append(owner)
                else:
                    if id(link.found) not in routes:
                        queue.append(link.found)
                    routes.setdefault(id(link.found), []).append((link, owner))
        while leads:
            for link, owner in routes.pop(id(leads.pop()), ()):
                self.fixed.append(link)
                leads.append(owner)

    def resolve(self, tensors: list[Tensor], arguments: int) -> list[Tensor] | None:
        """`tensors` with the captured ones looked up again, or None if something else changed."""
        try:
            for read, holder, key, found in self.fixed:
                now = read(holder, key)
                if now is not found and not (type(now) is type(found) in SIMPLE and now == found):
                    return None
            for position, links in enumerate(self.slots):
                for nth, (read, holder, key, _) in enumerate(links):
                    now = read(holder, key)
                    if now is not tensors[position]:
                        if nth or position < arguments or not isinstance(now, Tensor):
                            return None
                        tensors[position] = now
        except (LookupError, ValueError, AttributeError):
            return None
        return tensors
