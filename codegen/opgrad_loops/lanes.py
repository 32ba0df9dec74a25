"""What only built-in loops may call: the CPU's vectors, and views with any strides.

Vectors take arithmetic, comparisons, `abs`, `max`, `np.sqrt`, `np.copysign` and `np.where`. A
number beside one stands in every lane. None of these functions can be called from Python.
"""

from __future__ import annotations

from typing import Any


def count(array: Any) -> Any:
    """How many of this array's elements fill a vector; or for a vector, how many it has."""


def load(row: Any, at: int, lanes: int | None = None) -> Any:
    """The vector that starts at this element of a dense row. `lanes` must be constant."""


def store(row: Any, at: int, vector: Any) -> None:
    """Write a vector from this element on."""


def prefetch(row: Any, at: int) -> None:
    """Start to fetch the cache line of an element that will be written."""


def spread(number: Any) -> Any:
    """The vector with this float in every lane."""


def shuffle(first: Any, second: Any, picks: Any) -> Any:
    """The vector with these lanes, which must be constant, of two vectors end to end."""


def item(vector: Any, lane: int) -> Any:
    """The number in a constant lane."""


def few(items: Any) -> Any:
    """For a `for` that is too short or too rare to vectorise, which saves compiling that."""


def view(array: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """The memory from `offset` elements after the array's first. Strides count elements too."""
