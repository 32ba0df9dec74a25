"""The CPU's vectors, for loops that keep a tile of sums in registers. Importing this loads Numba.

They take `+`, `-`, `*` and `abs`. These functions cannot be called from Python; `lanes_ir` writes
their instructions.
"""

from __future__ import annotations

from typing import Any

from opgrad_runtime.arrays.jit.vectors import VECTOR_BYTES

BYTES = VECTOR_BYTES


def load(matrix: Any, row: int, column: int) -> Any:
    """The vector that starts at this element of a C-contiguous matrix."""


def store(matrix: Any, row: int, column: int, vector: Any) -> None:
    """Write a vector from this element on."""


def spread(number: Any) -> Any:
    """The vector with this float in every lane."""


def total(vector: Any) -> Any:
    """The sum of the lanes."""


def sqrt(vector: Any) -> Any:
    """Each lane's square root."""


def times_sign(vector: Any, other: Any) -> Any:
    """Each lane times the sign of the other vector's, which is 0 at 0."""
