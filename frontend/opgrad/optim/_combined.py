"""Schedulers made of others."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

from opgrad.optim._plateau import ReduceLROnPlateau
from opgrad.optim._scheduler import LRScheduler
from opgrad.optim.optimizer import Optimizer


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
        super()._rewind()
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
