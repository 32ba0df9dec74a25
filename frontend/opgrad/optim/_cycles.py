"""Schedulers that raise and lower the rate, with momentum moving the other way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgrad.optim._scheduler import LRScheduler, checked, cosine, linear, per_group, positive
from opgrad.optim.optimizer import Optimizer


def _require_momentum(optimizer: Optimizer) -> None:
    if not {"momentum", "betas"} & checked(optimizer).defaults.keys():
        raise ValueError("this optimizer has no momentum; pass cycle_momentum=False")


def _set_momentum(group: dict[str, Any], momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


def _set_options(optimizer: Optimizer, **given: Any) -> None:
    spread = {name: per_group(name, value, optimizer) for name, value in given.items()}
    for number, group in enumerate(optimizer.param_groups):
        group.update({name: values[number] for name, values in spread.items()})


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it again, with momentum moving the other way.

    Step it after every batch, `total_steps` or `epochs * steps_per_epoch` times.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("give total_steps, or both epochs and steps_per_epoch")
            total_steps = positive("epochs", epochs) * positive("steps_per_epoch", steps_per_epoch)
        if not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError("pct_start must lie in [0, 1], and anneal_strategy be cos or linear")
        if cycle_momentum:
            _require_momentum(optimizer)
        self.total_steps = positive("total_steps", total_steps)
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        rise = pct_start * total_steps - 1
        # Each corner of the schedule: its step, and the options that hold its rate and momentum.
        self._corners = [
            (0.0, "initial_lr", "max_momentum"),
            (rise, "max_lr", "base_momentum"),
            *([(2 * rise, "initial_lr", "max_momentum")] if three_phase else []),
            (total_steps - 1, "min_lr", "max_momentum"),
        ]
        if last_epoch == -1:
            momenta = {"base_momentum": base_momentum, "max_momentum": max_momentum}
            _set_options(checked(optimizer), max_lr=max_lr, **momenta)
            for group in optimizer.param_groups:
                group["initial_lr"] = group["max_lr"] / div_factor
                group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, corners = self.last_epoch, self._corners
        if step > self.total_steps:
            raise ValueError(f"stepped {step} times, but total_steps is {self.total_steps}")
        phase = next((n for n in range(1, len(corners)) if step <= corners[n][0]), len(corners) - 1)
        begin, rate_from, momentum_from = corners[phase - 1]
        end, rate_to, momentum_to = corners[phase]
        fraction = (step - begin) / (end - begin) if end != begin else 1
        anneal, rates = cosine if self.anneal_strategy == "cos" else linear, []
        for group in self.optimizer.param_groups:
            rates.append(anneal(group[rate_from], group[rate_to], fraction))
            if self.cycle_momentum:
                _set_momentum(group, anneal(group[momentum_from], group[momentum_to], fraction))
        return rates


class CyclicLR(LRScheduler):
    """Triangles from `base_lr` up to `max_lr` and back. Step it after every batch.

    Their height is constant, halves each cycle ("triangular2"), or shrinks by `gamma` each step
    ("exp_range"). `scale_fn` gives it instead, from the cycle or the step as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None and mode not in ("triangular", "triangular2", "exp_range"):
            raise ValueError(f"mode is triangular, triangular2 or exp_range, not {mode!r}")
        if scale_mode not in ("cycle", "iterations"):
            raise ValueError(f"scale_mode is cycle or iterations, not {scale_mode!r}")
        self._rise = step_size_up
        self._fall = step_size_up if step_size_down is None else step_size_down
        if not (self._rise > 0 and self._fall >= 0):
            raise ValueError("step_size_up must be positive, and step_size_down not negative")
        if cycle_momentum:
            _require_momentum(optimizer)
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn, self.scale_mode = scale_fn, scale_mode
        self.max_lrs = per_group("max_lr", max_lr, checked(optimizer))
        self.base_momentums = per_group("base_momentum", base_momentum, optimizer)
        self.max_momentums = per_group("max_momentum", max_momentum, optimizer)
        if last_epoch == -1:
            _set_options(optimizer, lr=base_lr, initial_lr=base_lr)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """`scale_fn` is not saved."""
        return {name: value for name, value in super().state_dict().items() if name != "_scale_fn"}

    def _height(self) -> float:
        cycle, step = divmod(self.last_epoch, self._rise + self._fall)
        height = step / self._rise if step <= self._rise else 1 - (step - self._rise) / self._fall
        if self._scale_fn is not None:
            place = cycle + 1 if self.scale_mode == "cycle" else self.last_epoch
            return height * self._scale_fn(place)
        if self.mode == "exp_range":
            return height * self.gamma**self.last_epoch
        return height * 0.5**cycle if self.mode == "triangular2" else height

    def get_lr(self) -> list[float]:
        height = self._height()
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, high in zip(
                groups, self.base_momentums, self.max_momentums, strict=True
            ):
                _set_momentum(group, linear(high, low, height))
        return [
            linear(low, high, height) for low, high in zip(self.base_lrs, self.max_lrs, strict=True)
        ]
