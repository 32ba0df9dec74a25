"""PyTorch's private helpers for writing layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from opgrad import nn
from opgrad.nn._convolution import _Convolution
from opgrad_modules.module import Module
from opgrad_runtime.tensor.tensor import Tensor

_WEIGHTED = [
    "BCELoss",
    "CrossEntropyLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "NLLLoss",
]


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(value) if isinstance(value, Iterable) else (value,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


class _Convolutions(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _Convolution)


class _ConvNd(metaclass=_Convolutions):
    """Serves `isinstance` alone. PyTorch's takes other arguments than opgrad's base class."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("opgrad cannot build on _ConvNd; subclass Conv2d or its like")


class _Losses(type):
    """Counts the generated losses as instances, although they have another base."""

    def __instancecheck__(cls, value: Any) -> bool:
        every = [name for name in nn.__all__ if name.endswith("Loss")]
        names: dict[type, list[str]] = {_Loss: every, _WeightedLoss: _WEIGHTED}
        kinds = tuple(getattr(nn, name) for name in names.get(cls, ()))
        return super().__instancecheck__(value) or isinstance(value, kinds)


class _Loss(Module, metaclass=_Losses):
    """A base for losses, which holds `reduction`."""

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        if size_average is not None or reduce is not None:
            reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
        self.reduction = reduction


class _WeightedLoss(_Loss):
    """`_Loss`, with a buffer of weights."""

    def __init__(self, weight: Tensor | None = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register_buffer("weight", weight)
