"""The dicts that hold a module's parameters, buffers and children."""

from __future__ import annotations

import weakref
from collections.abc import MutableMapping
from typing import Any, Self


class Members(dict[str, Any]):
    """A dict that mirrors itself in its module's attributes, which spares a `__getattr__`."""

    __slots__ = ("_owner",)

    def __init__(self, owner: object, entries: Any = ()) -> None:
        self._owner = weakref.ref(owner)  # without a cycle, a dropped model is freed at once
        self.update(entries)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        if (owner := self._owner()) is not None:
            owner.__dict__[name] = value

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        if (owner := self._owner()) is not None:
            owner.__dict__.pop(name, None)

    def pop(self, name: str, *default: Any) -> Any:
        if name not in self:
            return super().pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def popitem(self) -> tuple[str, Any]:
        name = next(reversed(self), "")
        return name, self.pop(name)

    # Those of `dict` would bypass the methods above.
    clear = MutableMapping.clear
    setdefault = MutableMapping.setdefault
    update = MutableMapping.update

    def __ior__(self, entries: Any) -> Self:  # type: ignore[override, misc]
        self.update(entries)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
