"""Handing gradients to their owners, none of whom may share memory with another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.base.graph import Bundle
from opgrad_runtime.base.locks import process_lock
from opgrad_runtime.base.memory import note_write, owner
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import bottom

_DEPOSITING = process_lock()  # passes on several threads may share a leaf
_WRAPPED, _ndarray = (Tensor, Bundle), np.ndarray


def as_tensor(grad: Any) -> Any:
    return grad if isinstance(grad, _WRAPPED) else wrap(grad)


def copy_of(grad: Any) -> Any:
    if type(grad) is not _ndarray:
        return np.array(grad)
    return grad.copy() if grad.size < limits.large else copies.copy(grad)


def is_new(grad: Any, sources: Sequence[Any], grads: Sequence[Any]) -> bool:
    """Whether one of a step's `grads` is a large array that shares memory with nothing else."""
    if type(grad) is not _ndarray or grad.size < limits.large or owner(grad) is not grad:
        return False
    return grad.flags.c_contiguous and grad.flags.writeable and _uses(grad, (sources, grads)) == 1


def _uses(block: Any, value: Any) -> int:
    if type(value) in (tuple, list):
        return sum([_uses(block, item) for item in value])
    return type(value) is _ndarray and owner(value) is block


def deposit(leaf: Tensor, grad: Any, owned: bool = False) -> None:
    """Add to `leaf.grad`."""
    with _DEPOSITING:
        earlier = leaf._grad
        if isinstance(grad, Tensor):
            leaf._grad = roles.clone(grad) if earlier is None else roles.add(earlier, grad)
        elif earlier is None:
            leaf._grad = wrap(grad if owned else copy_of(grad))
        elif earlier._tag.key or earlier._node is not None or 0 in earlier._data.strides:
            leaf._grad = roles.add(earlier, wrap(grad))
        else:
            earlier._data += grad
            note_write(earlier._data)


def unshared(grads: list[Tensor | None], seeds: Sequence[Tensor | None]) -> list[Tensor | None]:
    """`grads`, copied where a write to one would change another, or one of `seeds`."""
    taken, position = set(), -len(seeds)
    for each in (*seeds, *grads):
        if each is not None:
            data = bottom(each)._data if each._tag.key else each._data
            block = id(data if type(data) is _ndarray and data.base is None else owner(data))
            if block in taken and position >= 0:
                grads[position] = roles.clone(each)
            taken.add(block)
        position += 1
    return grads
