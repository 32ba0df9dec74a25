"""Schedules for learning rates. Most scale the current rate, so that several can be combined."""

from __future__ import annotations

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opgrad.optim._combined import ChainedScheduler, SequentialLR
from opgrad.optim._cycles import CyclicLR, OneCycleLR
from opgrad.optim._plateau import ReduceLROnPlateau
from opgrad.optim._scheduler import LRScheduler, checked, cosine, linear, per_group, positive
from opgrad.optim.optimizer import Optimizer

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]
__dir__ = __all__.copy

_LRScheduler = LRScheduler  # PyTorch has this name too, and programs subclass it
_Factor = Callable[[int], float]


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch and not self.last_epoch % self.step_size
        done = self._stands_at(self.gamma ** (self.last_epoch // self.step_size))
        return self._scaled(self.gamma if due and not done else 1)


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        counts = Counter(self.milestones)  # PyTorch's state maps each milestone to its count
        passed = sum(count for epoch, count in counts.items() if epoch <= self.last_epoch)
        if self._stands_at(self.gamma**passed):
            return self._rates()
        return self._scaled(self.gamma ** counts[self.last_epoch])


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._scaled(1 if self._is_initial or not self.last_epoch else self.gamma)


class _Curve(LRScheduler):
    """Follows a factor of the initial rate, by the ratios between its successive values."""

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        if not self.last_epoch:
            return self._scaled(self._factor(0))
        now, before = self._factor(self.last_epoch), self._factor(self.last_epoch - 1)
        if self._is_initial or now == before:
            return self._rates()
        return self._scaled(now / before) if before else [rate * now for rate in self.base_lrs]


class ConstantLR(_Curve):
    """Multiplies the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must lie in [0, 1], got {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Curve):
    """Moves the rate's factor from `start_factor` to `end_factor` over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError("start_factor must lie in (0, 1], and end_factor in [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        done = epoch / self.total_iters if epoch < self.total_iters else 1
        return linear(self.start_factor, self.end_factor, done)


class PolynomialLR(_Curve):
    """Takes the rate to zero as a power of the share of `total_iters` that remains."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = positive("total_iters", total_iters), power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(max(0, 1 - epoch / self.total_iters), self.power)


class CosineAnnealingLR(LRScheduler):
    """Takes the rate to `eta_min` along half a cosine of `T_max` epochs, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: float, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be positive, got {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        epoch, floor = self.last_epoch, self.eta_min
        if self._is_initial or not epoch:
            return self._rates()
        now, before = (cosine(1, 0, each / self.T_max) for each in (epoch, epoch - 1))
        if before:
            return [floor + (rate - floor) * now / before for rate in self._rates()]
        pairs = zip(self._rates(), self.base_lrs, strict=True)
        return [rate + (base - floor) * now for rate, base in pairs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half cosines down to `eta_min`: one of `T_0` epochs, then each `T_mult` times longer."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult, self.eta_min = (
            positive("T_0", T_0),
            positive("T_mult", T_mult),
            eta_min,
        )
        self._fraction = 0.0
        super().__init__(optimizer, last_epoch)

    def step(self, epoch: float | None = None) -> None:
        """Go on by one epoch, or to `epoch`, which may be fractional."""
        if epoch is not None:
            if epoch < 0:
                raise ValueError(f"epoch must not be negative, got {epoch}")
            self.last_epoch, self._fraction = math.floor(epoch) - 1, epoch % 1
        super().step()

    def get_lr(self) -> list[float]:
        elapsed, period = self.last_epoch + self._fraction, self.T_0
        while self.T_mult > 1 and elapsed >= period:
            elapsed, period = elapsed - period, period * self.T_mult
        return [cosine(base, self.eta_min, elapsed % period / period) for base in self.base_lrs]


class _OfFunctions(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Factor | Sequence[_Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = per_group("lr_lambda", lr_lambda, checked(optimizer))
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """Functions are not saved, but the attributes of callable objects are."""
        saved = [
            None if inspect.isroutine(each) else dict(getattr(each, "__dict__", {}))
            for each in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": saved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        for each, saved in list(zip(self.lr_lambdas, own.pop("lr_lambdas"), strict=True)):
            if saved:
                vars(each).update(saved)
        super().load_state_dict(own)


class LambdaLR(_OfFunctions):
    """Sets the rate to the initial one times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]


class MultiplicativeLR(_OfFunctions):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        if self._is_initial or not self.last_epoch:
            return self._rates()
        pairs = zip(self._rates(), self.lr_lambdas, strict=True)
        return [rate * factor(self.last_epoch) for rate, factor in pairs]
