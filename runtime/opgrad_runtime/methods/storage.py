"""Methods that see a tensor as a stretch of its block of memory."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgrad_runtime.base.memory import address, owner
from opgrad_runtime.base.roles import roles
from opgrad_runtime.methods.copying import replace_elements
from opgrad_runtime.methods.interop import dense_payload
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import base_of, current


class Storage:
    """The size and address of a tensor's block of memory, counted in units of `itemsize` bytes."""

    def __init__(self, tensor: Tensor, itemsize: int) -> None:
        self._block, self._itemsize = owner(dense_payload(tensor)), itemsize

    def nbytes(self) -> int:
        return int(self._block.size * self._block.dtype.itemsize)

    def size(self) -> int:
        return self.nbytes() // self._itemsize

    __len__ = size

    def element_size(self) -> int:
        return self._itemsize

    def data_ptr(self) -> int:
        return address(self._block)


def resize(tensor: Tensor, shape: Sequence[int]) -> None:
    if tuple(shape) == tensor.shape:
        return
    if current(tensor).requires_grad:
        raise RuntimeError("resize_: a tensor that requires grad cannot be resized")
    if min(shape, default=0) < 0:
        raise RuntimeError(f"resize_: a length cannot be negative, got {tuple(shape)}")
    if not tensor.is_contiguous():
        raise RuntimeError("resize_: the tensor must be contiguous; see reshape")
    count, rest = math.prod(shape), tensor.reshape(-1)
    if count > len(rest) and (base := base_of(tensor)).is_contiguous() and base.dtype is rest.dtype:
        rest = base.reshape(-1)[tensor.storage_offset() - base.storage_offset() :]
    if count > len(rest):
        grown = roles.full((count,), 0, tensor.dtype, tensor.device)
        grown[: len(rest)] = rest
        rest = grown
    replace_elements(tensor, rest[:count].reshape(tuple(shape)))
