"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

import builtins
import copy
from typing import Any, Self

import numpy as np

from opgrad_runtime.state import Recording
from opgrad_runtime.tensor import Tensor, adopt, new, wrap


class Parameter(Tensor):
    """A leaf on the memory of `data` that a module lists among its parameters."""

    __slots__ = ()

    def __new__(cls, data: Tensor | None = None, requires_grad: builtins.bool = True) -> Self:
        parameter = new(cls)
        adopt(parameter, _detached(data, cls))
        parameter._aliased = True
        return parameter.requires_grad_(requires_grad)

    def __init__(self, data: Tensor | None = None, requires_grad: builtins.bool = True) -> None:
        pass

    def __repr__(self) -> str:
        return f"Parameter containing:\n{self.detach().requires_grad_(self.requires_grad)!r}"

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Self:
        with Recording(False):
            twin = memo[id(self)] = Parameter.__new__(type(self), self.clone(), self.requires_grad)
        vars(twin).update(copy.deepcopy(_user_attributes(self), memo))
        return twin

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.detach(), self.requires_grad, _user_attributes(self))


class Buffer(Tensor):
    """A tensor on the memory of `data` that a module keeps as a buffer."""

    __slots__ = ()
    persistent: builtins.bool

    def __new__(cls, data: Tensor | None = None, *, persistent: builtins.bool = True) -> Self:
        buffer = new(cls)
        adopt(buffer, _detached(data, cls))
        buffer._aliased, buffer.persistent = True, persistent
        return buffer.requires_grad_(data is not None and data.requires_grad)

    def __init__(self, data: Tensor | None = None, *, persistent: builtins.bool = True) -> None:
        pass


def _detached(data: Tensor | None, kind: type) -> Tensor:
    if data is None:
        return wrap(np.empty(0, np.float32))
    if not isinstance(data, Tensor):
        raise TypeError(f"{kind.__name__} takes a tensor, not {type(data).__name__}")
    return data.detach()


def _user_attributes(tensor: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(tensor).items() if not hasattr(Tensor, name)}


def _rebuild(
    kind: type[Parameter], data: Tensor, requires_grad: bool, attributes: dict[str, Any]
) -> Parameter:
    parameter = Parameter.__new__(kind, data, requires_grad)
    vars(parameter).update(attributes)
    return parameter
