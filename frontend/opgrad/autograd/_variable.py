"""`Variable`, which PyTorch programs still put round tensors."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.tensor.tensor import Tensor


class _EveryTensor(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_EveryTensor):
    """A new leaf on the memory of `data`. Every tensor counts as an instance."""

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable takes a tensor, not {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)
