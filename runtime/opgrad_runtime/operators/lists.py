"""What the fast path asks of a list of tensors. A loop takes half the time of a comprehension."""
# ruff: noqa: SIM110

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgrad_runtime.tensor.tensor import Tensor


def all_of_dtype(tensors: Sequence[Tensor], dtype: Any) -> bool:
    for tensor in tensors:
        if tensor._data.dtype is not dtype:
            return False
    return True


def any_dispatched(tensors: Sequence[Tensor | None]) -> bool:
    for tensor in tensors:
        if tensor is not None and tensor._tag.key:
            return True
    return False


def holds(tensors: Sequence[Tensor | None] | None, payload: Any) -> bool:
    for tensor in tensors or ():
        if tensor is not None and tensor._data is payload:
            return True
    return False
