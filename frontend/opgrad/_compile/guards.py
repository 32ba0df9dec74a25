"""Where a function finds its captured tensors and its modules' settings, so as to look again."""

from __future__ import annotations

import contextlib
import functools
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import getitem
from typing import Any, NamedTuple

from opgrad_runtime.generators import Generator
from opgrad_runtime.modules.hooks import GLOBAL_HOOKS
from opgrad_runtime.modules.module import Module
from opgrad_runtime.tensor import Tensor

_MOST_OBJECTS = 50_000
_MOST_ITEMS = 2_000  # a longer container is data, and not a model
_FIXED_IN_SIZE = (tuple, type, types.FunctionType, types.MethodType)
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
    elif isinstance(owner, list | tuple | deque) and len(owner) <= _MOST_ITEMS:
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
    elif isinstance(owner, property):
        yield from _attributes(owner, "fget")
    elif isinstance(owner, type):
        for members in (vars(base) for base in owner.__mro__ if _is_users(base)):
            yield from (Link(getitem, members, n, each) for n, each in list(members.items()))
    elif type(owner).__module__ == "opgrad._compile.function":  # its traces are no state
        yield from _attributes(owner, "_function")
    elif not isinstance(owner, types.ModuleType | Generator):
        yield from _links(_fields(owner))
        if kinds := list(filter(_is_users, type(owner).__mro__)):
            yield from _attributes(owner, "__class__")
            for slot in (each for kind in kinds for each in vars(kind).values()):
                if type(slot) is types.MemberDescriptorType and hasattr(owner, slot.__name__):
                    yield from _attributes(owner, slot.__name__)


def _is_users(kind: type) -> bool:
    return not str(kind.__module__).startswith(("opgrad", "builtins", "numpy"))


def _fields(owner: Any) -> dict[str, Any]:
    return vars(owner) if type(owner).__dictoffset__ and not isinstance(owner, type) else {}


def _has_length(container: Any, length: int) -> bool:
    return len(container) == length


def _size(owner: Any) -> Link:
    """An item or attribute that is added later may be the one that the function then reads."""
    container = owner if isinstance(owner, dict | list | deque) else _fields(owner)
    return Link(_has_length, container, len(container), True)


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
        self._held: list[Tensor] = []  # all that can be reached
        arguments = [each for each in arguments if not isinstance(each, (Tensor, *SIMPLE))]
        given = {id(each) for each in arguments}
        routes: dict[int, list[tuple[Link, Any]]] = {
            id(each): [] for each in (function, *arguments)
        }
        queue, leads = deque([function, *arguments]), []
        has_modules = False
        while queue and len(routes) < _MOST_OBJECTS:
            owner = queue.popleft()
            has_settings = id(owner) in given or isinstance(owner, Module)
            if isinstance(owner, Module) and "_hooks" in vars(owner):
                self._fix_items(owner._hooks)
                has_modules = True
            for link in _links(owner):
                if isinstance(link.found, Tensor):
                    self._held.append(link.found)
                    if id(link.found) in positions:
                        self.slots[positions[id(link.found)]].append(link)
                        leads.append(owner)
                    continue
                is_mode = type(link.key) is str and link.key == "training"
                if has_settings or is_mode or isinstance(link.found, Generator):
                    self.fixed.append(link)
                    leads.append(owner)
                if not isinstance(link.found, SIMPLE):
                    if id(link.found) not in routes:
                        queue.append(link.found)
                    routes.setdefault(id(link.found), []).append((link, owner))
        if has_modules:
            self._fix_items(GLOBAL_HOOKS)
        while leads:
            lead = leads.pop()
            if id(lead) in routes and not isinstance(lead, _FIXED_IN_SIZE):
                self.fixed.append(_size(lead))
            for link, owner in routes.pop(id(lead), ()):
                self.fixed.append(link)
                leads.append(owner)
        self.fixed = list({id(link): link for link in self.fixed}.values())

    def _fix_items(self, items: dict[Any, Any]) -> None:
        self.fixed += [_size(items), *_links(items)]

    def differ_from(self, earlier: Guards) -> bool:
        """Whether a setting has changed since, or a place now holds another tensor."""
        moved = list(map(id, self._held)) != list(map(id, earlier._held))
        return moved or earlier.resolve([], 0) is None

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
