"""Averaging a model's weights over training: equally, or with exponential decay."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import opgrad
from opgrad.nn._normalisation import _BatchNorm
from opgrad.optim._scheduler import LRScheduler, checked, cosine, linear, per_group
from opgrad.optim.optimizer import Optimizer
from opgrad_modules.module import Module
from opgrad_runtime.tensor.tensor import Tensor

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]
__dir__ = __all__.copy

# From the average so far, the new value and the count so far. The second form writes in place.
_Average: TypeAlias = Callable[[Tensor, Tensor, Any], Tensor]
_Averages: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _equally(average: Tensor, value: Tensor, count: Any) -> Tensor:
    return average + (value - average) / (int(count) + 1)


def _decaying(decay: float, average: Tensor, value: Tensor, count: Any) -> Tensor:
    return decay * average + (1 - decay) * value


def _each(
    function: _Average, averages: Sequence[Tensor], values: Sequence[Tensor], count: Any
) -> None:
    with opgrad.no_grad():
        for average, value in zip(averages, values, strict=True):
            average.copy_(function(average, value, count))


def get_swa_avg_fn() -> _Average:
    """The `avg_fn` of the plain mean."""
    return _equally


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """The `avg_fn` that keeps the share `decay` of the average at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must lie in [0, 1], got {decay}")
    return functools.partial(_decaying, decay)


def get_swa_multi_avg_fn() -> _Averages:
    """`get_swa_avg_fn`, as a `multi_avg_fn`."""
    return functools.partial(_each, _equally)


def get_ema_multi_avg_fn(decay: float = 0.999) -> _Averages:
    """`get_ema_avg_fn`, as a `multi_avg_fn`."""
    return functools.partial(_each, get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model` that holds the average of all that `update_parameters` was given.

    Buffers are averaged with `use_buffers`, and otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _Averages | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ValueError("give only one of avg_fn and multi_avg_fn")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", opgrad.tensor(0))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Take the present state of `model` into the average."""
        own, given = ([*each.parameters(), *each.buffers()] for each in (self.module, model))
        if [each.shape for each in own] != [each.shape for each in given]:
            raise ValueError("this model's tensors differ in shape from those of the average")
        values = [new.detach().to(old.device) for old, new in zip(own, given, strict=True)]
        averaged = len(own) if self.use_buffers else len(list(model.parameters()))
        averaged *= bool(self.n_averaged)  # the first update only copies
        update = self.multi_avg_fn or functools.partial(_each, self.avg_fn or _equally)
        with opgrad.no_grad():
            if averaged:
                update(own[:averaged], values[:averaged], self.n_averaged)
            for old, new in zip(own[averaged:], values[averaged:], strict=True):
                old.copy_(new)
            self.n_averaged.add_(1)


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Set the running statistics of every batch norm to their means over the batches of `loader`.

    A batch is the model's input, or a list or a tuple that starts with it.
    """
    momenta = {each: each.momentum for each in model.modules() if isinstance(each, _BatchNorm)}
    if not momenta:
        return
    modes = {each: each.training for each in model.modules()}
    try:
        for norm in momenta:
            norm.reset_running_stats()
            norm.momentum = None
        model.train()
        with opgrad.no_grad():
            for batch in loader:
                input = batch[0] if isinstance(batch, list | tuple) else batch
                model(input if device is None else input.to(device))
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        for module, training in modes.items():
            module.training = training


class SWALR(LRScheduler):
    """Takes the rate from where it stands to `swa_lr` over `anneal_epochs`, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear") or anneal_epochs < 0:
            raise ValueError("anneal_strategy is cos or linear, and anneal_epochs is not negative")
        targets = per_group("swa_lr", swa_lr, checked(optimizer))
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        self.anneal_epochs, self.anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _remaining(self, epoch: int) -> float:
        anneal = cosine if self.anneal_strategy == "cos" else linear
        return anneal(1, 0, epoch / self.anneal_epochs) if epoch < self.anneal_epochs else 0.0

    def get_lr(self) -> list[float]:
        now = self._remaining(self.last_epoch)
        before = now if self._is_initial else self._remaining(self.last_epoch - 1)
        kept = now / before if now else 0.0
        return [linear(each["swa_lr"], each["lr"], kept) for each in self.optimizer.param_groups]
