"""What a pointwise formula does to one element, as Python that writes it for the loop compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

REAL, MASK, NUMBER = "real", "mask", "number"


class ScalarFunction:
    """`arguments` gives each name's kind. Each of the `results` is `(apply, *arguments) -> atom`.

    `apply` is an `ElementBuilder`'s. A real or a mask is given as an atom, or None if it is absent.
    """

    def __init__(self, arguments: dict[str, str], *results: Callable[..., Any]) -> None:
        self.arguments, self.results = arguments, results
        self.written: dict[Any, Any] = {}  # for `arrays.elements`, by dtype and numbers

    def __call__(self, apply: Callable[..., Any], *arguments: Any) -> Any:
        """Write the first result into a program."""
        return self.results[0](apply, *arguments)
