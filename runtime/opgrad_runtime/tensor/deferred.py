"""The built-in package loads a topic when something first needs it, to keep the import short.

A place is "topic.identifier".
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgrad_runtime.base.lazy import import_whole
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor

_topics: list[str] = []


def defer_topics(package: str, topics: Sequence[str], role_places: Mapping[str, str]) -> None:
    _topics.extend(f"{package}.{topic}" for topic in topics)
    for role, place in role_places.items():
        setattr(roles, role, _deferred_role(package, place))


def load_topics() -> None:
    """Load them all, for whatever looks through every operator."""
    for topic in _topics:
        import_whole(topic)


def _fetch(package: str, place: str) -> Any:
    topic, _, identifier = place.partition(".")
    return getattr(import_whole(f"{package}.{topic}"), identifier)


def _deferred_role(package: str, place: str) -> Callable[..., Any]:
    return lambda *args: _fetch(package, place)(*args)  # loading puts the operator in its role


def deferred_names(
    scope: dict[str, Any], package: str, places: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A namespace's `__getattr__` and `__dir__`."""

    def get(name: str) -> Any:
        if name not in places:
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        scope[name] = _fetch(package, places[name])
        return scope[name]

    return get, lambda: sorted({*scope, *places})


class DeferredMethod:
    """Puts a method or property in its own place when it is first looked up."""

    def __init__(self, package: str, name: str, place: str, is_property: bool) -> None:
        self._details, self.is_property = (package, name, place), is_property

    def __get__(self, instance: Any, owner: type) -> Any:
        package, name, place = self._details
        member = _fetch(package, place)
        member = property(member) if self.is_property else member
        setattr(Tensor, name, member)
        return member.__get__(instance, owner)


def defer_methods(package: str, methods: Mapping[str, str], properties: Mapping[str, str]) -> None:
    for name, place in (*methods.items(), *properties.items()):
        setattr(Tensor, name, DeferredMethod(package, name, place, name in properties))
