"""The named tuples in which operators return several results."""

from __future__ import annotations

import collections
import functools
from typing import Any, cast


@functools.cache
def result_type(name: str, fields: tuple[str, ...]) -> Any:
    kind = cast(Any, collections.namedtuple)(name, fields, rename=True)
    # No module holds this class, so pickle could not find it by name.
    kind.__reduce__ = lambda self: (_rebuilt, (name, fields, tuple(self)))
    return kind


def _rebuilt(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return result_type(name, fields)._make(values)
