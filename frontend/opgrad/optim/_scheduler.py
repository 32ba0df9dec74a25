"""The base of all schedulers, and those that combine others or watch a metric."""

from __future__ import annotations

import bisect
import copy
import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsFloat

from opgrad.optim.optimizer import Optimizer


def per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(optimizer.param_groups)
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} needs one value for each of {count} groups, got {len(value)}")
    return list(value)


def checked(optimizer: Optimizer) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"expected an Optimizer, got {type(optimizer).__name__}")
    return optimizer


class LRScheduler:
    """Sets an optimiser's learning rates at each `step`. Subclass it and write `get_lr`."""

    _is_initial = False  # true while the constructor sets the first rates

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer, self.last_epoch = checked(optimizer), last_epoch
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError("to resume from last_epoch, load the optimizer's state first")
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self._is_initial = True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """Each group's rate for `last_epoch`, given its rate for the epoch before."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def get_last_lr(self) -> list[float]:
        """The rates that the latest step set."""
        return list(self._last_lr)

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or to `epoch` as if stepped there from the start."""
        if epoch is None:
            self.last_epoch += 1
            self._set(self.get_lr())
            return
        steps = operator.index(epoch) + 1
        self._set([group["initial_lr"] for group in self.optimizer.param_groups])
        self._rewind()
        for _ in range(steps):
            self.step()

    def state_dict(self) -> dict[str, Any]:
        """All but the optimiser, whose own state holds the current rates."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from where `state_dict` was called."""
        vars(self).update(copy.deepcopy(state_dict))

    def _rewind(self) -> None:
        self.last_epoch = -1

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _scaled(self, factor: float) -> list[float]:
        return [rate * factor for rate in self._rates()]

    def _set(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = rates


class _Combined(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        if not schedulers:
            raise ValueError(f"{type(self).__name__} needs at least one scheduler")
        self.optimizer = optimizer or schedulers[0].optimizer
        if any(each.optimizer is not self.optimizer for each in schedulers):
            raise ValueError("the schedulers must all belong to one optimizer")
        if any(isinstance(each, ReduceLROnPlateau) for each in schedulers):
            raise ValueError("ReduceLROnPlateau needs a metric, so it must be stepped by itself")
        self._schedulers, self.last_epoch = list(schedulers), 0
        self._last_lr = self._rates()

    def _rewind(self) -> None:
        self.last_epoch = -1
        for each in self._schedulers:
            each._rewind()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        for each, saved in list(zip(self._schedulers, own.pop("_schedulers"), strict=True)):
            each.load_state_dict(saved)
        super().load_state_dict(own)


class ChainedScheduler(_Combined):
    """Steps all of `schedulers`, in order, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)

    def get_lr(self) -> list[float]:
        for each in self._schedulers:
            each.step()
        return self._rates()


class SequentialLR(_Combined):
    """Runs `schedulers` one after another. At each milestone the next starts from its beginning."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(f"{len(schedulers)} schedulers need one milestone fewer than that")
        super().__init__(optimizer, schedulers)
        self._milestones = list(milestones)
        self.step(last_epoch + 1)

    def get_lr(self) -> list[float]:
        active = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            active.step(0)
        else:
            active.step()
        return self._rates()


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` once a metric has not improved for over `patience` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if factor >= 1:
            raise ValueError(f"factor must be below 1, got {factor}")
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise ValueError("mode is 'min' or 'max', and threshold_mode is 'rel' or 'abs'")
        self.optimizer = checked(optimizer)
        per_group("min_lr", min_lr, optimizer)
        self.mode, self.factor, self.patience, self.eps = mode, factor, patience, eps
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.min_lr = cooldown, min_lr
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def step(self, metrics: SupportsFloat) -> None:  # type: ignore[override]
        """Take note of this epoch's metric."""
        value, rates = float(metrics), self._rates()
        self.last_epoch += 1
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.num_bad_epochs += 1
        if value < bar if self.mode == "min" else value > bar:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            for number, floor in enumerate(per_group("min_lr", self.min_lr, self.optimizer)):
                lower = max(rates[number] * self.factor, floor)
                if rates[number] - lower > self.eps:
                    rates[number] = lower
        self._set(rates)
