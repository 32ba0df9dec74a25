"""Turning examples into a batch."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import opgrad
from opgrad_runtime.tensor.tensor import Tensor


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers, keeping their nesting. Strings are listed."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        return opgrad.stack([opgrad.as_tensor(each) for each in batch])
    if isinstance(first, np.generic | int | float | complex):
        return opgrad.tensor(batch, dtype=opgrad.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        if any(each.keys() != first.keys() for each in batch):
            raise RuntimeError("the examples of a batch must have the same keys")
        return _like(first, [default_collate([each[key] for each in batch]) for key in first])
    if isinstance(first, Sequence):
        if any(len(each) != len(first) for each in batch):
            raise RuntimeError("the examples of a batch must have one length; see collate_fn")
        return _like(first, [default_collate(column) for column in zip(*batch, strict=True)])
    raise TypeError(f"cannot batch examples of type {type(first).__name__}; pass a collate_fn")


def default_convert(data: Any) -> Any:
    """One example, with its numeric arrays as tensors."""
    if isinstance(data, np.ndarray | np.generic):
        return opgrad.as_tensor(data) if data.dtype.kind in "buifc" else data
    if isinstance(data, Mapping | list | tuple):
        items = data.values() if isinstance(data, Mapping) else data
        return _like(data, [default_convert(item) for item in items])
    return data


def _like(container: Any, items: list[Any]) -> Any:
    if isinstance(container, Mapping):
        made = copy.copy(container) if isinstance(container, MutableMapping) else {}
        made.update(zip(container, items, strict=True))
        return made
    return container._make(items) if hasattr(container, "_make") else items
