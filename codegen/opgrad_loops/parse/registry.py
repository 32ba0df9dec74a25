"""The functions and the methods of arrays that kernels may call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., Any])

# Each takes the context, and then the call's arguments, under Python's or NumPy's names.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}


def stands_for(*functions: Any, method: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        FUNCTIONS.update(dict.fromkeys(functions, handler))
        METHODS.update({method: handler} if method else {})
        return handler

    return register
