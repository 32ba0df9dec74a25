"""The base of all schedulers, and what they share."""

from __future__ import annotations

import copy
import math
import operator
from typing import Any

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


def cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2


def linear(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


def positive(name: str, value: Any) -> int:
    if not value >= 1 or value != int(value):
        raise ValueError(f"{name} must be a positive integer, got {value}")
    return int(value)


class LRScheduler:
    """Sets an optimiser's learning rates at each `step`. Subclass it and write `get_lr`."""

    _is_initial = False  # true while the constructor sets the first rates
    _step_count = 0  # which many subclasses read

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
            self._step_count += 1
            self._set(self.get_lr())
            return
        steps = operator.index(epoch) + 1
        self._set([group["initial_lr"] for group in self.optimizer.param_groups])
        self._rewind()
        for _ in range(steps):
            self.step()

    def state_dict(self) -> dict[str, Any]:
        """All but the optimiser, of which only the options that this scheduler sets are saved."""
        own = {name: value for name, value in vars(self).items() if name != "optimizer"}
        names = ("lr", "momentum", "betas") if getattr(self, "cycle_momentum", False) else ("lr",)
        groups = self.optimizer.param_groups
        return own | {"_in_force": [{n: group[n] for n in names if n in group} for group in groups]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from where `state_dict` was called, at the rates that held then.

        Rates that the optimiser has loaded since this scheduler last set any are left alone.
        """
        own, groups = copy.deepcopy(dict(state_dict)), self.optimizer.param_groups
        options = own.pop("_in_force", None) or [{"lr": rate} for rate in own.get("_last_lr", ())]
        if options and not self.optimizer._has_loaded_rates:
            if len(options) != len(groups):
                raise ValueError(f"{len(options)} rates were saved, for {len(groups)} groups")
            for group, saved in zip(groups, options, strict=True):
                group.update(saved)
        vars(self).update(own)

    def _rewind(self) -> None:
        self.last_epoch, self._step_count = -1, 0

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _scaled(self, factor: float) -> list[float]:
        return [rate * factor for rate in self._rates()]

    def _stands_at(self, factor: float) -> bool:
        """Whether the constructor finds the rates already scaled, as loaded ones may be."""
        pairs = zip(self._rates(), self.base_lrs, strict=True)
        is_resumed = self._is_initial and self.last_epoch > 0
        return is_resumed and all(math.isclose(rate, base * factor) for rate, base in pairs)

    def _set(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr, self.optimizer._has_loaded_rates = rates, False
