"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np

from opgrad_runtime.base.state import GradMode
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.methods import copying
from opgrad_runtime.tensor.arguments import conversion_hint, type_name
from opgrad_runtime.tensor.tensor import Tensor, new, wrap
from opgrad_runtime.tensor.unwrapping import adopt


class Parameter(Tensor, plain=True):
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

    # A copy of a model starts without gradients.

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Self:
        twin = cast(Self, copying.deep(self, memo))
        twin._grad = None
        return twin

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        rebuild, arguments, attributes = copying.reduce(self)
        return rebuild, arguments, {k: v for k, v in (attributes or {}).items() if k != "_grad"}


class Buffer(Tensor, plain=True):
    """A tensor on the memory of `data` that a module keeps as a buffer."""

    __slots__ = ()
    persistent = True

    def __new__(cls, data: Tensor | None = None, *, persistent: builtins.bool = True) -> Self:
        buffer = new(cls)
        adopt(buffer, _detached(data, cls))
        buffer._aliased, buffer.persistent = True, persistent
        return buffer.requires_grad_(data is not None and data.requires_grad)

    def __init__(self, data: Tensor | None = None, *, persistent: builtins.bool = True) -> None:
        pass


def zero_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    untraceable("it sets `grad`")
    for parameter in parameters:
        if set_to_none and not parameter._tag.key:
            parameter._grad = None
        elif set_to_none:
            parameter.grad = None
        elif (grad := parameter.grad) is not None:
            if grad.requires_grad:
                parameter.grad = grad = grad.detach()
            with GradMode(False):
                grad.zero_()


def _detached(data: Tensor | None, kind: type) -> Tensor:
    if data is None:
        return wrap(np.empty(0, np.float32))
    if not isinstance(data, Tensor):
        given = type_name(data) + conversion_hint([data])
        raise TypeError(f"{kind.__name__} takes a tensor, not {given}")
    return data.detach()
