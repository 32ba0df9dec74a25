"""Sharing memory with other array libraries."""

from typing import Any

from opgrad._conversion import from_dlpack
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]
__dir__ = __all__.copy


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule on the tensor's memory. It can be consumed once."""
    return tensor.__dlpack__()
