"""What modules do with their constructors' arguments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def repeated(value: Any, length: int, name: str) -> tuple[Any, ...]:
    """A tuple from that many values, or from one."""
    values = tuple(value) if isinstance(value, Iterable) else (value,)
    if len(values) not in (1, length):
        raise ValueError(f"{name} takes one value or {length}, got {value!r}")
    return values * (length // len(values))


def shown(module: object, *names: str) -> str:
    """The named attributes that are not None or False, for `extra_repr`."""
    values = {name: getattr(module, name) for name in names}
    return ", ".join(f"{k}={v!r}" for k, v in values.items() if v is not None and v is not False)
