"""The scheduler that watches a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import SupportsFloat

from opgrad.optim._scheduler import LRScheduler, checked, per_group
from opgrad.optim.optimizer import Optimizer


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

    @property
    def min_lrs(self) -> list[float]:
        """The lowest rate of each group."""
        return per_group("min_lr", self.min_lr, self.optimizer)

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
            for number, floor in enumerate(self.min_lrs):
                lower = max(rates[number] * self.factor, floor)
                if rates[number] - lower > self.eps:
                    rates[number] = lower
        self._set(rates)
